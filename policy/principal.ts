import type { Caller } from "./call.ts";

/**
 * Equal for two requests only if they come from one caller. All anonymous callers are one.
 * Stored approvals are found by a hash of it, so its form must stay.
 */
export function principalKey(caller: Pick<Caller, "issuer" | "id" | "tenant"> | undefined): string {
  return caller ? JSON.stringify([caller.issuer, caller.id, caller.tenant]) : "";
}
