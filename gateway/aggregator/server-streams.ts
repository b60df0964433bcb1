import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { backoffMs } from "../../lib/backoff.ts";
import type { McpClient, Peer, RequestOptions } from "../../lib/mcp/client/client.ts";
import { unlessAborted } from "../../lib/mcp/client/transport.ts";
import { numberOrNaN } from "../../lib/mcp/json.ts";
import type { Body } from "../../lib/mcp/message.ts";
import { ERROR } from "../../lib/mcp/protocol.ts";
import type { Subscription } from "./subscriptions.ts";

const RETRY = { firstMs: 1000, longestMs: 30_000 };
const ALL_LISTS = { toolsListChanged: true, promptsListChanged: true, resourcesListChanged: true };
const OUTAGES = new Set<unknown>([ERROR.notReady, ERROR.upstreamFailed, ERROR.timedOut]);

async function holdStream(
  client: McpClient,
  peer: Peer,
  signal: AbortSignal,
  onOpen: () => void,
): Promise<"ended" | "not offered"> {
  // A session that was opened only to listen would evict another client's, which would then do the same.
  if (client.wasEvicted) await once(client, "connected", { signal });
  const { isStateless } = await client.connect();
  if (!isStateless) return (await client.listen(peer, signal, onOpen)) === 405 ? "not offered" : "ended";
  const { error } = await client.request({
    method: "subscriptions/listen",
    params: { notifications: ALL_LISTS },
    peer,
    signal,
  });
  return error && numberOrNaN(error.code) <= -32000 ? "not offered" : "ended";
}

/** Holds something open again each time that it ends, more slowly while it keeps failing. */
async function keepOpen(hold: () => Promise<"ended" | "not offered">, signal: AbortSignal): Promise<void> {
  for (let failures = 0; !signal.aborted; failures++) {
    const since = performance.now();
    if ((await hold().catch(() => "ended")) === "not offered") return;
    if (performance.now() - since > RETRY.longestMs) failures = 0;
    await sleep(backoffMs(failures, RETRY), undefined, { signal, ref: false }).catch(() => undefined);
  }
}

/**
 * Keeps a stream to the server open, for what it sends outside any call, until the signal.
 * Resolves once a session's stream has first opened, or failed to.
 */
export function listenTo(client: McpClient, peer: Peer, signal: AbortSignal): Promise<void> {
  return new Promise((tried) => void keepOpen(() => holdStream(client, peer, signal, tried).finally(tried), signal));
}

type Subscribing = Omit<RequestOptions, "method"> & { peer: Peer };

/** Calls `granted` once the server has agreed. Resolves when the subscription is over, with the error if it was refused. */
async function holdSubscription(
  client: McpClient,
  uri: string,
  options: Subscribing,
  subscription: Subscription,
  granted: () => void,
): Promise<Body["error"]> {
  const { peer } = options;
  const { until } = subscription;
  if ((await client.connect()).isStateless) {
    const notify: Peer["notify"] = (message) =>
      message.method === "notifications/subscriptions/acknowledged" ? granted() : peer.notify(message);
    const { error } = await client.request({
      ...options,
      method: "subscriptions/listen",
      params: { notifications: { resourceSubscriptions: [uri] } },
      signal: until,
      peer: { ask: (...request) => peer.ask(...request), notify },
    });
    return error;
  }
  await unlessAborted(subscription.after, options.signal);
  const { error } = await client.request({ ...options, method: "resources/subscribe", params: { uri } });
  if (error) return error;
  granted();
  await once(client, "sessionLost", { signal: until }).catch(() => undefined);
  if (until.aborted) {
    const signal = AbortSignal.timeout(RETRY.longestMs);
    await subscription.release(() => client.request({ method: "resources/unsubscribe", params: { uri }, signal }));
  }
  return undefined;
}

/**
 * Subscribes to one resource until the subscription ends, and again whenever the server forgets it.
 * The options are for the first answer.
 */
export function subscribe(
  client: McpClient,
  uri: string,
  options: Subscribing,
  subscription: Subscription,
): Promise<Body> {
  const { until } = subscription;
  const { promise, resolve, reject } = Promise.withResolvers<Body>();
  options.signal.addEventListener("abort", () => reject(options.signal.reason));
  const first = holdSubscription(client, uri, options, subscription, () => resolve({ result: {} }));
  first.then((error) => resolve(error ? { error } : { result: {} }), reject);
  const renew = async (): Promise<"ended" | "not offered"> => {
    const error = await holdSubscription(client, uri, { peer: options.peer, signal: until }, subscription, () => {});
    return error && !OUTAGES.has(error.code) ? "not offered" : "ended";
  };
  void Promise.allSettled([promise, first]).then(([answer]) =>
    answer.status === "fulfilled" && answer.value.result ? keepOpen(renew, until) : undefined,
  );
  return promise;
}
