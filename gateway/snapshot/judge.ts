import type { Logger } from "../../lib/logger.ts";
import type { Call, Evaluation, Facts } from "../../policy/call.ts";
import { deniedByDefault } from "../../policy/gates/own-rule.ts";
import { judge } from "../../policy/judge.ts";
import type { Snapshot } from "../../policy/snapshot.ts";

export function judgeFailed(error: unknown, logger: Logger): Evaluation {
  logger.error({ err: error }, "a call could not be judged, and was denied");
  return { verdict: deniedByDefault("snapshot", "judge-failed", "the policy could not be evaluated"), findings: [] };
}

/** A judge that throws has denied. */
export function judgeSafely(snapshot: Snapshot, call: Call, facts: Facts, logger: Logger): Evaluation {
  try {
    return judge(snapshot, call, facts);
  } catch (error) {
    return judgeFailed(error, logger);
  }
}
