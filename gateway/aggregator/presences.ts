import { randomUUID } from "node:crypto";
import type { JsonObject } from "../../lib/mcp/json.ts";
import type { Caller } from "../../policy/call.ts";
import { sha256 } from "../../policy/hash.ts";
import { principalKey } from "../../policy/principal.ts";
import { Presence } from "./session.ts";

const MAX_SESSIONLESS = 1024;
const MAX_FOR_ONE_CALLER = 8;
const SESSIONLESS_IDLE_MS = 5 * 60_000;

/** The clients of an MCPGateway. The pipeline limits sessions and ends them; the others are kept here for a while. */
export class Presences {
  readonly #sessions = new Map<string, Presence>();
  readonly #sessionless = new Map<string, Presence>();

  all(): Presence[] {
    return [...this.#sessions.values(), ...this.#sessionless.values()];
  }

  openSession(caller: Caller | undefined, capabilities: JsonObject): { id: string; presence: Presence } {
    const id = randomUUID();
    const presence = new Presence(caller, capabilities, id);
    this.#sessions.set(id, presence);
    return { id, presence };
  }

  ofSession(id: string): Presence | undefined {
    return this.#sessions.get(id);
  }

  endSession(id: string): void {
    void this.#sessions.get(id)?.close();
    this.#sessions.delete(id);
  }

  /** Nothing if there is no room. */
  ofSessionless(caller: Caller | undefined, capabilities: JsonObject): Presence | undefined {
    // Groups and roles count too: two credentials of one principal may be shown different things.
    const key = sha256(JSON.stringify([caller, capabilities]));
    const known = this.#sessionless.get(key);
    if (known) return known;
    const own = [...this.#sessionless].filter(([, presence]) => principalKey(presence.caller) === principalKey(caller));
    if (own.length >= MAX_FOR_ONE_CALLER && !this.#endOneIdle(own)) return undefined;
    if (this.#sessionless.size >= MAX_SESSIONLESS && !this.#endOneIdle([...this.#sessionless])) return undefined;
    const presence = new Presence(caller, capabilities);
    this.#sessionless.set(key, presence);
    return presence;
  }

  sweep(): void {
    for (const [key, { isIdle, lastUsed }] of this.#sessionless) {
      if (isIdle && performance.now() - lastUsed >= SESSIONLESS_IDLE_MS) this.#end(key);
    }
  }

  #endOneIdle(among: [string, Presence][]): boolean {
    const [key] = among.find(([, { isIdle }]) => isIdle) ?? [];
    if (key !== undefined) this.#end(key);
    return key !== undefined;
  }

  #end(key: string): void {
    void this.#sessionless.get(key)?.close();
    this.#sessionless.delete(key);
  }
}
