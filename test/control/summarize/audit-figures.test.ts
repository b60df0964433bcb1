import assert from "node:assert/strict";
import { test } from "node:test";
import { AuditFigures, SHOW_EVERY_MS } from "../../../control/summarize/audit-figures.ts";

const policy: any = {};
const inForce = (policyId: string): any => ({ uid: "u", policyId, ruleSet: { mode: "Audit" } });
const A = inForce("a");
const at = (ms: number) => new Date(ms);
const verdictCount = (subject: string, count = 1, policyId = "a") => ({
  eventType: "EgressPolicyViolationObserved",
  subject,
  rule: { source: "s", field: "defaultAction" },
  reason: "",
  policyId,
  count,
});

test("figures move once an interval at most, and not at rest", () => {
  const figures = new AuditFigures();
  figures.add(policy, A, verdictCount("x"), at(0));
  const { audit } = figures.show(policy, A, at(0));
  figures.add(policy, A, verdictCount("x"), at(1));
  assert.deepEqual(figures.show(policy, A, at(1)), { audit, recheckMs: SHOW_EVERY_MS - 1 });
  const later = figures.show(policy, A, at(SHOW_EVERY_MS));
  assert.deepEqual([later.audit!.wouldRefuse, later.recheckMs], [2, undefined]);
  assert.deepEqual(figures.show(policy, A, at(100 * SHOW_EVERY_MS)), later);
  const restarted: any = { status: { policyId: "a", audit: later.audit } };
  assert.deepEqual(new AuditFigures().show(restarted, A, at(200 * SHOW_EVERY_MS)), later);
  assert.equal(new AuditFigures().show(restarted, inForce("b"), at(0)).audit!.wouldRefuse, 0);
});

test("invented names are all counted, stay short and plain, and push out no common one", () => {
  const figures = new AuditFigures();
  figures.add(policy, A, verdictCount("common", 5), at(0));
  for (let index = 0; index < 1000; index++)
    figures.add(policy, A, verdictCount(`${index}\n${"x".repeat(500)}`), at(0));
  figures.add(policy, A, verdictCount("of an earlier rule set", 99, "z"), at(0));
  figures.add(policy, A, { ...verdictCount("a result", 99), eventType: "ToolResultFiltered" }, at(0));
  const { wouldRefuse, commonest = [] } = figures.show(policy, A, at(0)).audit!;
  assert.deepEqual([wouldRefuse, commonest.length, commonest[0].tool], [1005, 10, "common"]);
  for (const { tool } of commonest) assert.match(tool, /^.{1,256}$/);
});
