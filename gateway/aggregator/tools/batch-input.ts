import Type, { type Static } from "typebox";
import { isObject, type JsonObject } from "../../../lib/mcp/json.ts";
import { itemsOf, valueAt } from "../../../lib/mcp/json-edit.ts";
import { MAX_NAME_LENGTH } from "../../../lib/mcp/protocol.ts";
import { validator } from "../../../lib/validator.ts";
import { clamp, faultOf, withoutNulls } from "./define.ts";
import { serverName } from "./visible.ts";

const MAX_CALLS = 100;
const MAX_TIMEOUT_SECONDS = 300;

const entry = Type.Object({
  mcp_server: serverName,
  tool: Type.String({ minLength: 1, maxLength: MAX_NAME_LENGTH }),
  arguments: Type.Unsafe<JsonObject>({ type: "object", description: "The tool's arguments; {} for none." }),
  timeout: Type.Optional(Type.Number({ description: "Seconds for this call.", exclusiveMinimum: 0 })),
});

const options = {
  max_concurrency: Type.Optional(Type.Integer({ description: "Calls at once, 1-50. Default 10; 1 keeps the order." })),
  timeout: Type.Optional(Type.Number({ description: "Seconds for the whole batch, 1-300. Default 60." })),
  fail_fast: Type.Optional(Type.Boolean({ description: "Start no more calls once one has failed." })),
  max_attempts: Type.Optional(
    Type.Integer({ description: "Tries for a call that could not be sent, 1-10. Default 1." }),
  ),
};

export const batchSchema = Type.Object({ calls: Type.Array(entry, { maxItems: MAX_CALLS }), ...options });

// The entries are checked only once they are known to be few, which bounds the list of faults.
const envelope = Type.Object({ calls: Type.Array(Type.Unknown(), { maxItems: MAX_CALLS }), ...options });
const isEnvelope = validator<Static<typeof envelope>>(envelope, { allErrors: true });
const isEntry = validator<Static<typeof entry>>(entry, { allErrors: true });

export interface Entry {
  server: string;
  tool: string;
  argumentsText: string;
  timeoutMs?: number;
}

export interface Batch {
  entries: Entry[];
  concurrency: number;
  timeoutMs: number;
  failFast: boolean;
  maxAttempts: number;
}

/** `index` is -1 for a fault of the batch as a whole. */
export interface Fault {
  index: number;
  field: string;
  message: string;
}

function milliseconds(seconds: number): number {
  return Math.ceil(Math.min(seconds, MAX_TIMEOUT_SECONDS) * 1000);
}

function readEntry(value: unknown, text: string, index: number): Entry | Fault[] {
  if (!isObject(value)) return [{ index, field: "call", message: "a call must be an object" }];
  const call = withoutNulls(value);
  if (!isEntry(call)) return (isEntry.errors ?? []).map((error) => ({ index, ...faultOf(error) }));
  return {
    server: call.mcp_server,
    tool: call.tool,
    // Cut from the client's text: parsing and writing it again would round long numbers.
    argumentsText: valueAt(text, ["arguments"]) ?? "",
    timeoutMs: call.timeout && milliseconds(call.timeout),
  };
}

export function readBatch(given: JsonObject, text: string): Batch | Fault[] {
  const args = withoutNulls(given);
  if (!isEnvelope(args)) return (isEnvelope.errors ?? []).map((error) => ({ index: -1, ...faultOf(error) }));
  const read = itemsOf(valueAt(text, ["calls"]) ?? "").map((item, index) => readEntry(args.calls[index], item, index));
  const entries = read.filter((item): item is Entry => !Array.isArray(item));
  if (entries.length < read.length) return read.filter((item) => Array.isArray(item)).flat();
  return {
    entries,
    concurrency: clamp(args.max_concurrency ?? 10, 1, 50),
    timeoutMs: milliseconds(Math.max(args.timeout ?? 60, 1)),
    failFast: args.fail_fast ?? false,
    maxAttempts: clamp(args.max_attempts ?? 1, 1, 10),
  };
}
