import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { readKeys } from "../../../cli/audit/keys.ts";
import { explainCall } from "../../../cli/audit/explanation.ts";
import { ChainVerifier } from "../../../cli/audit/verifier.ts";
import { readLogs } from "../../../cli/logs/read.ts";
import { canonicalJson, sha256 } from "../../../policy/hash.ts";
import { folderOf } from "../cli/hangar.ts";
import { linesOf, PODS, recordFleet } from "./fleet.ts";

export const folder = folderOf({});
await recordFleet(folder);
export const keys = await readKeys([join(folder, "audit.pub")]);
export const LOGS = Object.fromEntries([...PODS, "operator"].map((pod) => [pod, linesOf(join(folder, `${pod}.log`))]));

export const recordsOf = (pod: string): any[] => LOGS[pod].map((line) => JSON.parse(line));
export const textOf = (lines: string[]) => lines.map((line) => `${line}\n`).join("");
export const logOf = (records: unknown[]) => textOf(records.map(canonicalJson));
export const allBut = (...pods: string[]) =>
  Object.keys(LOGS).flatMap((pod) => (pods.includes(pod) ? [] : textOf(LOGS[pod])));

const copies = folderOf({});
/** The files are named 0, 1 and so on. */
function read(contents: (string | Buffer)[]) {
  const paths = contents.map((_, index) => join(copies, String(index)));
  paths.forEach((path, index) => writeFileSync(path, contents[index]));
  return readLogs(paths);
}

export async function verify(contents: (string | Buffer)[], trusted = keys, servers: string[] = []) {
  const verifier = new ChainVerifier(trusted);
  for await (const entries of read(contents)) verifier.addAll(entries);
  return verifier.finish(servers);
}

export const explain = (id: string, contents: string[], trusted = keys) => explainCall(id, read(contents), trusted);

/** What a forger with no key can do: number the records again, and make every link hold. */
export function rechained(records: any[]): any[] {
  let prev: string | null = null;
  return records.map((record, index) => {
    const linked = { ...record, seq: index + 1, prev };
    prev = sha256(canonicalJson(linked));
    return linked;
  });
}
