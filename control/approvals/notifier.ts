import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import { Agent, request } from "undici";
import type { ApprovalTerms } from "../../crds/approval-terms.ts";
import { type Logger, messageOf } from "../../lib/logger.ts";
import { AddressRefused } from "../../lib/net/address-guard.ts";
import { checkedConnector, type DialerOptions } from "../../lib/net/checked-dialer.ts";
import { USER_AGENT } from "../../lib/net/user-agent.ts";
import { retryAfterMs } from "../../lib/retry-after.ts";
import { withTimeout } from "../../lib/timer.ts";
import { parseSource, serverSource } from "../../policy/names.ts";
import type { Snapshot } from "../../policy/snapshot.ts";
import type { ReferenceStore } from "../store.ts";
import type { Approval, ApprovalStore } from "./approval.ts";
import { jsonMessage, linkTo, slackMessage } from "./messages.ts";
import { type ApprovalMetrics, CHANNEL } from "./metrics.ts";
import { WebhookQueue } from "./webhook-queue.ts";

const RETRY_DELAYS_MS = [1000, 5000, 25_000, 120_000];
/** @limit The pause that a webhook's `Retry-After` puts on its queue. */
const MAX_RETRY_AFTER_MS = 120_000;
/** @limit The wait for a webhook. Silence, 408 or 5xx is retried after 1, 5, 25 and 120 s. */
const TIMEOUT_MS = 10_000;
/**
 * Slack takes one post a second. The rest allows for posts that take unequal times to arrive.
 * @limit The least time between posts to Slack, or to a webhook that has answered 429.
 */
const POST_INTERVAL_MS = 1100;
/**
 * For one message, with all its waits and tries.
 * @limit The time to send a webhook's message, after which it has failed.
 */
const DEADLINE_MS = 15 * 60_000;
const MAX_QUEUES = 1024;
/** @limit Webhook messages under way in a namespace. More are counted as failed. */
const MAX_UNDER_WAY_PER_NAMESPACE = 256;

export interface NotifierOptions extends DialerOptions {
  store: Pick<ApprovalStore, "fleetNamespace">;
  references: ReferenceStore;
  logger: Logger;
  consoleUrl?: string;
  retryDelaysMs?: readonly number[];
  postIntervalMs?: number;
}

type Webhook = NonNullable<ApprovalTerms["notify"]>[number]["webhook"] & { namespace: string };

interface WebhookFailure {
  error: string;
  isFinal?: boolean;
  isRateLimited?: boolean;
}

/** The webhooks of the holding rules, each once. */
function webhooksOf(snapshot: Snapshot, sources: string[], fleetNamespace: string): Webhook[] {
  const terms = new Map(snapshot.policies.map(({ source, ruleSet }) => [source, ruleSet.approvals]));
  terms.set(serverSource(snapshot.server.id), snapshot.guards?.toolAccess?.approvals);
  const all = sources.flatMap((source) => {
    const namespace = parseSource(source).namespace || fleetNamespace;
    return (terms.get(source)?.notify ?? []).map(({ webhook }) => ({ ...webhook, namespace }));
  });
  const nameOf = ({ namespace, secretRef, format }: Webhook): string =>
    [namespace, secretRef.name, secretRef.key, format].join("/");
  return [...new Map(all.map((webhook) => [nameOf(webhook), webhook])).values()];
}

