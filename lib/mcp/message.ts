import type { CallToolResult, RequestId } from "@modelcontextprotocol/sdk/types.js";
import {
  decodeUtf8,
  hasRoundedNumber,
  isObject,
  isRoundedNumber,
  type JsonObject,
  parseReplyJson,
  UnreadableJson,
} from "./json.ts";
import type { NotificationMethod } from "./protocol.ts";
import { rememberResult, repeatedResult, type Source } from "./repeated-results.ts";

export type Id = RequestId;

interface Written {
  /** The message as it travels. This, not the parsed form, is what gets forwarded. */
  text: string;
  /** About how many bytes its parsed form takes, where that is more than its text's length. */
  weight?: number;
}

export interface Request extends Written {
  kind: "request";
  id: Id;
  method: string;
  params: JsonObject;
}

export interface Notification extends Written {
  kind: "notification";
  method: string;
  params: JsonObject;
}

export interface Response extends Written {
  kind: "response";
  /** Absent in the error for a request that could not be read. */
  id?: Id;
  result?: JsonObject;
  error?: JsonObject;
}

export type Message = Request | Notification | Response;

/** @limit Characters in a request's id. A request with a longer one is refused. */
export const MAX_ID_LENGTH = 1024;

export function isId(value: unknown): value is Id {
  return typeof value === "string" || Number.isSafeInteger(value);
}

/** Gives the one JSON-RPC shape that the value has, or says why it has none. */
export function classify(value: unknown, text: string): Message | string {
  if (Array.isArray(value)) return "batches are not accepted; send one message in each request";
  if (!isObject(value) || value.jsonrpc !== "2.0") return 'a message must be an object with "jsonrpc": "2.0"';
  const { id, method, params = {}, result, error } = value;
  if ([method, result, error].filter((part) => part !== undefined).length !== 1) {
    return "a message must have exactly one of method, result and error";
  }
  if (error !== undefined && (id ?? null) === null && isObject(error)) return { kind: "response", error, text };
  if (id !== undefined && !isId(id)) return "an id must be a string or an integer within ±(2^53-1)";
  if (method !== undefined) {
    if (typeof method !== "string" || !isObject(params)) return "method must be a string, and params an object";
    return id === undefined
      ? { kind: "notification", method, params, text }
      : { kind: "request", id, method, params, text };
  }
  if (id === undefined || "params" in value) return "a response must have an id and no params";
  if (isObject(result)) return { kind: "response", id, result, text };
  return isObject(error) ? { kind: "response", id, error, text } : "result and error must be objects";
}

/** A reply with no id, which some servers give to a notification. Nobody waits for it, so it can be dropped. */
export class StrayReply extends UnreadableJson {}

/** Throws `UnreadableJson` unless the source is one message. */
export function parseServerMessage(source: Source): Message {
  const repeated = repeatedResult(source);
  if (repeated) return { kind: "response", id: repeated.id, result: repeated.result, text: repeated.text };
  const text = typeof source === "string" ? source : decodeUtf8(source);
  const { value } = parseReplyJson(text);
  const message = classify(value, text);
  if (typeof message === "string") {
    const isStray = isObject(value) && value.method === undefined && (value.id ?? null) === null;
    throw isStray ? new StrayReply(message) : new UnreadableJson(message);
  }
  if (message.kind === "response" && Array.isArray(message.result?.tools)) rememberResult(source, text, message.result);
  return message;
}

export function metaOf(holder: JsonObject | undefined): JsonObject | undefined {
  return isObject(holder?._meta) ? holder._meta : undefined;
}

export function request(id: Id, method: string, params: JsonObject): Request {
  return { kind: "request", id, method, params, text: JSON.stringify({ jsonrpc: "2.0", id, method, params }) };
}

export function notification(
  method: NotificationMethod | `notifications/hangar/${string}`,
  params: JsonObject = {},
): Notification {
  return { kind: "notification", method, params, text: JSON.stringify({ jsonrpc: "2.0", method, params }) };
}

export function resultResponse(id: Id, result: JsonObject): Response {
  return written(id, { result });
}

export function toolError(text: string): CallToolResult {
  return { content: [{ type: "text", text }], isError: true };
}

export function errorResponse(id: Id | undefined, code: number, message: string, data?: JsonObject): Response {
  return written(id, { error: { code, message, data } });
}

/** A response with this result or error. */
export function written(id: Id | undefined, body: { result?: JsonObject; error?: JsonObject }): Response {
  return { kind: "response", id, ...body, text: JSON.stringify({ jsonrpc: "2.0", id, ...body }) };
}

export type Body = { result: JsonObject; error?: undefined } | { error: JsonObject; result?: undefined };

const { rawJSON } = JSON as unknown as { rawJSON: (text: string) => unknown };

/** The result or the error, for writing out again. A number that no double holds is kept as it was written. */
export function exactBody(response: Response): Body {
  const keepExact = (_key: string, value: unknown, context?: { source?: string }): unknown =>
    typeof value === "number" && context?.source && isRoundedNumber(context.source) ? rawJSON(context.source) : value;
  const { text } = response;
  const { result, error = {} } = hasRoundedNumber(text) ? (JSON.parse(text, keepExact) as Response) : response;
  return result ? { result } : { error };
}
