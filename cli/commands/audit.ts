import { advice, shown } from "../../crds/validate/suggest.ts";
import { API_USAGE } from "../api.ts";
import { confirmationLines, confirmationOf, readArgumentsDigest, readArgumentsKey } from "../audit/confirm.ts";
import { exportLogs } from "../audit/export.ts";
import { readKeys } from "../audit/keys.ts";
import { reportLines } from "../audit/report-text.ts";
import { explanationLines, callLines } from "../audit/explanation-text.ts";
import { explainCall } from "../audit/explanation.ts";
import { explanationFromIndex } from "../audit/search/from-api.ts";
import { INDEX_FLAGS, indexOf, search } from "../audit/search/search.ts";
import { gapLines } from "../audit/search/text.ts";
import { ChainVerifier } from "../audit/verifier.ts";
import { UsageError } from "../command.ts";
import { fullServerId, OUTPUT_FLAG, parseFlags, wantsJson } from "../flags.ts";
import { readLogs } from "../logs/read.ts";
import { printable, printJson } from "../terminal.ts";

export const usage = `Usage: hangar audit verify FILE... [--key FILE]... [--server ID]... [-o json]
       hangar audit search [FILE...] [--user ID] [--server ID] [--gateway ID] [--tool NAME] [--outcome allow|deny]
                           [--credential NAME] [--source-address IP] [--correlation-id ID]
                           [--at TIME] [--since TIME] [--until TIME] [--limit N] [--by-credential] [-o json]
       hangar audit search --actions FILE... [--user ID] [--at TIME] [--since TIME] [--until TIME] [--limit N] [-o json]
       hangar audit explain CORRELATION_ID [FILE...] [--key FILE]... [-o json]
       hangar audit confirm CORRELATION_ID FILE... --arguments FILE [--arguments-key FILE]...
                            [--key FILE]... [-o json]
       hangar audit export --format cef|leef|syslog FILE...

verify finds records that are missing, changed or forged, and says which it cannot vouch for.
search lists calls, oldest first, each with its verdict and its ending. It verifies nothing.
explain shows one call's outcome, reason and rule, and what they establish.
confirm says whether a call had the arguments that you give.
export prints each record as an event for a SIEM, and verifies nothing.

A FILE is a log of sidecars, MCPGateways or the operator, in any order; - is standard input. It may be
compressed with gzip, and have the prefixes of kubectl logs or of a container runtime. With no FILE,
search and explain ask the call index.

A TIME is 10:02, yesterday, 'yesterday 10:02', 2026-05-04, RFC 3339, or a time ago such as 24h or 7d. Without an
offset it is in your zone ($TZ). --at takes in the whole of a day or a minute, and so does --until.

  --key FILE             the control plane's public key, audit.pub; without one nothing is vouched for
  --server ID            for verify: report a missing replica only for this server
  --user ID              a caller's id or email address
  --limit N              list the newest N calls (default: 1000, at most 100000)
  --by-credential        count the calls of each caller, credential and address
  --actions              list who blocked, withdrew, revoked, rotated or restored, from the operator's log
  --arguments FILE       the arguments to confirm, as JSON; - is standard input
  --arguments-key FILE   the server's arguments.key; of several, the one that the record names is used
${API_USAGE}
  -o, --output FORMAT    text (the default) or json

Exit status: 0 if no damage is found; 1 if some is, a FILE holds no record, the explanation is incomplete or
the arguments do not match; 2 for a wrong call.`;

const FLAGS = { key: { type: "string", multiple: true }, ...OUTPUT_FLAG } as const;

function print(lines: string[]): void {
  console.log(lines.map(printable).join("\n"));
}

async function verify(args: string[]): Promise<number> {
  const { values, positionals } = parseFlags(args, { ...FLAGS, server: { type: "string", multiple: true } });
  const asJson = wantsJson(values.output);
  const verifier = new ChainVerifier(await readKeys(values.key));
  for await (const entries of readLogs(positionals)) verifier.addAll(entries);
  const report = verifier.finish(values.server?.map(fullServerId));
  if (asJson) printJson(report);
  else print(reportLines(report));
  return report.intact ? 0 : 1;
}

async function explain(args: string[]): Promise<number> {
  const { values, positionals } = parseFlags(args, { ...FLAGS, ...INDEX_FLAGS });
  const asJson = wantsJson(values.output);
  const [correlationId, ...paths] = positionals;
  if (!correlationId) throw new UsageError("name a correlation id, and then the logs to read");
  const api = indexOf(paths, values);
  if (api) {
    if (values.key) throw new UsageError("--key checks logs, and the call index verifies no chain; name the logs");
    const explained = await explanationFromIndex(api, correlationId);
    if (asJson) printJson(explained);
    else print([...callLines(explained), "", ...gapLines({ gaps: explained.gaps ?? [], gaps_truncated: false })]);
    return explained.problems.length > 0 ? 1 : 0;
  }
  const explanation = await explainCall(correlationId, readLogs(paths), await readKeys(values.key));
  if (asJson) printJson(explanation);
  else print(explanationLines(explanation));
  return explanation.problems.length > 0 ? 1 : 0;
}

async function confirm(args: string[]): Promise<number> {
  const { values, positionals } = parseFlags(args, {
    ...FLAGS,
    arguments: { type: "string" },
    "arguments-key": { type: "string", multiple: true },
  });
  const asJson = wantsJson(values.output);
  const [correlationId, ...paths] = positionals;
  const { arguments: argumentsPath, "arguments-key": keyPaths = [] } = values;
  if (!correlationId || paths.length === 0) throw new UsageError("name a correlation id, and then the logs to read");
  if (!argumentsPath)
    throw new UsageError("name the file that holds the arguments with --arguments, or - to type them");
  if ([argumentsPath, ...keyPaths, ...paths].filter((path) => path === "-").length > 1)
    throw new UsageError("standard input can be read only once");
  const keys = await Promise.all(keyPaths.map(readArgumentsKey));
  const digest = await readArgumentsDigest(argumentsPath);
  const explanation = await explainCall(correlationId, readLogs(paths), await readKeys(values.key));
  const confirmation = confirmationOf(explanation, digest, keys);
  if (asJson) printJson(confirmation);
  else print(confirmationLines(confirmation));
  return confirmation.matches && confirmation.findings.length === 0 ? 0 : 1;
}

export async function execute([action, ...args]: string[]): Promise<number> {
  if (action === "verify") return verify(args);
  if (action === "search") return search(args);
  if (action === "explain") return explain(args);
  if (action === "confirm") return confirm(args);
  if (action === "export") return exportLogs(args);
  if (action === undefined) throw new UsageError("say what to do: hangar audit search, verify or explain");
  throw new UsageError(
    `${shown(action)} is not an audit command; ${advice(action, ["verify", "search", "explain", "confirm", "export"])}`,
  );
}
