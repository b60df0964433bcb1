import { isDeepStrictEqual } from "node:util";
import type { Verdict } from "../../policy/call.ts";
import { blockGate } from "../../policy/gates/block.ts";
import type { Snapshot } from "../../policy/snapshot.ts";
import { type Prediction, mayDeny, ALLOWED, certain } from "./prediction.ts";
import { type Evidence, gotPast } from "./evidence.ts";
import { LACKS } from "./reads.ts";

/** Where the log lacks the caller's groups, it still shows whether they were in one that was blocked then. */
export function predictBlock(snapshot: Snapshot, { call, now, hasGroups, before, verdict }: Evidence): Prediction {
  const { caller } = call;
  const predicted = blockGate(snapshot, call, { now }, []);
  if (predicted || hasGroups || !caller) return certain(predicted);
  const verdictOn = (rules: Snapshot, groups: string[]): Verdict | undefined =>
    blockGate(rules, { ...call, caller: { ...caller, groups } }, { now }, []);
  const isRuledOut = (group: string): boolean =>
    before !== undefined && gotPast(verdict, "block") && verdictOn(before, [group]) !== undefined;
  const named = snapshot.blocks?.flatMap(({ groups = [] }) => groups) ?? [];
  const atWorst = verdictOn(
    snapshot,
    named.filter((group) => !isRuledOut(group)),
  );
  if (!atWorst) return ALLOWED;
  const isStillBlocked = verdict.gate === "block" && isDeepStrictEqual(before?.blocks, snapshot.blocks);
  return isStillBlocked ? certain(atWorst) : mayDeny(atWorst.rule, LACKS.groups);
}
