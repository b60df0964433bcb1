import { isDeepStrictEqual } from "node:util";
import type { Verdict } from "../../policy/call.ts";
import { blockGate } from "../../policy/gates/block.ts";
import type { Snapshot } from "../../policy/snapshot.ts";
import { type Answer, mayDeny, PASSES, settled } from "./answer.ts";
import { type Evidence, gotPast } from "./evidence.ts";
import { LACKS } from "./reads.ts";

/** Where the log lacks the caller's groups, it still shows whether they were in one that was blocked then. */
export function blockAnswer(snapshot: Snapshot, { call, now, hasGroups, before, verdict }: Evidence): Answer {
  const { caller } = call;
  const ruling = blockGate(snapshot, call, { now }, []);
  if (ruling || hasGroups || !caller) return settled(ruling);
  const verdictOn = (rules: Snapshot, groups: string[]): Verdict | undefined =>
    blockGate(rules, { ...call, caller: { ...caller, groups } }, { now }, []);
  const isRuledOut = (group: string): boolean =>
    before !== undefined && gotPast(verdict, "block") && verdictOn(before, [group]) !== undefined;
  const named = snapshot.blocks?.flatMap(({ groups = [] }) => groups) ?? [];
  const atWorst = verdictOn(
    snapshot,
    named.filter((group) => !isRuledOut(group)),
  );
  if (!atWorst) return PASSES;
  const isStillBlocked = verdict.gate === "block" && isDeepStrictEqual(before?.blocks, snapshot.blocks);
  return isStillBlocked ? settled(atWorst) : mayDeny(atWorst.rule, LACKS.groups);
}