/** Announces new approvals in the background. A webhook's URL is a credential, so no log line holds it. */
export class Notifier {
  readonly #options: NotifierOptions;
  readonly #deliveries: ApprovalMetrics["deliveries"];
  readonly #stopping = new AbortController();
  /** Each message, with its approval's namespace. */
  readonly #underWay = new Map<Promise<void>, string>();
  /** By URL, since the Secrets of several namespaces may hold the same one. */
  readonly #queues = new LRUCache<string, WebhookQueue>({
    max: MAX_QUEUES,
    ttl: DEADLINE_MS,
    updateAgeOnGet: true,
    memoMethod: () => new WebhookQueue(),
  });

  constructor(options: NotifierOptions, { deliveries }: ApprovalMetrics) {
    this.#options = options;
    this.#deliveries = deliveries;
    setMaxListeners(0, this.#stopping.signal);
  }

  announce(approval: Approval, snapshot: Snapshot, sources: string[]): void {
    const webhooks = webhooksOf(snapshot, sources, this.#options.store.fleetNamespace);
    if (webhooks.length === 0) this.#deliveries.inc({ channel: CHANNEL, outcome: "not_notified" });
    for (const webhook of webhooks) {
      const busy = [...this.#underWay.values()].filter((namespace) => namespace === approval.namespace).length;
      if (busy >= MAX_UNDER_WAY_PER_NAMESPACE) {
        this.#countResult(approval, webhook, { error: `${busy} messages of this namespace are already under way` });
        continue;
      }
      const sending: Promise<void> = withTimeout(this.#stopping.signal, DEADLINE_MS, (signal) =>
        this.#deliver(approval, webhook, signal),
      ).then((failure) => {
        this.#underWay.delete(sending);
        this.#countResult(approval, webhook, failure);
      });
      this.#underWay.set(sending, approval.namespace);
    }
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    await Promise.all(this.#underWay.keys());
  }

  #countResult({ id }: Approval, { format, namespace, secretRef }: Webhook, failure: WebhookFailure | undefined): void {
    this.#deliveries.inc({ channel: format === "Slack" ? "slack" : "webhook", outcome: failure ? "failed" : "sent" });
    if (!failure) return;
    const secret = `${namespace}/${secretRef.name}`;
    this.#options.logger.warn({ approval: id, secret, error: failure.error }, "an approval was not announced");
  }

  async #deliver(approval: Approval, webhook: Webhook, signal: AbortSignal): Promise<WebhookFailure | undefined> {
    const { consoleUrl, retryDelaysMs = RETRY_DELAYS_MS } = this.#options;
    const message = (webhook.format === "Slack" ? slackMessage : jsonMessage)(approval, linkTo(approval, consoleUrl));
    for (let retries = 0; ; ) {
      const failure = await this.#post(webhook, JSON.stringify(message), signal).catch(
        (error: unknown): WebhookFailure => ({ error: messageOf(error), isFinal: error instanceof AddressRefused }),
      );
      if (!failure || failure.isFinal) return failure;
      if (!failure.isRateLimited) {
        const delayMs = retryDelaysMs[retries++];
        if (delayMs === undefined) return failure;
        await sleep(delayMs, undefined, { signal, ref: false }).catch(() => {});
      }
      if (this.#stopping.signal.aborted) return failure;
      if (signal.aborted) return { error: `the webhook did not take it within ${DEADLINE_MS / 60_000} minutes` };
    }
  }

  async #post(
    { namespace, format, secretRef: { name, key } }: Webhook,
    body: string,
    signal: AbortSignal,
  ): Promise<WebhookFailure | undefined> {
    const { references } = this.#options;
    const refusal = references.secretRefusal?.(namespace, name);
    if (refusal) return { error: refusal };
    const text = (await references.read("Secret", namespace, name))?.get(key);
    if (text === undefined) return { error: `there is no such Secret, or it has no key ${key}` };
    const url = URL.parse(text.trim());
    if (!url || !["http:", "https:"].includes(url.protocol) || url.username || url.password)
      return { error: `key ${key} must hold an http or https URL with no user or password`, isFinal: true };
    const { postIntervalMs = POST_INTERVAL_MS } = this.#options;
    const queue = this.#queues.memo(url.href);
    if (format === "Slack") queue.intervalMs = postIntervalMs;
    await queue.turn(signal);
    const dispatcher = new Agent({ connect: checkedConnector(this.#options) });
    const cutOff = (): void => void dispatcher.destroy(new Error("it did not answer in time"));
    const timer = setTimeout(cutOff, TIMEOUT_MS).unref();
    signal.addEventListener("abort", cutOff);
    try {
      const reply = await request(url, {
        dispatcher,
        method: "POST",
        headers: { ...USER_AGENT, "content-type": "application/json" },
        body,
      });
      reply.body.on("error", () => {}).destroy();
      const status = reply.statusCode;
      if (status < 300) return undefined;
      const isRateLimited = status === 429;
      const isFinal = status < 500 && status !== 408 && !isRateLimited;
      if (isRateLimited) queue.intervalMs = postIntervalMs;
      if (!isFinal)
        queue.pause(Math.max(queue.intervalMs, retryAfterMs(reply.headers["retry-after"], MAX_RETRY_AFTER_MS)));
      return {
        error: `it answered HTTP ${status}${status < 400 ? ", and redirects are not followed" : ""}`,
        isFinal,
        isRateLimited,
      };
    } finally {
      clearTimeout(timer);
      signal.removeEventListener("abort", cutOff);
      void dispatcher.destroy();
    }
  }
}
