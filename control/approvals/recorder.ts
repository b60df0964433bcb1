import { type Logger, messageOf } from "../../lib/logger.ts";
import type { StateRecord } from "../../lib/record/records.ts";
import type { VerdictLog } from "../../lib/record/verdict-log.ts";
import { type Approval, stateOf } from "./approval.ts";
import type { ApprovalCache } from "./cache.ts";
import { type ApprovalMetrics, CHANNEL } from "./metrics.ts";

/** @limit How long a used or expired approval is kept. After that only the log has it. */
export const RETENTION_MS = 24 * 3600_000;
/** @limit Used or expired approvals that are kept for one server. The oldest go first. */
const MAX_FINISHED_PER_SERVER = 200;
const LOG_WAIT_MS = 2000;

const EVENT_TYPES = {
  granted: "ToolApprovalGranted",
  denied: "ToolApprovalDenied",
  expired: "ToolApprovalExpired",
} as const;
type ApprovalOutcome = keyof typeof EVENT_TYPES;

function outcomeOf(approval: Approval, now: number): ApprovalOutcome | undefined {
  const state = stateOf(approval, now);
  if (state === "pending") return undefined;
  if (state === "denied") return "denied";
  const wasInTime = Date.parse(approval.decision?.at ?? "") < Date.parse(approval.expiresAt);
  return state === "expired" && !wasInTime ? "expired" : "granted";
}

function recordOf(
  { id, server, namespace, call, decision, expiresAt }: Approval,
  outcome: ApprovalOutcome,
): StateRecord {
  const { caller } = call;
  return {
    event_type: EVENT_TYPES[outcome],
    server: `${server}.${namespace}`,
    approval_id: id,
    tool: call.tool,
    arguments_hash: call.argumentsHash,
    arguments_key_id: call.argumentsKeyId,
    correlation_id: call.correlationId,
    rule: call.rule,
    policy_id: call.policyId,
    identity_context: caller && { user_id: caller.id, issuer: caller.issuer, tenant_id: caller.tenant },
    ...(outcome === "expired"
      ? { expired_at: expiresAt }
      : { decided_by: decision?.by, decided_at: decision?.at, reason: decision?.reason?.toWellFormed() }),
  };
}

/** Gives a time to a decision that came without one. */
export function dated(approval: Approval, now: number): Approval {
  const { decision } = approval;
  if (!decision || decision.at) return approval;
  return { ...approval, decision: { ...decision, at: new Date(now).toISOString() } };
}

/** When the approval stops bearing on calls. A denial does until its expiry. */
function endOf({ used, expiresAt }: Approval): number {
  return Date.parse(used?.at ?? expiresAt);
}

interface RecorderOptions {
  cache: ApprovalCache;
  log: Pick<VerdictLog, "appendState" | "whenWritten">;
  metrics: ApprovalMetrics;
  logger: Logger;
  now: () => number;
}

/** Puts each approval's outcome in the log, and removes old approvals once it is there. */
export class ApprovalRecorder {
  readonly #options: RecorderOptions;
  /** Outcomes given to the log but not yet marked in the store. The log keeps what it cannot write yet. */
  readonly #appended = new Set<string>();

  constructor(options: RecorderOptions) {
    this.#options = options;
  }

  /** Gives the outcome to the log, unless there is none or it has been given. */
  append(approval: Approval): void {
    const { cache, log, metrics, now } = this.#options;
    const outcome = outcomeOf(approval, now());
    if (!outcome || (cache.find(approval.id) ?? approval).isRecorded || this.#appended.has(approval.id)) return;
    log.appendState(recordOf(dated(approval, now()), outcome));
    metrics.decisions.inc({ channel: CHANNEL, decision: outcome });
    this.#appended.add(approval.id);
  }

  /** One approval's failure holds up no other; the next sweep tries it again. */
  async sweep(): Promise<void> {
    const { cache, logger, now } = this.#options;
    const each = async (approvals: Approval[], act: (approval: Approval) => Promise<unknown>): Promise<void> => {
      for (const approval of approvals) {
        await act(approval).catch((error: unknown) =>
          logger.warn({ approval: approval.id, error: messageOf(error) }, "an approval is not settled yet"),
        );
      }
    };
    const unrecorded = cache.list().filter((approval) => !approval.isRecorded && outcomeOf(approval, now()));
    const ids = new Set(unrecorded.map(({ id }) => id));
    for (const id of this.#appended) if (!ids.has(id)) this.#appended.delete(id);
    await each(unrecorded, (approval) => this.#record(approval));
    await each(this.#dueForRemoval(), (approval) => cache.remove(approval));
    await each(cache.ahead(), (approval) => cache.read(approval));
  }

  /** The log comes first: a crash between the two repeats a record rather than loses it. */
  async #record(listed: Approval): Promise<void> {
    const { cache, log, now } = this.#options;
    const approval = (await cache.read(listed)) ?? listed;
    const seenAt = now();
    this.append(approval);
    if (!this.#appended.has(approval.id)) return;
    const { promise: written, resolve, reject } = Promise.withResolvers<boolean>();
    const timer = setTimeout(() => reject(new Error("the log is stalled")), LOG_WAIT_MS);
    log.whenWritten(resolve);
    if (!(await written.finally(() => clearTimeout(timer)))) throw new Error("the log cannot be written");
    await cache.update(approval, (current) =>
      current.isRecorded ? undefined : { ...dated(current, seenAt), isRecorded: true },
    );
  }

  #dueForRemoval(): Approval[] {
    const now = this.#options.now();
    const finished = this.#options.cache.list().filter((approval) => approval.isRecorded && endOf(approval) <= now);
    return [...Map.groupBy(finished, ({ serverUid }) => serverUid).values()].flatMap((approvals) =>
      approvals
        .sort((a, b) => endOf(b) - endOf(a))
        .filter((approval, index) => index >= MAX_FINISHED_PER_SERVER || now - endOf(approval) > RETENTION_MS),
    );
  }
}
