import {
  decodeUtf8,
  foldCase,
  isObject,
  type JsonObject,
  type ParsedJson,
  parseStrictJson,
  UnreadableJson,
} from "./json.ts";
import { classify, type Id, isId, MAX_ID_LENGTH, type Message, metaOf, type Request } from "./message.ts";
import { ERROR, MAX_NAME_LENGTH, META, NOTIFICATIONS, REQUESTS } from "./protocol.ts";
import { targetsFault } from "./targets.ts";

/** A request that cannot be judged. Its message quotes no argument, so it may be logged. */
export class FramingError extends Error {
  readonly status: number;
  readonly code: number;
  readonly id: Id | undefined;
  constructor(status: number, code: number, message: string, id?: Id) {
    super(message);
    this.status = status;
    this.code = code;
    this.id = id;
  }
}

export function tooLarge(what: string, maxBytes: number): FramingError {
  const why = `${what} is over the limit of ${maxBytes} bytes (spec.gateway.maxRequestBytes)`;
  return new FramingError(413, ERROR.invalidRequest, why);
}

export interface ClientMessage {
  message: Message;
  /** Of revision 2026-07-28 or later, as its own body says. */
  isStateless: boolean;
  isRounded: boolean;
}

const ENTRY_BYTES = 64;
/** The limit on the number of requests in flight is enough for these. */
const FEW_ENTRIES = 256;
const ENVELOPE_KEYS = new Set(["jsonrpc", "id", "method", "params", "result", "error"]);

function byFoldedName(names: string[]): ReadonlyMap<string, string> {
  return new Map(names.map((name) => [foldCase(name), name]));
}

const PARAMS_KEYS = byFoldedName(
  "_meta name arguments uri cursor task taskId inputResponses requestState requestId ref argument context notifications progressToken".split(
    " ",
  ),
);
const META_KEYS = byFoldedName([
  "progressToken",
  META.protocolVersion,
  META.clientCapabilities,
  META.clientInfo,
  META.subscriptionId,
]);

/** A key that a case-blind server would read as a field of the protocol, while we would pass over it. */
function disguisedKey(object: JsonObject, known: ReadonlyMap<string, string>): string | undefined {
  for (const key of Object.keys(object)) {
    const meant = known.get(foldCase(key));
    if (meant !== undefined && meant !== key) return meant;
  }
  return undefined;
}

function paramsFault({ method, params }: { method: string; params: JsonObject }): string | undefined {
  const meta = metaOf(params);
  const disguised = disguisedKey(params, PARAMS_KEYS) ?? (meta && disguisedKey(meta, META_KEYS));
  if (disguised) return `a key differs from ${disguised} only in letter case`;
  if (params._meta !== undefined && !meta) return "_meta must be an object";
  if (meta?.progressToken !== undefined && !isId(meta.progressToken))
    return "progressToken must be a string or an integer";
  if (params.arguments !== undefined && params.arguments !== null && !isObject(params.arguments))
    return "arguments must be an object";
  const nameField = REQUESTS.get(method)?.nameField;
  if (!nameField) return undefined;
  const name = params[nameField];
  if (typeof name !== "string") return `${nameField} must be a string`;
  if (nameField === "name" && name.length > MAX_NAME_LENGTH)
    return `name is over the limit of ${MAX_NAME_LENGTH} characters`;
  return undefined;
}

function readJson(body: Uint8Array): ParsedJson {
  try {
    return parseStrictJson(decodeUtf8(body));
  } catch (error) {
    if (!(error instanceof UnreadableJson)) throw error;
    throw new FramingError(400, error.isSyntaxError ? ERROR.parse : ERROR.invalidRequest, error.message);
  }
}

function checkRequest(message: Request, isStateless: boolean): void {
  const { id, method } = message;
  const shape = REQUESTS.get(method);
  // MCP 2026-07-28 gives errors an HTTP status. Before it, an answer to a request is a 200.
  if (!shape || (isStateless && shape.isSessionOnly))
    throw new FramingError(isStateless ? 404 : 200, ERROR.methodNotFound, "Method not found", id);
  const fault = paramsFault(message) ?? targetsFault(method, message.params);
  if (fault) throw new FramingError(400, ERROR.invalidParams, fault, id);
}

/** Reads one message from a client, or throws a `FramingError`. */
export function parseClientMessage(body: Uint8Array): ClientMessage {
  const { text, value, isRounded, entries } = readJson(body);
  const message = classify(value, text);
  const invalid = (why: string): FramingError => new FramingError(400, ERROR.invalidRequest, why);
  if (typeof message === "string") throw invalid(message);
  if (!Object.keys(value as JsonObject).every((key) => ENVELOPE_KEYS.has(key))) {
    throw invalid(`a message may have only the keys ${[...ENVELOPE_KEYS].join(", ")}`);
  }
  if (message.kind !== "notification" && String(message.id).length > MAX_ID_LENGTH) {
    throw invalid(`the id is over the limit of ${MAX_ID_LENGTH} characters`);
  }
  if (entries > FEW_ENTRIES && entries * ENTRY_BYTES > text.length) message.weight = entries * ENTRY_BYTES;
  if (message.kind === "response") return { message, isStateless: false, isRounded };

  const isStateless = metaOf(message.params)?.[META.protocolVersion] !== undefined;
  if (message.kind === "request") checkRequest(message, isStateless);
  else {
    const fault = NOTIFICATIONS.has(message.method) ? paramsFault(message) : "only a known notification may lack an id";
    if (fault) throw invalid(fault);
  }
  return { message, isStateless, isRounded };
}
