import assert from "node:assert/strict";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import * as fc from "fast-check";
import { holds } from "../../support/property.ts";
import { PODS } from "../../support/audit/fleet.ts";
import { allBut, LOGS, logOf, rechained, recordsOf, textOf, verify } from "../../support/audit/logs.ts";

const pods = fc.constantFrom(...PODS);
const pick = fc.noBias(fc.nat(1_000_000));
const lastCovered = (records: any[]) => records.findLast(({ checkpoint }) => checkpoint).checkpoint.seq;
const inPlaceOf = (record: any, { produced_by, seq, prev }: any) => ({ ...record, produced_by, seq, prev });

function edited(record: any, choice: number) {
  const fields = [...Object.keys(record), "added"];
  const field = fields[choice % fields.length];
  const { [field]: value, ...rest } = record;
  if (value !== undefined && Math.floor(choice / fields.length) % 3 === 0) return rest;
  return { ...rest, [field]: typeof value === "number" ? value + 1 : `${JSON.stringify(value)}x` };
}

/** Each damages the record at index `at`. `other` is another index, and `foreign` a record of another chain. */
const DAMAGES: Record<string, (records: any[], at: number, other: number, choice: number, foreign: any) => any[]> = {
  drop: (records, at) => records.toSpliced(at, 1),
  dropMany: (records, at, other) => records.toSpliced(Math.min(at, other), Math.abs(at - other)),
  edit: (records, at, _other, choice) => records.with(at, edited(records[at], choice)),
  swap: (records, at, other) =>
    records.with(at, inPlaceOf(records[other], records[at])).with(other, inPlaceOf(records[at], records[other])),
  spliceOver: (records, at, _other, _choice, foreign) => records.with(at, inPlaceOf(foreign, records[at])),
  spliceIn: (records, at, _other, _choice, foreign) => records.toSpliced(at, 0, inPlaceOf(foreign, records[at])),
};

test("every damage between the first and last checkpoints is found, even if the chain is linked again", async () => {
  const kinds = fc.constantFrom(...Object.keys(DAMAGES));
  const forgeries = fc.constantFrom("none", "rechain", "rechain without checkpoints");
  const seen = new Set<string>();
  await holds(
    fc.asyncProperty(
      pods,
      kinds,
      forgeries,
      fc.boolean(),
      pick,
      pick,
      pick,
      async (pod, kind, forgery, alone, a, b, choice) => {
        const records = recordsOf(pod);
        // Record 1 has the first checkpoint, and the one after the last checkpointed record holds the last.
        const span = lastCovered(records) - 1;
        const at = 1 + (a % span);
        const other = 1 + ((at + (b % (span - 1))) % span);
        const foreign = recordsOf(PODS.find((name) => name !== pod)!).filter(({ outcome }) => outcome);
        let damaged = DAMAGES[kind](records, at, other, choice, foreign[choice % foreign.length]);
        if (forgery === "rechain without checkpoints") damaged = damaged.filter(({ checkpoint }) => !checkpoint);
        if (forgery !== "none") damaged = rechained(damaged);
        // Linking again undoes an edit of seq or prev.
        fc.pre(logOf(damaged) !== logOf(records));

        const rest = alone && forgery !== "rechain without checkpoints" ? [] : allBut(pod);
        const report = await verify([logOf(damaged), ...rest]);
        assert.equal(report.intact, false);
        const own = report.findings.filter(({ chain }) => chain === records[0].produced_by);
        assert.ok(own.some(({ place }) => place?.file.endsWith("/0")));
        const first = 1 + (kind === "swap" || kind === "dropMany" ? Math.min(at, other) : at);
        const holdsIt = ({ from = 0, to = 0 }) => from <= first && first <= to;
        // A forger who drops checkpoints blurs the place, but nothing from there on is vouched for.
        if (forgery === "none") assert.ok(own.some(holdsIt), `record ${first} is not named`);
        else assert.ok(report.chains.find(({ chain }) => chain === records[0].produced_by)!.vouched < first);
        const bystanders = report.chains.filter(({ chain }) =>
          PODS.some((name) => name !== pod && chain.startsWith(name)),
        );
        for (const { chain, vouched } of bystanders) assert.equal(vouched, lastCovered(recordsOf(chain.split("/")[0])));
        seen.add(`${kind} ${forgery}`);
      },
    ),
    400,
  );
  assert.equal(seen.size, Object.keys(DAMAGES).length * 3);
});

