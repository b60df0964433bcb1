import { isUtf8 } from "node:buffer";
import type { Tool } from "../../policy/call.ts";
import { mirroredValues } from "../../policy/match/mirrored.ts";
import { type ClientMessage, FramingError } from "./client-message.ts";
import { metaOf, type Request } from "./message.ts";
import { ERROR, META, REQUESTS } from "./protocol.ts";

// MCP 2026-07-28, Streamable HTTP: some of the body is repeated in headers, and whoever reads the body must compare.

const PLAIN = /^[\t\x20-\x7e]*$/;
const BASE64_OPEN = "=?base64?";
const BASE64_CLOSE = "?=";

function isWrapped(value: string): boolean {
  return value.startsWith(BASE64_OPEN) && value.endsWith(BASE64_CLOSE);
}

/** The text that an `Mcp-Name` or `Mcp-Param-*` value stands for; nothing if it is malformed. */
export function decodeHeaderValue(value: string): string | undefined {
  if (!PLAIN.test(value)) return undefined;
  if (!isWrapped(value)) return value;
  const encoded = value.slice(BASE64_OPEN.length, -BASE64_CLOSE.length);
  const bytes = Buffer.from(encoded, "base64");
  // Node's decoder skips what is not Base64, so only a value that encodes back to itself is taken.
  return bytes.toString("base64") === encoded && isUtf8(bytes) ? bytes.toString() : undefined;
}

function encodeHeaderValue(text: string): string {
  const isPlain = PLAIN.test(text) && text === text.trim() && !isWrapped(text);
  return isPlain ? text : BASE64_OPEN + Buffer.from(text).toString("base64") + BASE64_CLOSE;
}

function nameOf({ method, params }: Request): unknown {
  const nameField = REQUESTS.get(method)?.nameField;
  return nameField && params[nameField];
}

/** Throws unless the headers agree with the body. One that is present is compared in any revision. */
export function checkMirroredHeaders(
  { message, isStateless }: ClientMessage,
  headers: ReadonlyMap<string, string>,
): void {
  const isRequired = isStateless && message.kind === "request";
  const compare = (header: string, expected: unknown, decode?: typeof decodeHeaderValue): void => {
    const sent = headers.get(header.toLowerCase());
    if (sent === undefined ? !isRequired : expected !== undefined && (decode ? decode(sent) : sent) === expected)
      return;
    const fault = sent === undefined ? "is required" : "does not match the body";
    throw new FramingError(
      400,
      ERROR.headerMismatch,
      `the ${header} header ${fault}`,
      message.kind === "request" ? message.id : undefined,
    );
  };

  if (message.kind === "response") return compare("Mcp-Method", undefined);
  if (isStateless) compare("MCP-Protocol-Version", metaOf(message.params)?.[META.protocolVersion]);
  compare("Mcp-Method", message.method);
  const name = message.kind === "request" ? nameOf(message) : undefined;
  if (name !== undefined) compare("Mcp-Name", name, decodeHeaderValue);
}

/** Adds the headers that a stateless request must carry over HTTP, for one that came on stdio or is our own. */
export function withMirroredHeaders(
  headers: ReadonlyMap<string, string>,
  request: Request,
  tool?: Tool,
): ReadonlyMap<string, string> {
  const values = new Map(tool && mirroredValues(tool, request.params.arguments));
  const name = nameOf(request);
  if (typeof name === "string") values.set("mcp-name", name);
  const encoded = [...values].map(([header, value]) => [header, encodeHeaderValue(value)] as const);
  return new Map([...headers, ["mcp-method", request.method], ...encoded]);
}
