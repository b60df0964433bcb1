import type { Action } from "../../lib/record/records.ts";
import type { Effect } from "../../policy/call.ts";
import { serverSource } from "../../policy/names.ts";
import type { Origin } from "../../policy/snapshot.ts";
import type { LoggedCall } from "../logs/calls.ts";
import { type Prediction, mayDeny } from "./prediction.ts";
import { BUDGET } from "./unlogged-inputs.ts";
import { effectOf } from "./evidence.ts";
import type { ReplayResult } from "./rejudge.ts";

/** @limit Groups of changed calls, and of undetermined ones, that `hangar replay` lists. All calls are counted. */
const MAX_GROUPS = 10_000;
const ACTIONS: Record<Effect, Action> = { allow: "allow", hold: "require_approval", deny: "deny" };

/** Calls of one tool by one caller that fare alike. */
export interface Group {
  server: string;
  method?: string;
  tool?: string;
  prompt?: string;
  host?: string;
  port?: number;
  caller: { id: string; issuer: string; tenant: string | null } | null;
  was: Action;
  wouldBe: Action | "undetermined";
  rule?: Origin;
  lacks?: string;
  calls: number;
  example: { correlationId: string; file: string; line: number };
}

export interface ReplayReport {
  calls: number;
  unchanged: number;
  changed: number;
  undetermined: number;
  notReplayed: { why: string; calls: number }[];
  groups: Group[];
  /** Calls that are counted, but in no group, as there were too many groups. */
  unlisted: number;
}

/** Calls whose outcome holds only while the other calls draw on a rate limit as they did. */
class Dependents {
  calls = 0;
  readonly groups = new Map<string, Group>();
  isDisturbed = false;
}

function addTo(
  groups: Map<string, Group>,
  { verdict, place }: LoggedCall,
  prediction: Prediction,
  calls: number,
): void {
  const { server, method, tool, prompt, host, port, identity_context: who } = verdict;
  const { effects, rule, lacks } = prediction;
  const kind = {
    server,
    method,
    tool,
    prompt,
    host,
    port,
    caller: who ? { id: who.user_id, issuer: who.issuer, tenant: who.tenant_id } : null,
    was: ACTIONS[effectOf(verdict)],
    wouldBe: effects.length === 1 && effects[0] ? ACTIONS[effects[0]] : ("undetermined" as const),
    rule,
    lacks,
  };
  const key = JSON.stringify(kind);
  const group = groups.get(key);
  if (group) group.calls += calls;
  else if (groups.size < MAX_GROUPS)
    groups.set(key, { ...kind, calls, example: { correlationId: verdict.correlation_id, ...place } });
}

export class ReplaySummary {
  readonly #counts = { calls: 0, unchanged: 0, changed: 0, undetermined: 0 };
  readonly #groups = { changed: new Map<string, Group>(), undetermined: new Map<string, Group>() };
  readonly #skipped = new Map<string, number>();
  readonly #dependents = new Map<string, Dependents>();

  add(logged: LoggedCall, result: ReplayResult, calls: number): void {
    this.#counts.calls += calls;
    if ("skipped" in result) {
      const why = this.#skipped.size < MAX_GROUPS ? result.skipped : "of other causes";
      this.#skipped.set(why, (this.#skipped.get(why) ?? 0) + calls);
      return;
    }
    const { verdict } = logged;
    const { prediction, isRateLimited } = result;
    const was = effectOf(verdict);
    // A held call that was never approved did not go out, so a denial leaves its outcome as it is.
    const isSame = (effect: Effect): boolean => effect === was || (effect === "deny" && verdict.outcome === "deny");
    const change = prediction.effects.every(isSame)
      ? "unchanged"
      : prediction.effects.length > 1
        ? "undetermined"
        : "changed";
    this.#counts[change] += calls;
    if (change !== "unchanged") addTo(this.#groups[change], logged, prediction, calls);
    if (isRateLimited) this.#followBudget(logged, prediction, change === "unchanged", calls);
  }

  #followBudget(logged: LoggedCall, { effects, rule }: Prediction, isUnchanged: boolean, calls: number): void {
    const { server, gate } = logged.verdict;
    const wasCharged = effectOf(logged.verdict) !== "deny";
    const of = (side: "admitted" | "limited"): Dependents => {
      const dependents = this.#dependents.get(`${side} ${server}`) ?? new Dependents();
      this.#dependents.set(`${side} ${server}`, dependents);
      return dependents;
    };
    if (effects.some((effect) => (effect !== "deny") !== wasCharged))
      of(wasCharged ? "limited" : "admitted").isDisturbed = true;
    else if (isUnchanged && (wasCharged || (gate === "rate_limit" && rule?.field?.startsWith("rateLimits")))) {
      const dependents = of(wasCharged ? "admitted" : "limited");
      dependents.calls += calls;
      addTo(dependents.groups, logged, mayDeny({ source: serverSource(server), field: "rateLimits" }, BUDGET), calls);
    }
  }

  report(): ReplayReport {
    const disturbed = [...this.#dependents.values()].filter(({ isDisturbed }) => isDisturbed);
    const moved = disturbed.reduce((sum, { calls }) => sum + calls, 0);
    const { calls, changed } = this.#counts;
    const undetermined = this.#counts.undetermined + moved;
    const order = ({ wouldBe, server, tool, prompt, host, method, caller }: Group): string =>
      [Number(wouldBe === "undetermined"), server, tool ?? prompt ?? host ?? method, caller?.id].join("\n");
    const groups = [...Object.values(this.#groups), ...disturbed.map((each) => each.groups)]
      .flatMap((each) => [...each.values()])
      .sort((a, b) => (order(a) < order(b) ? -1 : Number(order(a) > order(b))));
    return {
      calls,
      unchanged: this.#counts.unchanged - moved,
      changed,
      undetermined,
      notReplayed: [...this.#skipped].map(([why, count]) => ({ why, calls: count })),
      groups,
      unlisted: changed + undetermined - groups.reduce((sum, group) => sum + group.calls, 0),
    };
  }
}
