import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { numberOrNaN } from "../../lib/mcp/json.ts";
import { ERROR } from "../../lib/mcp/protocol.ts";
import { type Conversation, type Errand, type Peer, type Reply, unlessAborted } from "./conversation.ts";
import type { Claim } from "./subscriptions.ts";

const FIRST_RETRY_MS = 1000;
const LONGEST_RETRY_MS = 30_000;
const ALL_LISTS = { toolsListChanged: true, promptsListChanged: true, resourcesListChanged: true };
const OUTAGES = new Set<unknown>([ERROR.notReady, ERROR.upstreamFailed, ERROR.timedOut]);

async function holdStream(
  conversation: Conversation,
  peer: Peer,
  signal: AbortSignal,
  onOpen: () => void,
): Promise<"ended" | "not offered"> {
  const { isStateless } = await conversation.open();
  if (!isStateless) return (await conversation.stream(peer, signal, onOpen)) === 405 ? "not offered" : "ended";
  const { error } = await conversation.request({
    method: "subscriptions/listen",
    params: { notifications: ALL_LISTS },
    peer,
    signal,
  });
  return error && numberOrNaN(error.code) <= -32000 ? "not offered" : "ended";
}

/** Holds something open again each time that it ends, more slowly while it keeps failing. */
async function keepUp(hold: () => Promise<"ended" | "not offered">, signal: AbortSignal): Promise<void> {
  for (let delayMs = FIRST_RETRY_MS; !signal.aborted; delayMs = Math.min(2 * delayMs, LONGEST_RETRY_MS)) {
    const since = performance.now();
    if ((await hold().catch(() => "ended")) === "not offered") return;
    if (performance.now() - since > LONGEST_RETRY_MS) delayMs = FIRST_RETRY_MS;
    await sleep(delayMs, undefined, { signal, ref: false }).catch(() => undefined);
  }
}

/**
 * Keeps a stream to the server open, for what it sends outside any call, until the signal.
 * Resolves once a session's stream has first opened, or failed to.
 */
export function watch(conversation: Conversation, peer: Peer, signal: AbortSignal): Promise<void> {
  return new Promise(
    (tried) => void keepUp(() => holdStream(conversation, peer, signal, tried).finally(tried), signal),
  );
}

type Subscribing = Omit<Errand, "method"> & { peer: Peer };

/** Calls `granted` once the server has agreed. Resolves when the subscription is over, with the error if it was refused. */
async function holdSubscription(
  conversation: Conversation,
  uri: string,
  errand: Subscribing,
  claim: Claim,
  granted: () => void,
): Promise<Reply["error"]> {
  const { peer } = errand;
  const { until } = claim;
  if ((await conversation.open()).isStateless) {
    const notify: Peer["notify"] = (message) =>
      message.method === "notifications/subscriptions/acknowledged" ? granted() : peer.notify(message);
    const { error } = await conversation.request({
      ...errand,
      method: "subscriptions/listen",
      params: { notifications: { resourceSubscriptions: [uri] } },
      signal: until,
      peer: { ask: (...question) => peer.ask(...question), notify },
    });
    return error;
  }
  await unlessAborted(claim.after, errand.signal);
  const { error } = await conversation.request({ ...errand, method: "resources/subscribe", params: { uri } });
  if (error) return error;
  granted();
  await once(conversation, "sessionLost", { signal: until }).catch(() => undefined);
  if (until.aborted) {
    const signal = AbortSignal.timeout(LONGEST_RETRY_MS);
    await claim.release(() => conversation.request({ method: "resources/unsubscribe", params: { uri }, signal }));
  }
  return undefined;
}

/**
 * Subscribes to one resource until the claim ends, and again whenever the server forgets it.
 * The errand gives the peer, the trace and the deadline for the first answer.
 */
export function subscribe(conversation: Conversation, uri: string, errand: Subscribing, claim: Claim): Promise<Reply> {
  const { until } = claim;
  const { promise, resolve, reject } = Promise.withResolvers<Reply>();
  errand.signal.addEventListener("abort", () => reject(errand.signal.reason));
  const first = holdSubscription(conversation, uri, errand, claim, () => resolve({ result: {} }));
  first.then((error) => resolve(error ? { error } : { result: {} }), reject);
  const renew = async (): Promise<"ended" | "not offered"> => {
    const error = await holdSubscription(conversation, uri, { peer: errand.peer, signal: until }, claim, () => {});
    return error && !OUTAGES.has(error.code) ? "not offered" : "ended";
  };
  void Promise.allSettled([promise, first]).then(([answer]) =>
    answer.status === "fulfilled" && answer.value.result ? keepUp(renew, until) : undefined,
  );
  return promise;
}
