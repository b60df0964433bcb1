import { isRange, normalHost } from "../../policy/network/hosts.ts";
import { CommandError } from "../command.ts";
import { readCalls } from "../logs/calls.ts";
import { NAMES_RESOURCE } from "../replay/content.ts";

/** @limit Tools, prompts and hosts in one run of `hangar learn`. */
const MAX_NAMES = 100_000;

export interface ToolUse {
  calls: number;
  /** Every one of them needed an approval. */
  isAlwaysHeld: boolean;
}

export interface HostUse {
  connections: number;
  ports: Set<number>;
}

/** What one server was allowed. */
export interface Usage {
  /** Absent if the logs are the proxy's alone, and so say nothing of its tools. */
  tools?: Map<string, ToolUse>;
  hosts?: Map<string, HostUse>;
  /** A policy cannot allow these: the server's spec does. */
  prompts?: Map<string, true>;
  usesResources?: boolean;
}

/** A server chooses what it asks for, so a pattern in the log is never learned as one. */
function exactHost(host: string): string | undefined {
  const normal = /[*/]/.test(host) ? undefined : normalHost(host);
  return normal && isRange(normal) ? normal.replace(/\/\d+$/, "") : normal;
}

export async function allowedUse(logs: string[]): Promise<Map<string, Usage>> {
  const servers = new Map<string, Usage>();
  let names = 0;
  const entryIn = <T>(uses: Map<string, T>, name: string, fresh: T): T => {
    if (!uses.has(name)) {
      if (++names > MAX_NAMES)
        throw new CommandError(`over the limit of ${MAX_NAMES} tools, prompts and hosts; give fewer logs`);
      uses.set(name, fresh);
    }
    return uses.get(name) ?? fresh;
  };
  await readCalls(logs, {
    call: ({ verdict: { outcome, server, method, tool, prompt, host, port, gate, rule } }) => {
      if (outcome !== "allow" || rule?.source === "default:own-tool") return;
      const usage = entryIn(servers, server, {});
      if (gate === "network") {
        const exact = exactHost(host ?? "");
        if (!exact || port === undefined) return;
        const use = entryIn((usage.hosts ??= new Map<string, HostUse>()), exact, { connections: 0, ports: new Set() });
        use.connections++;
        use.ports.add(port);
        return;
      }
      usage.tools ??= new Map();
      if (prompt !== undefined) entryIn((usage.prompts ??= new Map<string, true>()), prompt, true);
      else if (NAMES_RESOURCE.test(method ?? "")) usage.usesResources = true;
      if (tool === undefined) return;
      const use = entryIn(usage.tools, tool, { calls: 0, isAlwaysHeld: true });
      use.calls++;
      use.isAlwaysHeld &&= gate === "approval";
    },
  });
  return servers;
}
