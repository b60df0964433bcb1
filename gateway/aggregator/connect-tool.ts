import type { Call, Tool } from "../../policy/call.ts";
import { connectToolOf } from "../../policy/gates/credential.ts";
import type { SharedCatalog } from "../catalog/shared-catalog.ts";
import type { Members } from "./members.ts";

interface Parts {
  members: Members;
  catalog: SharedCatalog;
}

/** The tool by which a caller connects an account to this server, if it has one. */
export function connectToolAt({ members, catalog }: Parts, server: string): Tool | undefined {
  const rules = catalog.get(members.get(server)?.member.uid ?? "")?.rules;
  return rules?.userCredential && connectToolOf(rules);
}

/** The first test spares nearly every call the lookups. */
export function isConnectToolAt(parts: Parts, server: string, tool: string | undefined): boolean {
  return tool?.startsWith("connect_") === true && tool === connectToolAt(parts, server)?.name;
}

/** Whoever may see a server may connect to it, so rules on tools do not apply to that one. */
export function asJudged(parts: Parts, server: string, call: Call): Call {
  return isConnectToolAt(parts, server, call.tool) ? { ...call, tool: undefined } : call;
}
