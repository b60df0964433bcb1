import type { VersionedSnapshot } from "../../lib/channel/messages.ts";
import type { Logger } from "../../lib/logger.ts";
import type { ClientMessage } from "../../lib/mcp/client-message.ts";
import type { Call, Facts, Gate, Evaluation } from "../../policy/call.ts";
import { judge } from "../../policy/judge.ts";
import type { Snapshot } from "../../policy/snapshot.ts";
import type { Passage } from "../proxy/dispatcher.ts";

/** A message that carries data, on its way to a verdict. */
export interface Case {
  passage: Passage;
  body: ClientMessage;
  call: Call;
  delivery: VersionedSnapshot;
}

export function denial(gate: Gate, rule: string, reason: string): Evaluation {
  return { verdict: { effect: "deny", gate, rule: { source: `default:${rule}` }, reasons: [reason] }, findings: [] };
}

export function judgeFailed(error: unknown, logger: Logger): Evaluation {
  logger.error({ err: error }, "a call could not be judged, and was denied");
  return denial("snapshot", "judge-failed", "the policy could not be evaluated");
}

/** A judge that throws has denied. */
export function judgeSafely(snapshot: Snapshot, call: Call, facts: Facts, logger: Logger): Evaluation {
  try {
    return judge(snapshot, call, facts);
  } catch (error) {
    return judgeFailed(error, logger);
  }
}
