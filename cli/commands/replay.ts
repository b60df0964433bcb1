import { serverId } from "../../policy/names.ts";
import { CommandError, STANDARD_INPUT, UsageError } from "../command.ts";
import { FILE_FLAG, manifestPaths, namespaceOf, OUTPUT_FLAG, parseFlags, wantsJson } from "../flags.ts";
import { listFiles, readFiles } from "../manifests/files.ts";
import { byPlace, type ManifestFinding, formatFinding, isError } from "../manifests/finding.ts";
import { readDefinitions, TOOLS_FLAG } from "../manifests/known-tools.ts";
import { loadManifests } from "../manifests/load.ts";
import type { ManifestSet } from "../manifests/manifest-set.ts";
import { NOT_IN_FILES } from "../replay/rejudge.ts";
import { replay } from "../replay/replay.ts";
import { reportLines } from "../replay/text.ts";
import { printable, printJson, say } from "../terminal.ts";

export const usage = `Usage: hangar replay -f PATH [OPTIONS] LOG...

Judges the calls of a verdict log by these manifests, and lists those whose outcome would change.
Where the log lacks what a rule needs, the call is undetermined. A LOG of - is standard input.

  -f, --filename PATH      a file, or a folder of .yaml, .yml and .json files; repeatable
  -n, --namespace NAME     for manifests and server names that have none (default: default)
  --tools SERVER=FILE      the server's tools, as hangar tools prints them; unused where the log shows others
  --as-enforced            count policies in Audit as enforced
  --fail-on-undetermined   also exit 1 if a call is undetermined or its server is gone, or a line is unreadable
  -o, --output FORMAT      text (the default), or json: {calls, changed, undetermined, unchanged, groups, notReplayed}

Exit status: 0 if no call would change; 1 if one would, none could be replayed, or a LOG holds no record or
must be sorted; 2 for a wrong call.`;

/** A policy whose server is taken from the log does govern it, whatever `hangar check` says. */
function remainingWarnings(set: ManifestSet, findings: ManifestFinding[], serversFromLog: string[]): ManifestFinding[] {
  const settled = set.all("MCPEgressPolicy").flatMap(({ resource: { metadata, spec }, locate }) => {
    const { kind, name } = spec.targetRef;
    const isApplied = kind === "MCPServer" && serversFromLog.includes(serverId({ metadata: { ...metadata, name } }));
    return isApplied ? locate({ path: ["spec", "targetRef", "name"], message: "" }) : [];
  });
  return findings.filter((found) => !settled.some((at) => byPlace(at, found) === 0 && at.field === found.field));
}

export async function execute(args: string[]): Promise<number> {
  const { values, positionals: logs } = parseFlags(args, {
    ...FILE_FLAG,
    ...OUTPUT_FLAG,
    ...TOOLS_FLAG,
    "as-enforced": { type: "boolean", default: false },
    "fail-on-undetermined": { type: "boolean", default: false },
  });
  const asJson = wantsJson(values.output);
  const namespace = namespaceOf(values.namespace);
  const paths = manifestPaths(values.filename, []);
  const misplaced = logs.find((log) => /\.ya?ml$/i.test(log));
  if (misplaced) throw new UsageError(`${misplaced} is not a log; put -f before each manifest, or name their folder`);
  if (paths.includes(STANDARD_INPUT) && logs.includes(STANDARD_INPUT))
    throw new UsageError("standard input can hold the manifests or a log, not both");
  if (logs.includes(STANDARD_INPUT) && values.tools?.some((flag) => flag.endsWith(`=${STANDARD_INPUT}`)))
    throw new UsageError("standard input can hold the tools or a log, not both");

  const { set, findings } = loadManifests(await readFiles(await listFiles(paths)), { namespace });
  const errors = findings.filter(isError);
  for (const error of errors) say(formatFinding(error));
  if (errors.length > 0) throw new CommandError("the manifests are not valid, so nothing was replayed");

  const report = await replay(set, logs, values["as-enforced"], await readDefinitions(set, values.tools));
  for (const warning of remainingWarnings(set, findings, report.serversFromLog)) say(formatFinding(warning));
  if (asJson) printJson(report);
  else console.log([...reportLines(report)].map(printable).join("\n"));
  const { changed, undetermined, unchanged, unreadableLines, logsOutOfOrder } = report;
  if (changed + undetermined + unchanged === 0)
    throw new CommandError("no call was replayed; give a log with verdicts of the servers in these files");
  if (undetermined > 0 && logsOutOfOrder.length > 0)
    throw new CommandError(
      `the records of ${logsOutOfOrder.join(", ")} are not oldest first, which can leave calls undetermined; ` +
        "sort them by seq, or reverse a log that was saved newest first with tac",
    );
  const isInDoubt =
    undetermined + unreadableLines > 0 || report.notReplayed.some(({ why }) => why.startsWith(NOT_IN_FILES));
  return changed > 0 || (values["fail-on-undetermined"] && isInDoubt) ? 1 : 0;
}
