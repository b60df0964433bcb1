import type { Call, Caller, Payload } from "../../policy/call.ts";
import { canonicalJson } from "../../policy/hash.ts";
import type { ClientMessage } from "./client-message.ts";
import { valueAt } from "./json-edit.ts";
import type { JsonObject } from "./json.ts";
import { metaOf } from "./message.ts";
import { decodeHeaderValue } from "./mirrored-headers.ts";
import { exactCanonicalJson } from "./payload.ts";
import { targetsOf } from "./targets.ts";

/** Stands for the method of a client's answer to a server's request, which has none. */
export const RESPONSE_METHOD = "(response)";

/** `headers` is the text of those that travel with the message. */
function payloadIn({ message, isRounded }: ClientMessage, headers: string | undefined): Payload {
  const canonical = (value: unknown, ...path: string[]): string =>
    isRounded ? exactCanonicalJson(valueAt(message.text, path) ?? "{}") : canonicalJson(value);
  const id = message.kind === "notification" || typeof message.id !== "string" ? undefined : message.id;

  if (message.kind !== "request" || (message.method !== "tools/call" && message.method !== "prompts/get")) {
    const text =
      message.kind === "response"
        ? canonical(message.result ?? message.error, message.result ? "result" : "error")
        : canonical(message.params, "params");
    return { text, bytes: Buffer.byteLength(text), rest: JSON.stringify({ headers, id }) };
  }

  // `requestState` is the server's own opaque token, and often looks like a credential. It is not searched.
  const { arguments: args, requestState: _opaque, ...others } = message.params;
  const text = args ? canonical(args, "params", "arguments") : "{}";
  const { inputResponses }: JsonObject = others;
  const answers = inputResponses === undefined ? "" : canonical(inputResponses, "params", "inputResponses");
  // Parsing has rounded a number as long as some cards', so its digits are searched as they were written too.
  const rest = JSON.stringify({ params: others, headers, id, answers: isRounded ? answers : undefined });
  return { text, bytes: Buffer.byteLength(text) + Buffer.byteLength(answers), rest };
}

/** Made when it is first read. An MCPGateway reads it only for a record of its own, and most calls have none. */
class LazyPayload implements Payload {
  sha256?: string;
  #source: Payload | (() => Payload);

  constructor(make: () => Payload) {
    this.#source = make;
  }

  get text(): string {
    return this.#made.text;
  }

  get bytes(): number {
    return this.#made.bytes;
  }

  get rest(): string {
    return this.#made.rest;
  }

  get #made(): Payload {
    if (typeof this.#source === "function") this.#source = this.#source();
    return this.#source;
  }
}

/** What the judge sees of a message. `headers` are those that would go upstream with it. */
export function callOf(body: ClientMessage, headers: ReadonlyMap<string, string>, caller: Caller | undefined): Call {
  const { message, isStateless, isRounded } = body;
  const paramHeaders = new Map<string, string>();
  for (const [name, value] of headers)
    if (name.startsWith("mcp-param-")) paramHeaders.set(name, decodeHeaderValue(value) ?? value);
  const payload = new LazyPayload(() =>
    payloadIn(body, paramHeaders.size > 0 ? [...paramHeaders].flat().join(" ") : undefined),
  );
  if (message.kind === "response") return { method: RESPONSE_METHOD, caller, payload };

  const { method, params } = message;
  const inMeta = metaOf(params)?.traceparent;
  const traceparent = typeof inMeta === "string" ? inMeta : headers.get("traceparent");
  if (method !== "tools/call") return { method, caller, payload, traceparent, ...targetsOf(method, params) };
  const mirrorsHeaders = isStateless && headers.has("mcp-method");
  const args = (params.arguments ?? {}) as JsonObject;
  return {
    method,
    caller,
    payload,
    traceparent,
    tool: params.name as string,
    arguments: args,
    isRounded,
    mirrorsHeaders,
    paramHeaders,
  };
}
