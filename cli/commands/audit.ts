import { advice, shown } from "../../crds/validate/suggest.ts";
import { confirmationLines, confirmationOf, readArgumentsDigest, readArgumentsKey } from "../audit/confirm.ts";
import { exportLogs } from "../audit/export.ts";
import { readKeys } from "../audit/keys.ts";
import { reportLines } from "../audit/report-text.ts";
import { explanationLines } from "../audit/explanation-text.ts";
import { explainCall } from "../audit/explanation.ts";
import { ChainVerifier } from "../audit/verifier.ts";
import { UsageError } from "../command.ts";
import { fullServerId, OUTPUT_FLAG, parseFlags, wantsJson } from "../flags.ts";
import { readLogs } from "../logs/read.ts";
import { printable, printJson } from "../terminal.ts";

export const usage = `Usage: hangar audit verify FILE... [--key FILE]... [--server ID]... [-o json]
       hangar audit explain CORRELATION_ID FILE... [--key FILE]... [-o json]
       hangar audit confirm CORRELATION_ID FILE... --arguments FILE [--arguments-key FILE]...
                            [--key FILE]... [-o json]
       hangar audit export --format cef|leef|syslog FILE...

verify finds records that are missing, changed or forged, and says which it cannot vouch for.
explain shows one call's outcome, reason and rule, and what they establish.
confirm says whether a call had the arguments that you give.
export prints each record as an event for a SIEM, and verifies nothing.

A FILE is a log of sidecars, MCPGateways or the operator, in any order; - is standard input. It may be
compressed with gzip, and have the prefixes of kubectl logs or of a container runtime.

  --key FILE            the control plane's public key, audit.pub; without one nothing is vouched for
  --server ID           report a missing replica only for this server, if you hold only some servers' logs
  --arguments FILE      the arguments to confirm, as JSON; - is standard input
  --arguments-key FILE  the server's arguments.key; of several, the one that the record names is used
  -o, --output FORMAT   text (the default) or json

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
  const { values, positionals } = parseFlags(args, FLAGS);
  const asJson = wantsJson(values.output);
  const [correlationId, ...paths] = positionals;
  if (!correlationId || paths.length === 0) throw new UsageError("name a correlation id, and then the logs to read");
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
  if (action === "explain") return explain(args);
  if (action === "confirm") return confirm(args);
  if (action === "export") return exportLogs(args);
  if (action === undefined) throw new UsageError("say what to do: hangar audit verify, or hangar audit explain");
  throw new UsageError(
    `${shown(action)} is not an audit command; ${advice(action, ["verify", "explain", "confirm", "export"])}`,
  );
}
