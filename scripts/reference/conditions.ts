import { type ConditionDescription, CONDITIONS, EVENTS } from "../../control/summarize/reasons.ts";
import { CONDITION_OF, READINGS } from "../../operator/probes/readings.ts";
import { code, escaped, type Page, table } from "./markdown.ts";

const STATUSES = ["True", "False", "Unknown"] as const;

function conditionSection([type, condition]: [string, ConditionDescription]): string[] {
  const rows = STATUSES.flatMap((status) =>
    Object.entries(condition[status] ?? {}).map(([reason, meaning]) => [code(reason), status, escaped(meaning)]),
  );
  return [`## ${type}`, escaped(condition.about), table(["Reason", "Status", "Meaning"], rows)];
}

export function conditionsPage(): Page {
  const readings = Object.entries(READINGS).map(([reason, [grade, message]]) => [
    code(reason),
    grade,
    escaped(message),
  ]);
  const events = Object.entries(EVENTS).map(([reason, [on, when]]) => [code(reason), on, escaped(when)]);
  const [backstop, bypass] = [code(CONDITION_OF.backstop), code(CONDITION_OF.bypass)];
  const blocks = [
    ...Object.entries(CONDITIONS).flatMap(conditionSection),
    `## ${CONDITION_OF.backstop} and ${CONDITION_OF.bypass}`,
    `These say what probes have seen. Where containment held, ${backstop} is True and ${bypass} is False.`,
    table(["Reason", "Containment", "Message"], readings),
    "## Events",
    table(["Reason", "On", "When"], events),
  ];
  const source = "control/summarize/reasons.ts and operator/probes/readings.ts";
  return { name: "conditions", title: "Conditions and Events", source, blocks };
}
