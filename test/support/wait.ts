import assert from "node:assert/strict";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { createServer, type Server } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";

export interface WaitOptions {
  timeoutMs?: number;
  intervalMs?: number;
  /** What is awaited, for the message on giving up. */
  what?: string;
}

type Given<T> = Exclude<T, false | null | undefined>;

/** `eventually` and `until`, with other defaults. */
export function waiting(defaults: WaitOptions) {
  /** Waits for a value: calls `get` until it gives one other than `undefined`, `null` or `false`. A throw is tried again. */
  async function until<T>(get: () => T | Promise<T>, options?: WaitOptions): Promise<Given<T>> {
    const { timeoutMs = 30_000, intervalMs = 20, what = get.toString() } = { ...defaults, ...options };
    const deadline = performance.now() + timeoutMs;
    for (;;) {
      let cause: unknown;
      try {
        const value = await get();
        if (value !== false && value !== null && value !== undefined) return value as Given<T>;
      } catch (error) {
        cause = error;
      }
      if (performance.now() > deadline)
        throw new Error(`gave up after ${timeoutMs} ms waiting for: ${what}`, { cause });
      await sleep(intervalMs);
    }
  }

  /** Waits for assertions: calls `check` until it does not throw. */
  async function eventually(check: () => void | Promise<void>, options?: WaitOptions): Promise<void> {
    const [given] = await until(async () => [await check()], { what: check.toString(), ...options });
    assert.equal(given, undefined, "eventually ignores what its check gives; wait for a value with until");
  }

  return { eventually, until };
}

export const { eventually, until } = waiting({});

/** Below the ports that a system gives to outgoing connections and to listeners on port 0. */
const FIRST_PORT = 17_000;
const PORT_COUNT = 7500;

function listenerOn(port: number): Promise<Server | undefined> {
  const server = createServer((socket) => socket.destroy()).unref();
  return once(server.listen(port, "127.0.0.1"), "listening").then(
    () => server,
    (error) => (error.code === "EADDRINUSE" ? undefined : Promise.reject(error)),
  );
}

/**
 * A loopback port that no other test takes while this process lives, even when nothing listens on it.
 * The claim is a listener on the port's twin, `PORT_COUNT` higher.
 */
export async function freePort(): Promise<number> {
  const start = randomInt(PORT_COUNT);
  for (let step = 0; step < PORT_COUNT; step++) {
    const port = FIRST_PORT + ((start + step) % PORT_COUNT);
    const claim = await listenerOn(port + PORT_COUNT);
    const trial = claim && (await listenerOn(port));
    if (trial) return once(trial.close(), "close").then(() => port);
    claim?.close();
  }
  throw new Error(`no port is free from ${FIRST_PORT} to ${FIRST_PORT + PORT_COUNT - 1}`);
}
