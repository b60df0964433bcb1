import { once } from "node:events";
import { spawn } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { options } from "./options.ts";
import { mcpProxy, minimalProxy, nginx, pipeRelay, startMock, supergateway } from "./peers.ts";
import { fullPlan, GLOBS, local } from "./plans.ts";
import { memory, stop } from "./processes.ts";
import { interleaved, median, quantile, ratio, type Subject, underFullLoad, warmUp } from "./rounds.ts";
import { startSidecar } from "./sidecar.ts";
import { full, overStdio, pinned, signedIn, throughAggregator, withExtras } from "./subjects.ts";
import { mcpWays, restWays } from "./ways.ts";
import { CALL_BYTES, TOOL_COUNT } from "./workload.ts";

const PACED_PER_SECOND = 1000;
/** V8 gives back what the start has used after about eight quiet seconds. */
const IDLE_MS = 12_000;
/** Now and then a sidecar keeps a few MB more, so one reading does not tell. */
const IDLE_SIDECARS = 9;
const MILLION_STEPS = 10;
const MANY_TOOLS = 3000;

/** Those that have been started. Rows share them, so each warms up once. */
export const started: Subject[] = [];
export const lines: string[][] = [];
/** Those with columns of their own, each with its head. */
export const tables: string[][][] = [];

function lazy<T>(start: () => Promise<T>): () => Promise<T> {
  let result: Promise<T>;
  return () => (result ??= start());
}
const kept = (subject: Subject) => (started.push(subject), subject);
const mock = lazy(() => startMock());
const shared = (start: (mockPort: number) => Promise<Subject>) => lazy(async () => kept(await start(await mock())));
const [ours, relay, minimal, floor] = [shared(full), shared(pipeRelay), shared(minimalProxy), shared(nginx)];

const number = (value: number, digits = 0) =>
  value.toLocaleString("en-US", { minimumFractionDigits: digits, maximumFractionDigits: digits });
const micros = (series: number[]) => `${number(median(series))} µs`;
const millis = (series: number[], digits = 0) => `${number(median(series), digits)} ms`;
const perSecond = (series: number[]) => `${number(median(series))}/s`;
const megabytes = (value: number) => `${number(value)} MB`;
const verdict = (target: string, isMet: boolean) => `${target}: ${isMet ? "met" : "**missed**"}`;

function compare(measure: string, show: typeof micros, mine: number[], peer: string, theirs: number[], most?: number) {
  const { value, text } = ratio(mine, theirs);
  const target = most ? verdict(`at most ${most}×`, value <= most) : "";
  lines.push([measure, show(mine), `${peer}, ${show(theirs)}`, text, target]);
}

async function againstRelay(measure: string, start: (mockPort: number) => Promise<Subject>, most?: number) {
  const [mine, theirs] = await underFullLoad([await shared(start)(), await relay()]);
  compare(measure, micros, mine.cpu, "pipe relay", theirs.cpu, most);
}

/** Detached like the sidecar, since Linux shares out the CPU by session. */
async function emptyNodeMs(): Promise<number> {
  const start = performance.now();
  await once(spawn(process.execPath, ["--eval", ""], { env: {}, stdio: "ignore", detached: true }), "exit");
  return performance.now() - start;
}

