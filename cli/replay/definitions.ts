import type { Check, Gate, Tool, ToolFacts } from "../../policy/call.ts";
import { driftGate } from "../../policy/gates/drift.ts";
import { conditionMatches, rulesFor } from "../../policy/gates/l7-conditions.ts";
import { pinOf } from "../../policy/gates/pin.ts";
import { exposureGate } from "../../policy/gates/projection.ts";
import { schemaGate } from "../../policy/gates/schema.ts";
import { digestLike } from "../../policy/match/digest.ts";
import type { LoggedCall } from "../logs/calls.ts";
import { type Evidence, gotPast } from "./evidence.ts";
import { pastResultOf } from "./policies.ts";
import { lackOf } from "./reads.ts";

/** The digest that the tool had then: the one that a mismatch names, or else the pin that it matched. */
function digestThen({ observedDigest, isWhole }: LoggedCall, { before, call, verdict }: Evidence): string | undefined {
  if (observedDigest !== undefined) return observedDigest ?? undefined;
  const wouldShowMismatch = isWhole || before?.guards?.toolProjection?.digestEnforcement === "Block";
  return before && wouldShowMismatch && gotPast(verdict, "pin") ? pinOf(before, call)?.digest : undefined;
}

/** Whether the rules of the time, given these definitions, say what the log shows that they said. */
function agreesWithLog(evidence: Evidence, facts: ToolFacts): boolean {
  const { before, call, verdict, now, concealed, pastEvaluations } = evidence;
  const gateAgrees = (gate: Gate, check: Check): boolean => {
    if (!before || (verdict.gate !== gate && !gotPast(verdict, gate))) return true;
    return (check(before, call, { now, ...facts }, []) === undefined) === gotPast(verdict, gate);
  };
  const conditionsAgree = pastEvaluations
    .flatMap(({ ruleSet }) => rulesFor(ruleSet, call.tool ?? ""))
    .every((rule) => {
      const wasTrue = pastResultOf(rule, evidence);
      if (wasTrue === undefined || lackOf(rule.when, { ...evidence, definitions: facts })) return true;
      return conditionMatches([rule], call, { now, ...facts }, false).matches.length > 0 === wasTrue;
    });
  return (
    conditionsAgree &&
    gateAgrees("drift", driftGate) &&
    gateAgrees("projection", exposureGate) &&
    (concealed?.length !== 0 || gateAgrees("schema", schemaGate))
  );
}

/** Adds the definitions of `--tools`, unless the log shows that the server had others when the call was made. */
export function withDefinitions(evidence: Evidence, logged: LoggedCall, listing: ReadonlyMap<string, Tool>): Evidence {
  if (evidence.call.tool === undefined) return evidence;
  const tool = listing.get(evidence.call.tool);
  const digest = digestThen(logged, evidence);
  const isSame = tool && (!digest || digestLike(digest, tool) === digest) && agreesWithLog(evidence, { tool, listing });
  return { ...evidence, digest, ...(isSame ? { definitions: { tool, listing } } : { hadOtherDefinition: true }) };
}
