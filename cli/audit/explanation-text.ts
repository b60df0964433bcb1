import { stringify } from "yaml";
import type { CallExplanation, ExplainedRecord } from "../../control/api/wire/explanation.ts";
import { joined, shown } from "../../control/explain/wording.ts";
import { type Place, shownPlace } from "../logs/entry.ts";
import { keyLine, findingLine } from "./report-text.ts";
import type { Explanation } from "./explanation.ts";

type ExplainedCall = CallExplanation<ExplainedRecord & { place?: Place }>;

/** The parts of a snapshot that can decide a call. */
const DECIDING_PARTS = ["policies", "closures", "guards", "blocks", "front"];

function recordLines({ record, place, vouched, details }: ExplainedCall["records"][number]): string[] {
  const found = place ? `  ${shownPlace(place)}${vouched ? "" : "  (not vouched for)"}` : "";
  return [`${shown(record.occurred_at)}  ${record.event_type}${found}`, ...details.map((line) => `  ${line}`)];
}

function section(title: string, lines: string[]): string[] {
  return lines.length > 0 ? ["", title, ...lines.map((line) => `  ${line}`)] : [];
}

function yamlLines(value: unknown): string[] {
  return value ? stringify(value, { lineWidth: 0 }).trimEnd().split("\n") : [];
}

export function callLines(explanation: ExplainedCall): string[] {
  const { verdict, snapshot, policies } = explanation;
  const parts = Object.entries(snapshot ?? {}).filter(
    ([name, part]) => DECIDING_PARTS.includes(name) && shown(part) !== "[]",
  );
  const isVouched = explanation.records.every(({ vouched }) => vouched);
  return [
    ...(verdict ? explanation.summary.map(({ label, text }) => `${label.padEnd(11)}${text}`) : ["No verdict"]),
    ...section("Records", explanation.records.flatMap(recordLines)),
    ...policies.flatMap(({ source, policyId, ruleSet }) =>
      section(joined(["Policy", source, policyId], " "), yamlLines(ruleSet)),
    ),
    ...section(
      `Snapshot ${shown(verdict?.record.snapshot_id)}`,
      yamlLines(parts.length > 0 && Object.fromEntries(parts)),
    ),
    ...section(
      isVouched ? "This establishes" : "If the records are genuine, this establishes",
      explanation.establishes,
    ),
    ...section("It does not establish", explanation.doesNotEstablish),
    ...section("Problems", explanation.problems),
  ];
}

export function explanationLines(explanation: Explanation): string[] {
  const problems = [...explanation.problems, ...explanation.findings.map(findingLine)];
  return [...callLines({ ...explanation, problems }), "", keyLine(explanation)];
}
