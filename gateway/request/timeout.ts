import { timerDelay } from "../../lib/timer.ts";

/** Calls `expire`, with a sentence for the client, once `callTimeout` has passed. */
export function afterCallTimeout(timeoutMs: number, expire: (reason: string) => void): NodeJS.Timeout {
  const reason = (): string => `the server did not answer within ${timeoutMs / 1000} s (spec.gateway.callTimeout)`;
  return setTimeout(() => expire(reason()), timerDelay(timeoutMs)).unref();
}
