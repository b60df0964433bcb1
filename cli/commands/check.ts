import { FILE_FLAG, manifestPaths, OUTPUT_FLAG, parseFlags, wantsJson } from "../flags.ts";
import { enforcementFindings } from "../manifests/enforcement-checks.ts";
import { listFiles, readFiles } from "../manifests/files.ts";
import { byPlace, formatFinding, isError } from "../manifests/finding.ts";
import { readDefinitions, TOOLS_FLAG } from "../manifests/known-tools.ts";
import { loadManifests } from "../manifests/load.ts";
import { ruleWarnings } from "../manifests/rule-checks.ts";
import { counted, printable, printJson } from "../terminal.ts";

export const usage = `Usage: hangar check -f PATH... [--tools SERVER=FILE]... [-o json]

Validates manifests as the API server would, and compiles their policies.
Warns of servers that nothing enforces, shadowed rules, missing targets, and globs that match no known tool.

  -f, --filename PATH   a file, a folder of .yaml, .yml and .json files, or - for standard input
  --tools SERVER=FILE   the server's tools, as the JSON result of tools/list
  -o, --output FORMAT   text (the default) or json

Exit status: 0 if valid, even with warnings; 1 if not; 2 for a wrong call.`;

export async function execute(args: string[]): Promise<number> {
  const { values, positionals } = parseFlags(args, { ...FILE_FLAG, ...OUTPUT_FLAG, ...TOOLS_FLAG });
  const asJson = wantsJson(values.output);
  const paths = manifestPaths(values.filename, positionals);
  const { set, findings, passedOver } = loadManifests(await readFiles(await listFiles(paths)));
  if (set.entries.size + passedOver === 0 && !findings.some(isError)) {
    findings.push({ severity: "error", file: paths.join(", "), message: "no manifests found" });
  }

  if (!findings.some(isError)) {
    for (const warning of ruleWarnings(set, await readDefinitions(set, values.tools))) findings.push(warning);
    for (const finding of enforcementFindings(set)) findings.push(finding);
    findings.sort(byPlace);
  }
  const errors = findings.filter(isError).length;
  if (asJson) {
    const report = { valid: errors === 0, resources: [...set.entries.keys()], passedOver, findings };
    printJson(report);
  } else {
    for (const finding of findings) console.log(printable(formatFinding(finding)));
    const summary = [errors > 0 ? counted(errors, "error") : `${counted(set.entries.size, "resource")} valid`];
    for (const kind of ["warning", "notice"]) {
      const { length } = findings.filter(({ severity }) => severity === kind);
      if (length > 0) summary.push(counted(length, kind));
    }
    if (passedOver > 0) summary.push(`${passedOver} of other kinds passed over`);
    console.log(summary.join(", "));
  }
  return errors > 0 ? 1 : 0;
}
