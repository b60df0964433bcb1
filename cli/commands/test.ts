import { FILE_FLAG, manifestPaths, namespaceOf, OUTPUT_FLAG, parseFlags, wantsJson } from "../flags.ts";
import { listFiles, readFiles, type Texts } from "../manifests/files.ts";
import { type ManifestFinding, formatFinding, isError } from "../manifests/finding.ts";
import { readDefinitions, TOOLS_FLAG } from "../manifests/known-tools.ts";
import { loadManifests } from "../manifests/load.ts";
import { Rules } from "../table-tests/coverage.ts";
import { NEAR_TEST_FILE_NAME, TEST_FILE_NAME } from "../manifests/test-kind.ts";
import { readTests } from "../table-tests/read.ts";
import { reportJson, reportLines } from "../table-tests/report.ts";
import { runTest } from "../table-tests/run.ts";
import { counted, printable, printJson, say } from "../terminal.ts";

export const usage = `Usage: hangar test -f PATH... [--tools SERVER=FILE]... [--as-enforced] [-o json]

Judges the calls of each PolicyTest by the manifests, and lists the rules that no test reached. No server is started.

  -f, --filename PATH   a file, a folder of manifests and .yaml.test files, or - for standard input
  -n, --namespace NAME  for manifests and server names that have none (default: default)
  --tools SERVER=FILE   the server's tools, as the JSON result of tools/list
  --as-enforced         judge as if every policy in Audit were in Enforce
  -o, --output FORMAT   text (the default), or json: {passed, findings, tests, unreached}

In JSON, a test is {name, file, line, server, status, expected, verdict, gateway, decidedAt}, and its status is
passed, failed or undetermined. An unreached rule is {source, field, pattern, file, line}.

Exit status: 0 if every test passes; 1 if one fails, a file is not valid or there is no test; 2 for a wrong call.`;

const FLAGS = { ...FILE_FLAG, ...OUTPUT_FLAG, ...TOOLS_FLAG, "as-enforced": { type: "boolean" } } as const;

/** Reports a table that its name hides, since the other tests would pass without it. */
async function readAll(paths: string[]): Promise<Texts> {
  const listing = await listFiles(paths, NEAR_TEST_FILE_NAME);
  const isHidden = (file: string): boolean =>
    NEAR_TEST_FILE_NAME.test(file) && !TEST_FILE_NAME.test(file) && !paths.includes(file);
  const message = "is not read; end a table's name in .yaml.test";
  // A file such as `a.test` may be another tool's.
  const severityOf = (file: string): ManifestFinding["severity"] =>
    /\.(ya?ml|json)\.[^/]*$/i.test(file) ? "error" : "warning";
  const hidden = listing.files
    .filter(isHidden)
    .map((file): ManifestFinding => ({ severity: severityOf(file), file, message }));
  const files = listing.files.filter((file) => !isHidden(file));
  return readFiles({ ...listing, files, findings: [...listing.findings, ...hidden] });
}

function refuse(findings: ManifestFinding[], asJson: boolean): number {
  if (asJson) printJson({ passed: false, findings, tests: [], unreached: [] });
  else {
    for (const finding of findings) console.log(printable(formatFinding(finding)));
    console.log(`${counted(findings.filter(isError).length, "error")}, so no test was run`);
  }
  return 1;
}

export async function execute(args: string[]): Promise<number> {
  const { values, positionals } = parseFlags(args, FLAGS);
  const asJson = wantsJson(values.output);
  const namespace = namespaceOf(values.namespace);
  const paths = manifestPaths(values.filename, positionals);
  const { texts, ...unread } = await readAll(paths);
  const manifests = new Map([...texts].filter(([file]) => !TEST_FILE_NAME.test(file)));
  const { set, findings: manifestFindings } = loadManifests({ texts: manifests, ...unread }, { namespace });
  if (manifestFindings.some(isError)) return refuse(manifestFindings, asJson);

  const { tests, findings: testFindings } = readTests(set, texts, values["as-enforced"]);
  const findings = [...testFindings, ...manifestFindings];
  if (tests.length === 0 && !findings.some(isError)) {
    const message = "no tests found; write a PolicyTest in a file whose name ends in .yaml.test";
    findings.push({ severity: "error", file: paths.join(", "), message });
  }
  if (findings.some(isError)) return refuse(findings, asJson);
  if (!asJson) for (const warning of findings) say(formatFinding(warning));

  const definitions = await readDefinitions(set, values.tools);
  const now = Date.now();
  const results = tests.map((test) => runTest(test, definitions.get(test.server), now));
  const rules = new Rules(set);
  if (asJson) printJson(reportJson(results, rules, findings));
  else for (const line of reportLines(results, rules)) console.log(printable(line));
  return results.every(({ status }) => status === "passed") ? 0 : 1;
}
