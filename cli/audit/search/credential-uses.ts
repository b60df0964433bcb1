import { CommandError } from "../../command.ts";
import { type FoundVerdict, timeOf } from "./query.ts";

/** @limit Lines of `hangar audit search --by-credential`. */
const MAX_USES = 100_000;
const MAX_FIELD_LENGTH = 512;

/** The calls of one caller, with one credential, from one address. */
export interface CredentialUse {
  user_id: string | null;
  issuer: string | null;
  credential: string | null;
  source_address: string | null;
  calls: number;
  denied: number;
  /** Null if no record has a time. */
  first: string | null;
  last: string | null;
}

const textOf = (value: unknown): string | null => (typeof value === "string" ? value.slice(0, MAX_FIELD_LENGTH) : null);

export class CredentialUses {
  readonly #uses = new Map<string, { calls: number; denied: number; first: number; last: number }>();

  add(call: FoundVerdict): void {
    if (call.gate === "network") return;
    const who = call.identity_context;
    const key = JSON.stringify([who?.user_id, who?.issuer, who?.credential, call.source_address].map(textOf));
    let use = this.#uses.get(key);
    if (!use) {
      if (this.#uses.size === MAX_USES)
        throw new CommandError("over the limit of 100,000 lines; narrow the search, as with --user or --since");
      this.#uses.set(key, (use = { calls: 0, denied: 0, first: Infinity, last: -Infinity }));
    }
    use.calls++;
    if (call.outcome === "deny") use.denied++;
    const time = timeOf(call);
    if (time < use.first) use.first = time;
    if (time > use.last) use.last = time;
  }

  /** By caller and credential, so that a credential's addresses are together. */
  list(): CredentialUse[] {
    const iso = (time: number): string | null => (Number.isFinite(time) ? new Date(time).toISOString() : null);
    return [...this.#uses]
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .map(([key, { calls, denied, first, last }]) => {
        const [user_id = null, issuer = null, credential = null, source_address = null] = JSON.parse(key) as (
          | string
          | null
        )[];
        return { user_id, issuer, credential, source_address, calls, denied, first: iso(first), last: iso(last) };
      });
  }
}
