import { createReadStream } from "node:fs";
import { buffer } from "node:stream/consumers";
import { messageOf } from "../../lib/logger.ts";
import { isObject } from "../../lib/mcp/json.ts";
import { payloadOf } from "../../lib/mcp/payload.ts";
import { ArgumentsKey, type HashedCaller } from "../../lib/record/arguments-key.ts";
import { sha256 } from "../../policy/hash.ts";
import { CommandError, UsageError } from "../command.ts";
import type { LogRecord } from "../logs/entry.ts";
import { decompressed } from "../logs/text.ts";
import { decodeUtf8 } from "../utf8.ts";
import type { AuditFinding } from "./report.ts";
import type { Explanation } from "./explanation.ts";

/**
 * The largest request that a sidecar can be set to take.
 * @limit The arguments that `hangar audit confirm` reads.
 */
const MAX_ARGUMENTS_BYTES = 64 * 1024 * 1024;
const MAX_KEY_BYTES = 1024;

export interface Confirmation {
  correlationId: string;
  matches: boolean;
  /** Null if the record's hash is a plain SHA-256. */
  argumentsKeyId: string | null;
  vouched: boolean;
  /** Damage to the chains that hold the call's records. */
  findings: AuditFinding[];
}

async function readText(flag: string, path: string, maxBytes: number): Promise<string> {
  async function* bounded(): AsyncIterable<Buffer> {
    let bytes = 0;
    for await (const chunk of decompressed(path === "-" ? process.stdin : createReadStream(path))) {
      bytes += chunk.length;
      if (bytes > maxBytes) throw new Error(`it is over the limit of ${maxBytes} bytes`);
      yield chunk;
    }
  }
  return buffer(bounded())
    .then(decodeUtf8)
    .catch((error: unknown) => {
      throw new UsageError(`${flag} ${path}: ${messageOf(error)}`);
    });
}

export async function readArgumentsKey(path: string): Promise<ArgumentsKey> {
  const key = ArgumentsKey.parse(await readText("--arguments-key", path, MAX_KEY_BYTES));
  if (key) return key;
  throw new UsageError(`--arguments-key ${path}: it is not 64 hex digits; give the server's arguments.key`);
}

/** The SHA-256 of the canonical form of the JSON in this file. */
export async function readArgumentsDigest(path: string): Promise<string> {
  const payload = payloadOf(await readText("--arguments", path, MAX_ARGUMENTS_BYTES));
  if (payload) return sha256(payload.text);
  throw new UsageError(`--arguments ${path}: it is not JSON; give the call's arguments, such as {"path": "a.txt"}`);
}

function callerOf({ identity_context: who }: LogRecord): HashedCaller | undefined {
  if (!isObject(who)) return undefined;
  const tenant = typeof who.tenant_id === "string" ? who.tenant_id : undefined;
  return { id: String(who.user_id), issuer: String(who.issuer), tenant };
}

/** Whether the call had the arguments of this digest, by its verdict or else by another of its records. */
export function confirmationOf(explanation: Explanation, digest: string, keys: ArgumentsKey[]): Confirmation {
  const { correlationId, findings } = explanation;
  const entry = [explanation.verdict, ...explanation.records].find((one) => one?.record.arguments_hash !== undefined);
  if (!entry) throw new CommandError(`no record of the call ${correlationId} in these logs has an arguments_hash`);
  const { record, vouched } = entry;
  const keyId = record.arguments_key_id;
  const key = keys.find(({ id }) => id === keyId);
  if (keyId !== undefined && !key) {
    const owner = "the server or MCPGateway that wrote the record";
    throw new UsageError(
      `the key ${JSON.stringify(keyId)} is needed; give --arguments-key the arguments.key of ${owner}`,
    );
  }
  const matches = record.arguments_hash === (key?.argumentsHash(digest, callerOf(record)) ?? digest);
  return { correlationId, matches, argumentsKeyId: key?.id ?? null, vouched, findings };
}

export function confirmationLines({ matches, argumentsKeyId, vouched, findings }: Confirmation): string[] {
  return [
    matches ? "Match: the call had these arguments" : "No match: the call had other arguments",
    argumentsKeyId ? `The record's hash is under the key ${argumentsKeyId}.` : "The record's hash is a plain SHA-256.",
    vouched ? "A trusted checkpoint vouches for the record." : "The record is NOT vouched for by a trusted checkpoint.",
    ...(findings.length > 0 ? ["A chain that holds this call's records is damaged; run hangar audit verify."] : []),
  ];
}
