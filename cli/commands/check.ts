import { FILE_FLAG, manifestPaths, namespaceOf, OUTPUT_FLAG, parseFlags, wantsJson } from "../flags.ts";
import { imageWarnings } from "../manifests/cross-checks.ts";
import { enforcementFindings } from "../manifests/enforcement-checks.ts";
import { listFiles, readFiles } from "../manifests/files.ts";
import { byPlace, formatFinding, isError } from "../manifests/finding.ts";
import { readDefinitions, TOOLS_FLAG } from "../manifests/known-tools.ts";
import { loadManifests } from "../manifests/load.ts";
import { ruleWarnings } from "../manifests/rule-checks.ts";
import { counted, printable, printJson } from "../terminal.ts";
import { missingKeyWarnings } from "../manifests/key-checks.ts";

export const usage = `Usage: hangar check -f PATH... [-n NAMESPACE] [--strict] [--tools SERVER=FILE]... [-o json]

Validates manifests as the API server would, and compiles their policies.
Warns of servers that nothing enforces, shadowed rules, missing targets, and globs that match no known tool.

  -f, --filename PATH   a file, a folder of .yaml, .yml and .json files, or - for standard input
  -n, --namespace NAME  for manifests and server names that have none (default: default)
  --tools SERVER=FILE   the server's tools, as the JSON result of tools/list
  --strict              fail on warnings too
  -o, --output FORMAT   text (the default) or json

JSON output is {valid, resources, passedOver, findings: [{severity, file, line, field, message}]}.

Exit status: 0 if valid; 1 if not, or with --strict if there is a warning; 2 for a wrong call.`;

export async function execute(args: string[]): Promise<number> {
  const { values, positionals } = parseFlags(args, {
    ...FILE_FLAG,
    ...OUTPUT_FLAG,
    ...TOOLS_FLAG,
    strict: { type: "boolean" },
  });
  const asJson = wantsJson(values.output);
  const namespace = namespaceOf(values.namespace);
  const paths = manifestPaths(values.filename, positionals);
  const { set, findings, passedOver } = loadManifests(await readFiles(await listFiles(paths)), { namespace });
  if (set.entries.size + passedOver === 0 && !findings.some(isError)) {
    findings.push({ severity: "error", file: paths.join(", "), message: "no manifests found" });
  }

  if (!findings.some(isError)) {
    for (const warning of ruleWarnings(set, await readDefinitions(set, values.tools))) findings.push(warning);
    for (const finding of enforcementFindings(set)) findings.push(finding);
    for (const warning of imageWarnings(set)) findings.push(warning);
    for (const warning of missingKeyWarnings(set)) findings.push(warning);
    findings.sort(byPlace);
  }
  const errors = findings.filter(isError).length;
  const failsOnWarnings = values.strict === true && findings.some(({ severity }) => severity === "warning");
  const isValid = errors === 0 && !failsOnWarnings;
  if (asJson) {
    const report = { valid: isValid, resources: [...set.entries.keys()], passedOver, findings };
    printJson(report);
  } else {
    for (const finding of findings) console.log(printable(formatFinding(finding)));
    const summary = [errors > 0 ? counted(errors, "error") : `${counted(set.entries.size, "resource")} valid`];
    for (const kind of ["warning", "notice"]) {
      const { length } = findings.filter(({ severity }) => severity === kind);
      if (length > 0) summary.push(counted(length, kind));
    }
    if (passedOver > 0) summary.push(`${passedOver} of other kinds passed over`);
    console.log(summary.join(", ") + (failsOnWarnings ? "; --strict fails on warnings" : ""));
  }
  return isValid ? 0 : 1;
}
