import { once } from "node:events";
import type { McpClient } from "../../lib/mcp/client/client.ts";
import type { RequestOptions } from "../../lib/mcp/client/options.ts";
import type { Peer } from "../../lib/mcp/client/peer.ts";
import { keepOpen, RETRY } from "../../lib/mcp/client/listen.ts";
import { unlessAborted } from "../../lib/mcp/client/transport.ts";
import type { Body } from "../../lib/mcp/message.ts";
import { OUTAGES } from "../../lib/mcp/protocol.ts";
import type { Subscription } from "./subscriptions.ts";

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
    await client.connect(true);
    const error = await holdSubscription(client, uri, { peer: options.peer, signal: until }, subscription, () => {});
    return error && !OUTAGES.has(error.code) ? "not offered" : "ended";
  };
  void Promise.allSettled([promise, first]).then(([answer]) =>
    answer.status === "fulfilled" && answer.value.result ? keepOpen(renew, until) : undefined,
  );
  return promise;
}
