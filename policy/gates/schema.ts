import type { Check, Facts } from "../call.ts";
import { inAudit } from "../cost.ts";
import { loadSchemaChecks } from "../match/load.cjs";
import { deniedBySpec } from "./own-rule.ts";

/** What cannot be checked is treated as what fails the check. */
export const schemaGate: Check = (snapshot, call, facts, findings) => {
  const mode = snapshot.guards?.schemaValidation?.arguments ?? "Ignore";
  if (mode === "Ignore" || call.tool === undefined) return undefined;
  const faultBy = ({ tool, isOverCostShare }: Facts): string | undefined =>
    tool
      ? loadSchemaChecks().argumentsFault(tool.inputSchema, call.arguments ?? {}, isOverCostShare)
      : "the tool's definition could not be learned";
  const fault = mode === "Block" ? faultBy(facts) : inAudit(facts, faultBy);
  if (fault === undefined) return undefined;
  const verdict = deniedBySpec(
    snapshot,
    "schema",
    "schemaValidation.arguments",
    `the arguments do not pass the tool's inputSchema: ${fault}`,
  );
  if (mode === "Block") return verdict;
  findings.push({ ...verdict, eventType: "SchemaViolationObserved" });
  return undefined;
};
