import { readFileSync } from "node:fs";
import { loadavg } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Cluster } from "../support/cluster/cluster.ts";

/** Nothing else reads these, and a list of them gives the revision of the whole store. */
const UNUSED = { apiVersion: "v1", kind: "LimitRange", plural: "limitranges" };
const QUIET_MS = 3000;
/** The operator and the API server each renew a Lease. */
const RENEWALS = 2;
const TICKS_PER_SECOND = 100;
/** Leases, what the API server asks itself, and the benchmark's own edits and polls. */
const NOT_COUNTED =
  /^WATCH | (leases|limitranges|endpoints|endpointslices|servicecidrs|ipaddresses|resourcequotas|)$|^(PATCH|APPLY|POST|DELETE) mcp\w+$/;

function cpuSeconds(pid: number): number {
  const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1]!.split(" ");
  return (Number(fields[11]) + Number(fields[12])) / TICKS_PER_SECOND;
}

export function megabytes(pid: number, field: "VmRSS" | "VmHWM"): number {
  const kibibytes = new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, "utf8"))![1];
  return Math.round((Number(kibibytes) * 1024) / 1e6);
}

/** By verb and resource, as the API server itself counts them. */
async function requestCounts(cluster: Cluster): Promise<Map<string, number>> {
  const counts = new Map<string, number>();
  const metrics = await cluster.kubectl(["get", "--raw", "/metrics"]);
  for (const [, labels = "", count] of metrics.matchAll(/^apiserver_request_total\{(.*)\} (\S+)$/gm)) {
    const label = (name: string): string => new RegExp(`\\b${name}="([^"]*)"`).exec(labels)?.[1] ?? "";
    const what = `${label("verb")} ${label("resource")}${label("subresource") === "status" ? "/status" : ""}`;
    const key = label("code") === "429" ? "throttled" : what;
    if (!NOT_COUNTED.test(key)) counts.set(key, (counts.get(key) ?? 0) + Number(count));
  }
  return counts;
}

/** Waits until nothing but Leases is being written. */
export async function untilQuiet(cluster: Cluster): Promise<void> {
  const revision = async (): Promise<number> => Number((await cluster.admin.list(UNUSED)).resourceVersion);
  for (let before = -Infinity, now = await revision(); now - before > RENEWALS; now = await revision()) {
    before = now;
    await sleep(QUIET_MS);
  }
}

/** Runs a step, waits for all that follows from it, and prints what that cost. */
export async function measure(
  cluster: Cluster,
  operatorPid: () => number,
  title: string,
  step: () => Promise<string>,
): Promise<void> {
  const apiServerPid = Number.parseInt(readFileSync(join(cluster.directory, "run/pids/apiserver"), "utf8"));
  const before = await requestCounts(cluster);
  const [pid, startedAt] = [operatorPid(), performance.now()];
  const [operatorCpu, apiServerCpu] = [cpuSeconds(pid), cpuSeconds(apiServerPid)];
  console.log(`\n${title}: ${await step()} (load average ${loadavg()[0]!.toFixed(1)})`);
  await untilQuiet(cluster);
  const now = operatorPid();
  const spent = (cpuSeconds(now) - (now === pid ? operatorCpu : 0)).toFixed(2);
  const seconds = ((performance.now() - startedAt) / 1000).toFixed(0);
  console.log(
    `  until quiet: ${seconds} s; CPU: operator ${spent} s, API server ${(cpuSeconds(apiServerPid) - apiServerCpu).toFixed(1)} s`,
  );
  console.log(`  operator's memory: ${megabytes(now, "VmRSS")} MB, at most ${megabytes(now, "VmHWM")} MB so far`);
  const made = [...(await requestCounts(cluster))]
    .map(([key, count]) => [key, count - (before.get(key) ?? 0)] as const)
    .filter(([, count]) => count > 0)
    .sort((a, b) => b[1] - a[1]);
  const sum = (verbs: RegExp): number => made.reduce((total, [key, count]) => total + (verbs.test(key) ? count : 0), 0);
  const totals = `${sum(/^(PUT|PATCH|APPLY|POST|DELETE) (?!tokenreviews)/)} writes, ${sum(/^(GET|LIST) /)} reads`;
  console.log(`  requests: ${totals}, ${sum(/tokenreviews/)} token reviews, ${sum(/^throttled/)} throttled`);
  if (made.length > 0) console.log(`    ${made.map(([key, count]) => `${count} ${key}`).join(", ")}`);
}
