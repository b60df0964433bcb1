import { createHmac, hash, randomBytes } from "node:crypto";
import { ArgumentsKey } from "../../lib/record/arguments-key.ts";

/** The key of every sidecar that a test runs in its own process. */
export const ARGUMENTS_KEY = new ArgumentsKey(randomBytes(32));

/** `arguments_hash` as docs/audit.md defines it. `caller` is the issuer, the tenant and the id. */
export function argumentsHashOf(text: string, key = ARGUMENTS_KEY.toText(), caller: unknown[] = [null, null, null]) {
  return createHmac("sha256", Buffer.from(key.trim(), "hex"))
    .update(JSON.stringify([hash("sha256", text), ...caller]))
    .digest("hex");
}
