import Type from "typebox";
import { MAX_NAME_LENGTH } from "../../../lib/mcp/protocol.ts";
import type { Tool } from "../../../policy/call.ts";
import { isAuthOn } from "../../../policy/gateway-judge.ts";
import { parseServerId, serverId } from "../../../policy/names.ts";
import { quote } from "../../../policy/quote.ts";
import type { Desk, Offering } from "../desk.ts";
import { ToolError } from "./define.ts";

// All that the gateway's own tools say of a server starts from here, so none can name one that its caller cannot see.

export const serverName = Type.String({
  description: "A server's id, or its bare name in the gateway's namespace.",
  minLength: 1,
  maxLength: MAX_NAME_LENGTH,
});

export function idOf({ snapshot }: Desk, name: string): string {
  return serverId({ metadata: parseServerId(name, parseServerId(snapshot.server.id, "").namespace) });
}

/** A server that is down cannot say whom it would serve. Only with auth off are all callers alike. */
export async function visibleServers(desk: Desk, ids?: readonly string[]): Promise<Offering[]> {
  const showsDown = !isAuthOn(desk.snapshot, desk.caller);
  return (await desk.survey(ids)).filter(({ tools, isUp }) => tools.length > 0 || (showsDown && !isUp));
}

export function unknownServer(name: string): string {
  return `unknown_mcp_server: ${quote(name)}`;
}

export async function visibleServer(desk: Desk, name: string): Promise<Offering> {
  const [offering] = await visibleServers(desk, [idOf(desk, name)]);
  if (!offering) throw new ToolError(unknownServer(name));
  return offering;
}

export function descriptionOf({ description }: Tool): string {
  return typeof description === "string" ? description : "";
}
