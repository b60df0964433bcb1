import { Agent, request } from "undici";
import project from "../../package.json" with { type: "json" };
import type { Logger } from "../logger.ts";
import { isObject, stringOrEmpty } from "../mcp/json.ts";
import { USER_AGENT } from "../net/user-agent.ts";
import { retryAfterMs } from "../retry-after.ts";
import type { OtlpConfig } from "./config.ts";
import { RetryLater, type Sink } from "./outbox.ts";
import { attributesOf } from "./spans.ts";

const SEND_MS = 10_000;
const MAX_REPLY_BYTES = 64 * 1024;
const MAX_MESSAGE_CHARACTERS = 512;
/** @limit The `Retry-After` of an OTLP receiver. Spans are sent again after 429, 502, 503 or 504. */
const MAX_RETRY_AFTER_MS = 300_000;
const WARN_AGAIN_MS = 60_000;
/** The statuses after which OTLP lets a client try again. */
const RETRYABLE_STATUSES = new Set([429, 502, 503, 504]);

/** Reads OTLP's `Status` or `partialSuccess`. A proxy before the receiver may fail in plain text. */
function replyOf(status: number, text: string): { rejected: number; message: string } {
  let reply: unknown;
  try {
    reply = JSON.parse(text);
  } catch {
    reply = { message: text };
  }
  const { message, partialSuccess } = isObject(reply) ? reply : {};
  const { rejectedSpans, errorMessage } = isObject(partialSuccess) ? partialSuccess : {};
  const count = ["string", "number"].includes(typeof rejectedSpans) ? Math.trunc(Number(rejectedSpans)) : 0;
  return {
    rejected: count > 0 ? count : 0,
    message: stringOrEmpty(status < 300 ? errorMessage : message)
      .trim()
      .slice(0, MAX_MESSAGE_CHARACTERS),
  };
}

/** Posts spans, which are JSON already, in OTLP's JSON encoding. */
export function otlpSink({ url, ca }: OtlpConfig, instance: string, logger: Logger): Sink {
  const dispatcher = new Agent({ connect: { ca }, maxResponseSize: MAX_REPLY_BYTES });
  const { name, version } = project;
  const attributes = attributesOf({
    "service.name": name,
    "service.version": version,
    "service.instance.id": instance,
  });
  const [resource, scope] = [JSON.stringify({ attributes }), JSON.stringify({ name, version })];
  let warned: { status: number; at: number } | undefined;

  return {
    async send(spans) {
      const {
        statusCode: status,
        headers,
        body,
      } = await request(url, {
        dispatcher,
        method: "POST",
        headers: { ...USER_AGENT, "content-type": "application/json" },
        body: `{"resourceSpans":[{"resource":${resource},"scopeSpans":[{"scope":${scope},"spans":[${spans.join(",")}]}]}]}`,
        signal: AbortSignal.timeout(SEND_MS),
      });
      const { rejected, message } = replyOf(status, await body.text().catch(() => ""));
      if (RETRYABLE_STATUSES.has(status)) {
        const waitMs = retryAfterMs(headers["retry-after"], MAX_RETRY_AFTER_MS);
        throw new RetryLater(`the receiver answered ${status}${message && `: ${message}`}`, waitMs);
      }
      const lost = status < 300 ? Math.min(rejected, spans.length) : spans.length;
      const now = performance.now();
      if ((lost > 0 || message) && (status !== warned?.status || now - warned.at > WARN_AGAIN_MS)) {
        warned = { status, at: now };
        const what = lost > 0 ? "the receiver refuses spans" : "the receiver takes spans with a warning";
        logger.warn({ status, error: message || undefined }, what);
      }
      return lost;
    },
    close: () => void dispatcher.destroy(),
  };
}
