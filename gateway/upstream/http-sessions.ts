import { randomUUID } from "node:crypto";
import { LRUCache } from "lru-cache";
import { parseCookie } from "undici";

/**
 * Of one session's `Cookie` header. Most servers refuse a longer one.
 * @limit Characters of a server's cookies that go back to it in one session.
 */
const MAX_COOKIE_LENGTH = 8192;
/** @limit Cookies of all sessions. The session that was used longest ago loses its own. */
const MAX_TOTAL_BYTES = 32 * 1024 * 1024;
const BYTES_OF_ENTRY = 256;
const COOKIE_PAIR = /^([!-:<>-~]+) *=[ -~]*$/;

interface SessionState {
  /** Each `name=value` as the server wrote it, by name. */
  cookies?: Map<string, string>;
  cookieHeader: string;
  hasStreamed: boolean;
}

function isExpired(setCookie: string): boolean {
  const { maxAge, expires } = parseCookie(setCookie) ?? {};
  return maxAge === undefined ? expires !== undefined && Number(expires) <= Date.now() : maxAge <= 0;
}

/** The id that the server knows a session by. No such id has a space. */
export function serverIdOf(key: string): string {
  const end = key.indexOf(" ");
  return end < 0 ? key : key.slice(0, end);
}

/** What HTTP keeps for each open session with one server. Callers hold a session's key in place of its id. */
export class HttpSessions {
  readonly #states = new LRUCache<string, SessionState>({
    maxSize: MAX_TOTAL_BYTES,
    sizeCalculation: ({ cookieHeader }, key) => BYTES_OF_ENTRY + key.length + 2 * cookieHeader.length,
  });

  /** Gives the key. Two nodes behind a load balancer may give out one id, and their cookies must stay apart. */
  open(serverId: string, hasCookies: boolean): string {
    const key = hasCookies || this.#states.has(serverId) ? `${serverId} ${randomUUID()}` : serverId;
    this.#states.set(key, { cookieHeader: "", hasStreamed: false });
    return key;
  }

  get(key: string): SessionState | undefined {
    return this.#states.get(key);
  }

  forget(key: string): void {
    this.#states.delete(key);
  }

  /** A session has one URL, so `Domain` and `Path` are not read. */
  keepCookies(key: string, setCookies: string | string[]): void {
    const state = this.#states.get(key);
    if (!state) return;
    const cookies = new Map(state.cookies);
    for (const setCookie of [setCookies].flat()) {
      const [pair, name] = COOKIE_PAIR.exec(setCookie.split(";", 1)[0]?.trim() ?? "") ?? [];
      if (pair === undefined || name === undefined) continue;
      if (isExpired(setCookie)) cookies.delete(name);
      else cookies.set(name, pair);
    }
    const cookieHeader = [...cookies.values()].join("; ");
    if (cookieHeader.length <= MAX_COOKIE_LENGTH) this.#states.set(key, { ...state, cookies, cookieHeader });
  }
}