test("a cut tail is found when the operator's log has a later checkpoint, and only then", async () => {
  await holds(
    fc.asyncProperty(pods, pick, async (pod, choice) => {
      const records = recordsOf(pod);
      const kept = records.slice(0, 1 + (choice % (records.length - 1)));
      const { findings } = await verify([logOf(kept), ...allBut(pod)]);
      const expected = kept.length < lastCovered(records) ? [["cut", kept.length + 1, lastCovered(records)]] : [];
      assert.deepEqual(
        findings.map(({ kind, from, to }) => [kind, from, to]),
        expected,
      );

      const alone = await verify([logOf(kept)]);
      assert.equal(alone.intact, true);
      assert.equal(alone.chains[0].notVouched.at(-1)?.to, kept.length);
    }),
    60,
  );
});

test("a rotated start is reported as that, and what follows is vouched for", async () => {
  await holds(
    fc.asyncProperty(pods, pick, async (pod, choice) => {
      const records = recordsOf(pod);
      const lost = 1 + (choice % (lastCovered(records) - 1));
      const torn = LOGS[pod][lost - 1].slice(1 + (choice % 200));
      const report = await verify([`${torn}\n${logOf(records.slice(lost))}`, ...allBut(pod)]);
      assert.deepEqual(report.findings, []);
      const rotated = report.chains.filter(({ rotatedStart }) => rotatedStart);
      assert.deepEqual(
        rotated.map(({ first, vouched }) => [first, vouched]),
        [[lost + 1, lastCovered(records) - lost]],
      );
    }),
    40,
  );
});

const TIME = "2026-12-25T10:00:00.123456789Z";
const reversed = (_key: string, value: any) =>
  value?.constructor === Object ? Object.fromEntries(Object.entries(value).reverse()) : value;
const parts = (line: string) => line.match(/[^]{1,97}/gu)!;

const SPELLINGS: ((line: string) => string)[] = [
  (line) => line,
  (line) => JSON.stringify(JSON.parse(line), reversed),
  (line) => JSON.stringify(JSON.parse(line), null, 1).replaceAll("\n", ""),
  (line) => line.replace(/[^ -~]|\//g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`),
];
const WRAPPINGS: ((line: string) => string[])[] = [
  (line) => [line],
  (line) => [`[pod/mcp-files-0/gateway] ${TIME} ${line}`, '[pod/mcp-files-0/gateway] {"level":30,"msg":"ready"}'],
  (line) => [`${TIME} stdout F ${line}`],
  (line) => [
    ...parts(line).flatMap((part) => [`${TIME} stdout P ${part}`, `${TIME} stderr F noise`]),
    `${TIME} stdout F `,
  ],
  (line) => parts(`${line}\n`).map((log) => JSON.stringify({ log, stream: "stdout", time: TIME })),
  (line) => [JSON.stringify({ log: line, stream: "stdout", time: TIME })],
  (line) => parts(line).map((log) => JSON.stringify({ log, stream: "stdout", time: TIME })),
  (line) => [JSON.stringify({ log: line, stream: "stdout", time: TIME, kubernetes: { pod_name: "mcp-files-0" } })],
];
const ENCODINGS: ((text: string) => string | Buffer)[] = [
  (text) => text,
  (text) => text.slice(0, -1),
  (text) => `\uFEFF${text.replaceAll("\n", "\r\n")}`,
  (text) => gzipSync(text),
  (text) => Buffer.concat([gzipSync(""), gzipSync(text)]),
];

test("every harmless rewriting passes, and vouches for the same records", async () => {
  const lines = Object.values(LOGS).flat();
  const essence = ({ chains }: Awaited<ReturnType<typeof verify>>) =>
    chains.map((chain) => ({ ...chain, notVouched: chain.notVouched.map(({ from, to }) => [from, to]) }));
  const expected = essence(await verify(allBut()));
  const styles = fc.tuple(fc.constantFrom(...SPELLINGS), fc.constantFrom(...WRAPPINGS), fc.constantFrom(...ENCODINGS));
  const orders = fc.oneof(fc.constant(lines), fc.shuffledSubarray(lines, { minLength: lines.length }));
  await holds(
    fc.asyncProperty(
      orders,
      fc.shuffledSubarray(lines),
      fc.array(styles, { minLength: 1, maxLength: 5 }),
      async (order, again, files) => {
        const contents = files.map(([spell, wrap, encode], file) => {
          const share = [...order, ...again].filter((_, index) => index % files.length === file);
          return encode(textOf(share.map(spell).flatMap(wrap)));
        });
        const report = await verify(contents);
        assert.deepEqual([report.findings, report.unreadable, report.duplicates], [[], [], again.length]);
        assert.deepEqual(essence(report), expected);
      },
    ),
    60,
  );
});