export const ROWS: Record<string, () => Promise<void>> = {
  // These two come first, before other programs are running.
  async start() {
    const plan = fullPlan(local(await mock()));
    const sidecarMs = async () => {
      const { startMs, processes } = await startSidecar(plan);
      await stop(processes);
      return startMs;
    };
    const [mine, empty] = await interleaved([sidecarMs, emptyNodeMs], (time) => time());
    compare("Start, until ready", millis, mine, "empty Node", empty, 8);
  },

  async memory() {
    const subject = await ours();
    const [pid] = subject.pids;
    const others: Subject[] = [];
    while (others.length < IDLE_SIDECARS - 1) others.push(await full(await mock()));
    await sleep(IDLE_MS);
    const idlePids = [subject, ...others].flatMap(({ pids }) => pids);
    const readings = idlePids.map((each) => memory(each));
    const [idle, idleOwn] = [median(readings), median(idlePids.map((each) => memory(each, "RssAnon")))];
    const spread = `${number(Math.min(...readings))} to ${megabytes(Math.max(...readings))}`;
    await stop(others.flatMap(({ sidecars }) => sidecars[0].processes));
    await warmUp([subject]);
    await subject.load.flatOut({ ms: options.quick ? 2000 : 10_000 });
    const peak = memory(pid, "VmHWM");
    const own = (value: number) => `(${number(value)} not shared)`;
    lines.push(
      ["Memory, idle", `${megabytes(idle)} ${own(idleOwn)}`, "", spread, verdict("at most 90 MB", idle <= 90)],
      [
        "Memory, peak at full load",
        `${megabytes(peak)} ${own(memory(pid, "RssAnon"))}`,
        "",
        "",
        verdict("at most 128 MB", peak <= 128),
      ],
    );
  },

  async cpu() {
    const subjects = [await ours(), await relay(), await minimal(), await floor()];
    const [mine, piped, judged, least] = await underFullLoad(subjects);
    compare("CPU per call, full policy", micros, mine.cpu, "pipe relay", piped.cpu, 1.15);
    compare("The same, by the other target", micros, mine.cpu, "minimal proxy", judged.cpu, 1.2);
    lines.push(["The same, beside the floor", "", `nginx, ${micros(least.cpu)}`, ratio(mine.cpu, least.cpu).text, ""]);
  },

  extras: () => againstRelay("CPU per call, with a JWT, pins and a CEL rule", withExtras, 2),

  async token() {
    const port = await mock();
    const [mine, without] = await underFullLoad([kept(await signedIn(port, true)), kept(await signedIn(port, false))]);
    compare("CPU per call, with a per-user token", micros, mine.cpu, "with a shared one", without.cpu, 1.1);
  },

  front: () => againstRelay("CPU per call through an MCPGateway, both hops", throughAggregator, 3.5),

  async pinned() {
    const port = await startMock(MANY_TOOLS);
    const [mine, unpinned] = await underFullLoad([kept(await pinned(port)), kept(await full(port, "with no pins"))]);
    compare(`CPU per pinned call, ${number(MANY_TOOLS)} tools`, micros, mine.cpu, "with no pins", unpinned.cpu, 5);
  },

  async latency() {
    const subjects = [await ours(), await relay()];
    await warmUp(subjects);
    const series = await interleaved(subjects, ({ load }) => load.paced(PACED_PER_SECOND, options.quick ? 700 : 2000));
    for (const [name, share, most] of [
      ["Median", 0.5],
      ["p99", 0.99, 1.5],
    ] as const) {
      const [mine, theirs] = series.map((rounds) => rounds.map((latencies) => quantile(latencies, share)));
      const measure = `${name} latency at ${number(PACED_PER_SECOND)} calls a second`;
      compare(measure, (values) => millis(values, 2), mine, "pipe relay", theirs, most);
    }
  },

  async stdio() {
    const subjects = [kept(await overStdio()), await mcpProxy(), await supergateway()];
    const [mine, ...bridges] = (await underFullLoad(subjects)).map((cost, at) => ({
      ...cost,
      name: subjects[at].name,
    }));
    const [faster, slower] = bridges.sort((a, b) => median(b.rate) - median(a.rate));
    const [best, other] = [ratio(mine.rate, faster.rate), ratio(mine.rate, slower.rate)];
    const target = verdict("at least 2.5×", best.value >= 2.5);
    lines.push(
      ["stdio calls", perSecond(mine.rate), `${faster.name}, ${perSecond(faster.rate)}`, best.text, target],
      ["The same, beside the slower bridge", "", `${slower.name}, ${perSecond(slower.rate)}`, other.text, ""],
    );
    compare("CPU per stdio call, sidecar and host", micros, mine.cpu, faster.name, faster.cpu);
  },

  async growth() {
    const tools = 10 * TOOL_COUNT;
    const grown = [
      kept(await full(await mock(), `${number(10 * GLOBS)} globs`, { globs: 10 * GLOBS })),
      kept(await full(await startMock(tools), `${tools} tools`, { tools })),
      kept(await full(await mock(), "a 10 KB call", { bytes: 10 * CALL_BYTES })),
    ];
    const [base, ...costs] = await underFullLoad([await ours(), ...grown]);
    for (const [at, most] of [1.2, 1.2, 10].entries())
      compare(`CPU per call, ${grown[at].name}`, micros, costs[at].cpu, "a tenth of that", base.cpu, most);
  },

  async ways() {
    tables.push(await mcpWays());
  },

  async api() {
    tables.push(await restWays());
  },

  /** Flat means that the second half's highest reading is within 5% of the first half's. */
  async million() {
    const { load, pids } = await shared(full)();
    const readings: number[] = [];
    while (readings.length < MILLION_STEPS) {
      await load.flatOut({ calls: (options.quick ? 100_000 : 1_000_000) / MILLION_STEPS });
      readings.push(memory(pids[0]));
    }
    const [early, late] = [readings.slice(0, MILLION_STEPS / 2), readings.slice(MILLION_STEPS / 2)].map((half) =>
      Math.max(...half),
    );
    const peak = memory(pids[0], "VmHWM");
    lines.push([
      `Memory after each tenth of ${number(load.calls)} calls`,
      `${readings.map((value) => number(value)).join(", ")} MB; peak ${number(peak)}`,
      "",
      "",
      verdict("flat, at most 128 MB", late <= 1.05 * early && peak <= 128),
    ]);
  },
};
