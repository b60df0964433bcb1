import { quote } from "../../policy/quote.ts";
import type { Origin } from "../../policy/snapshot.ts";
import { type ManifestFinding, placeOf } from "../manifests/finding.ts";
import { counted } from "../terminal.ts";
import type { Rules } from "./coverage.ts";
import type { TestResult } from "./run.ts";

function named({ source, field, pattern }: Partial<Origin>): string {
  return [source, field, pattern && quote(pattern)].filter(Boolean).join(" ");
}

function* failureLines(
  { test, verdict, policyVerdicts, lacks, gateway, decidedAt }: TestResult,
  rules: Rules,
): Generator<string> {
  yield `${placeOf(test)}: FAIL: ${test.name}`;
  const expected = `  expected ${test.expect}${test.rule ? ` by ${named(test.rule)}` : ""}`;
  if (!verdict) {
    yield `${expected}, but the verdict turns on ${lacks}`;
    return;
  }
  const placed = rules.find(verdict.rule);
  yield `${expected}, got ${verdict.effect}`;
  if (gateway) yield `  decided at: ${decidedAt}${decidedAt === gateway ? "" : `, through ${gateway}`}`;
  yield `  rule: ${named(verdict.rule)}${placed ? ` (${placeOf(placed)})` : ""}`;
  yield `  reason: ${verdict.reasons.join("; ")}`;
  // Only a policy in Audit can object to a call that is allowed.
  for (const { effect, rule } of verdict.effect === "allow" ? policyVerdicts : []) {
    if (effect !== "allow") yield `  in Audit, ${named(rule)} would ${effect} it; see --as-enforced`;
  }
}

export function* reportLines(results: readonly TestResult[], rules: Rules): Generator<string> {
  const failures = results.filter(({ status }) => status !== "passed");
  const unreached = rules.unreached(results);
  for (const failure of failures) yield* failureLines(failure, rules);
  for (const rule of unreached) yield `${placeOf(rule)}: not reached: ${named(rule)}`;
  const passed = `${counted(results.length - failures.length, "test")} passed`;
  yield `${passed}, ${failures.length} failed; ${rules.size - unreached.length} of ${counted(rules.size, "rule")} reached`;
}

export function reportJson(results: readonly TestResult[], rules: Rules, findings: ManifestFinding[]): object {
  return {
    passed: results.every(({ status }) => status === "passed"),
    findings,
    tests: results.map(({ test: { name, file, line, server, expect, rule }, status, verdict, gateway, decidedAt }) => ({
      name,
      file,
      line,
      server,
      status,
      expected: { effect: expect, rule },
      verdict,
      gateway,
      decidedAt,
    })),
    unreached: rules.unreached(results),
  };
}
