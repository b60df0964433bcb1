import { quote } from "../../policy/quote.ts";
import { counted } from "../terminal.ts";
import type { Replayed } from "./replay.ts";
import type { Group } from "./summary.ts";

function headingOf({ server, tool, prompt, host, port, method }: Group): string {
  if (host !== undefined) return `${server}: host ${quote(host)}, port ${port}`;
  if (tool !== undefined) return `${server}: tool ${quote(tool)}`;
  return `${server}: ${prompt === undefined ? (method ?? "a request") : `prompt ${quote(prompt)}`}`;
}

function* linesOf({ caller, host, calls, was, wouldBe, rule, lacks, example }: Group): Generator<string> {
  const who = caller ? quote(caller.id) + (caller.tenant ? ` of ${quote(caller.tenant)}` : "") : "anonymous";
  yield `  ${was} -> ${wouldBe}  ${host === undefined ? `${counted(calls, "call")} by ${who}` : counted(calls, "connection")}`;
  if (rule) yield `    rule     ${[rule.source, rule.field, rule.pattern].filter(Boolean).join("  ")}`;
  if (lacks) yield `    lacks    ${lacks}`;
  yield `    example  ${example.correlationId}  ${example.file}:${example.line}`;
}

export function* reportLines(report: Replayed): Generator<string> {
  let last: string | undefined;
  for (const group of report.groups) {
    const heading = headingOf(group);
    if (heading !== last) yield heading;
    last = heading;
    yield* linesOf(group);
  }
  if (report.unlisted > 0) yield `and ${counted(report.unlisted, "call")} in further groups`;
  if (last !== undefined) yield "";
  for (const server of report.serversFromLog)
    yield `These files have no server ${server}: it is taken from the log, with the policies that name it.`;
  for (const { why, calls } of report.notReplayed) yield `${counted(calls, "call")} not replayed: ${why}`;
  const { calls, changed, undetermined, unchanged } = report;
  yield `${counted(calls, "call")}: ${changed} would change, ${undetermined} undetermined, ${unchanged} unchanged`;
}
