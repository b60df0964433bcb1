import { shownPlace } from "../logs/entry.ts";
import { counted } from "../terminal.ts";
import { type ChainReport, type AuditFinding, type AuditReport, shownRange } from "./report.ts";

const NO_KEY =
  "No trusted key was given (--key), so nothing is vouched for: whoever can edit these logs could have rewritten them.";
const SOME_PODS = "If you hold only some servers' logs, name those servers with --server.";

export function findingLine({ place, kind, chain, message }: AuditFinding): string {
  return `${place ? `${shownPlace(place)}: ` : ""}${kind}: ${message}${chain === undefined ? "" : ` (chain ${chain})`}`;
}

function listed(findings: AuditFinding[], count: number): string[] {
  return [...findings.map(findingLine), ...(count > findings.length ? [`and ${count - findings.length} more`] : [])];
}

function chainLines({ chain, servers, first, last, closed, rotatedStart, vouched, notVouched }: ChainReport): string[] {
  return [
    `Chain ${chain}${servers.length > 0 ? ` (${servers.join(", ")})` : ""}`,
    `  ${shownRange(first, last)}, ${vouched} vouched for, ${closed ? "closed" : "not closed"}`,
    ...(rotatedStart ? [`  rotated start: the logs begin after ${shownRange(1, first - 1)}`] : []),
    ...notVouched.map(({ from, to, place }) => `  not vouched for: ${shownRange(from, to)}, from ${shownPlace(place)}`),
  ];
}

export function keyLine({ trustedKeys }: Pick<AuditReport, "trustedKeys">): string {
  return trustedKeys.length > 0 ? `Trusted key: ${trustedKeys.join(", ")}` : NO_KEY;
}

export function reportLines(report: AuditReport): string[] {
  const { records, vouched, chains, duplicates, findings, findingCount, unreadableCount, chainsLeftOut } = report;
  const summary = [`${counted(records, "record")} in ${counted(chains.length, "chain")}`, `${vouched} vouched for`];
  if (records > vouched) summary.push(`${records - vouched} not`);
  if (duplicates > 0) summary.push(counted(duplicates, "duplicate"));
  if (unreadableCount > 0) summary.push(counted(unreadableCount, "unreadable line"));
  if (chainsLeftOut > 0) summary.push(`${counted(chainsLeftOut, "chain")} of other servers left out`);
  return [
    ...chains.flatMap(chainLines),
    "",
    ...listed(report.unreadable, unreadableCount),
    ...listed(findings, findingCount),
    ...(findings.some(({ kind }) => kind === "missing-replica") ? [SOME_PODS] : []),
    keyLine(report),
    `${report.intact ? "No damage found" : counted(findingCount, "finding")}: ${summary.join(", ")}`,
  ];
}
