import type { Condition } from "../../crds/common.ts";
import type { ConditionType, Reason } from "./reasons.ts";

const MAX_MESSAGE_LENGTH = 2048;

/** A condition before it is dated. */
export type UndatedCondition = Pick<Condition, "type" | "status" | "reason" | "message">;

export interface Cause {
  reason: Reason;
  message: string;
}

/** Why a resource is not Ready, and whether that may pass by itself or needs an edit. */
export interface Problem extends Cause {
  outlook: "Reconciling" | "Stalled";
}

export function condition(type: ConditionType, holds: boolean, { reason, message }: Cause): UndatedCondition {
  return { type, status: holds ? "True" : "False", reason, message };
}

/** Ready, and Reconciling or Stalled, as kstatus reads them. The first problem that needs an edit, or the first, wins. */
export function readiness(problems: readonly Problem[], whenReady: Cause): UndatedCondition[] {
  const worst = problems.find(({ outlook }) => outlook === "Stalled") ?? problems[0];
  if (!worst) return [condition("Ready", true, whenReady)];
  return [condition("Ready", false, worst), condition(worst.outlook, true, worst)];
}

/** A condition's time moves only when its status flips. */
export function dated(
  conditions: readonly UndatedCondition[],
  resource: { metadata: { generation: number }; status?: { conditions?: Condition[] } },
  now: Date,
): Condition[] {
  return conditions.map((found) => {
    const earlier = resource.status?.conditions?.find(
      ({ type, status }) => type === found.type && status === found.status,
    );
    return {
      ...found,
      message: found.message.slice(0, MAX_MESSAGE_LENGTH).toWellFormed(),
      observedGeneration: resource.metadata.generation,
      lastTransitionTime: earlier?.lastTransitionTime ?? now.toISOString().replace(/\.\d+Z$/, "Z"),
    };
  });
}
