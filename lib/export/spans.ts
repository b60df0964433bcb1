import { randomUUID } from "node:crypto";
import type { Call } from "../../policy/call.ts";
import { RESPONSE_METHOD } from "../mcp/call.ts";
import type { CallRecord } from "../record/records.ts";

/** One call at one sidecar or MCPGateway. */
export interface Traced {
  call?: Pick<Call, "method" | "traceparent">;
  /** By `performance.now()`. */
  startedAt: number;
}

const TRACEPARENT = /^(?!ff)([\da-f]{2})-(?!0{32})([\da-f]{32})-(?!0{16})([\da-f]{16})-([\da-f]{2})(-|$)/;
/** @limit Characters in a span's attribute. The rest is cut. */
const MAX_VALUE_CHARACTERS = 256;
const SERVER_KIND = 2;
const ERROR_STATUS = 2;

/** Reads a W3C `traceparent`. One that is malformed counts as none. */
export function parentOf(traceparent = ""): { traceId: string; spanId: string; isSampled: boolean } | undefined {
  const [, version, traceId, spanId, flags = "", more] = TRACEPARENT.exec(traceparent) ?? [];
  if (!traceId || !spanId || (version === "00" && more)) return undefined;
  return { traceId, spanId, isSampled: (Number.parseInt(flags, 16) & 1) === 1 };
}

const shortened = (text: string): string => text.slice(0, MAX_VALUE_CHARACTERS).toWellFormed();

export function attributesOf(values: Record<string, string | null | undefined>): object[] {
  return Object.entries(values).flatMap(([key, value]) =>
    value ? [{ key, value: { stringValue: shortened(value) } }] : [],
  );
}

/** The two ends of a UUID are random throughout. */
function randomSpanId(): string {
  const uuid = randomUUID();
  return uuid.slice(0, 8) + uuid.slice(-8);
}

const nanoseconds = (ms: number): string => `${Math.round(ms * 1000)}000`;

/** Makes one span of each call, from its verdict. It is never shown an argument, and takes no reason. */
export class Spans {
  readonly #emit: (span: string) => void;
  readonly #dispatched = new WeakMap<Traced, CallRecord>();

  constructor(emit: (span: string) => void) {
    this.#emit = emit;
  }

  judged(traced: Traced, verdict: CallRecord): void {
    const hasNoEnding = verdict.method === RESPONSE_METHOD || verdict.rule?.source === "default:own-tool";
    if (verdict.outcome === "deny") this.#finish(traced, verdict, verdict.event_type);
    else if (hasNoEnding) this.#finish(traced, verdict, undefined);
    else this.#dispatched.set(traced, verdict);
  }

  ended(traced: Traced, errorType: string | undefined): void {
    const verdict = this.#dispatched.get(traced);
    this.#dispatched.delete(traced);
    if (verdict) this.#finish(traced, verdict, errorType);
  }

  #finish({ call, startedAt }: Traced, verdict: CallRecord, errorType: string | undefined): void {
    const parent = parentOf(call?.traceparent);
    if (parent?.isSampled === false) return;
    const { method, tool, prompt, identity_context: who } = verdict;
    const now = Date.now();
    // A refused name may be one that the caller made up, and a span's name should have few values.
    const target = verdict.outcome === "allow" ? (tool ?? prompt) : undefined;
    const span = {
      traceId: parent?.traceId ?? randomSpanId() + randomSpanId(),
      spanId: randomSpanId(),
      parentSpanId: parent?.spanId,
      name: shortened(target ? `${method} ${target}` : (method ?? "mcp")),
      kind: SERVER_KIND,
      startTimeUnixNano: nanoseconds(now - (performance.now() - startedAt)),
      endTimeUnixNano: nanoseconds(now),
      attributes: attributesOf({
        "mcp.method.name": method,
        "gen_ai.tool.name": tool,
        "gen_ai.prompt.name": prompt,
        "error.type": errorType,
        "enduser.id": who?.user_id,
        "user.email": who?.email,
        "client.address": verdict.source_address,
        "hangar.credential": who?.credential,
        "hangar.client_id": who?.client_id,
        "hangar.tenant": who?.tenant_id,
        "hangar.server": verdict.server,
        "hangar.gateway": verdict.gateway,
        "hangar.outcome": verdict.outcome,
        "hangar.gate": verdict.gate,
        "hangar.rule": verdict.rule?.source,
        "hangar.policy_id": verdict.policy_id,
        "hangar.correlation_id": verdict.correlation_id,
      }),
      status: errorType && { code: ERROR_STATUS },
    };
    this.#emit(JSON.stringify(span));
  }
}
