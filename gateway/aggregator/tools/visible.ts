import Type from "typebox";
import { MAX_NAME_LENGTH } from "../../../lib/mcp/protocol.ts";
import type { Tool } from "../../../policy/call.ts";
import { isAuthOn } from "../../../policy/gateway-judge.ts";
import { quote } from "../../../policy/quote.ts";
import type { Router } from "../router.ts";
import { listServerTools, type ServerTools } from "../listings.ts";
import { ToolError } from "./define.ts";

// All that the MCPGateway's own tools say of a server starts from here, so none can name one that its caller cannot see.

export const serverName = Type.String({
  description: "A server's id, or its bare name in the gateway's namespace.",
  minLength: 1,
  maxLength: MAX_NAME_LENGTH,
});

/** A server that is down cannot say whom it would serve. Only with auth off are all callers alike. */
export async function visibleServers(router: Router, ids?: readonly string[]): Promise<ServerTools[]> {
  const showsDown = !isAuthOn(router.snapshot, router.caller);
  return (await listServerTools(router, ids)).filter(({ tools, isUp }) => tools.length > 0 || (showsDown && !isUp));
}

export function unknownServer(name: string): string {
  return `unknown_mcp_server: ${quote(name)}`;
}

export async function visibleServer(router: Router, name: string): Promise<ServerTools> {
  const [server] = await visibleServers(router, [name]);
  if (!server) throw new ToolError(unknownServer(name));
  return server;
}

export function descriptionOf({ description }: Tool): string {
  return typeof description === "string" ? description : "";
}
