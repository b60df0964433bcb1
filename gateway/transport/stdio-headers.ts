import type { Request } from "../../lib/mcp/message.ts";
import { encodeHeaderValue } from "../../lib/mcp/mirrored-headers.ts";
import { REQUESTS } from "../../lib/mcp/protocol.ts";
import type { Tool } from "../../policy/call.ts";
import { mirroredValues } from "../../policy/match/mirrored.ts";

/** A request of MCP 2026-07-28 from stdio has no headers, and a server over HTTP needs them. They come from the body. */
export function withMirroredHeaders(
  headers: ReadonlyMap<string, string>,
  { method, params }: Request,
  tool?: Tool,
): ReadonlyMap<string, string> {
  const values = new Map(tool && mirroredValues(tool, params.arguments));
  const nameField = REQUESTS.get(method)?.nameField;
  if (nameField) values.set("mcp-name", String(params[nameField]));
  const encoded = [...values].map(([header, value]) => [header, encodeHeaderValue(value)] as const);
  return new Map([...headers, ["mcp-method", method], ...encoded]);
}
