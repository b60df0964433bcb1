import { setTimeout as sleep } from "node:timers/promises";
import { backoffMs } from "../../backoff.ts";
import { numberOrNaN } from "../json.ts";
import type { McpClient } from "./client.ts";
import type { Peer } from "./peer.ts";

export const RETRY = { firstMs: 1000, longestMs: 30_000 };
const ALL_LISTS = { toolsListChanged: true, promptsListChanged: true, resourcesListChanged: true };

type Outcome = "ended" | "not offered";

async function holdStream(client: McpClient, peer: Peer, signal: AbortSignal, onOpen: () => void): Promise<Outcome> {
  const { isStateless, sessionId } = await client.connect();
  if (!isStateless) {
    if ((await client.listen(peer, signal, onOpen)) !== 405) return "ended";
    onOpen();
    // A server that forgot the session before its first stream looks like one that has none. Only a POST tells them apart.
    if (sessionId !== undefined) await client.request({ method: "ping", signal, keepsToSession: true });
    return client.isConnected ? "not offered" : "ended";
  }
  const { error } = await client.request({
    method: "subscriptions/listen",
    params: { notifications: ALL_LISTS },
    peer,
    signal,
  });
  return error && numberOrNaN(error.code) <= -32000 ? "not offered" : "ended";
}

/** Holds something open again each time that it ends, more slowly while it keeps failing. */
export async function keepOpen(hold: () => Promise<Outcome>, signal: AbortSignal): Promise<void> {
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
