import assert from "node:assert/strict";
import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { LineReader } from "../../cli/logs/lines.ts";
import { decompressed } from "../../cli/logs/text.ts";
import { isError } from "../../cli/manifests/finding.ts";
import { loadManifests } from "../../cli/manifests/load.ts";
import { chunksOf, type Target } from "./mutate.ts";

const ROOT = join(import.meta.dirname, "../..");
const contentsOf = (...globs: string[]) =>
  globSync(globs, { cwd: ROOT })
    .sort()
    .map((file) => readFileSync(join(ROOT, file), "utf8"));

const RECORDS = contentsOf("test/formats/v1/records.jsonl")[0].trim().split("\n");
const TIME = "2026-01-02T03:04:05.000000001Z";
const docker = (log: string) => `${JSON.stringify({ log, stream: "stdout", time: TIME })}\n`;

async function entriesOf(chunks: Buffer[]) {
  const reader = new LineReader("log");
  const entries = [];
  for await (const bytes of decompressed(Readable.from(chunks))) entries.push(...reader.push(bytes));
  return [...entries, ...reader.end()];
}

const logs: Target = {
  name: "logs read alike however they are cut, and damage never hides the next record",
  samples: RECORDS.slice(0, 6).flatMap((line) => [
    `[pod/files/gateway] ${line}\r\n`,
    `${TIME} stdout P ${line.slice(0, 99)}\n${TIME} stderr F noise\n${TIME} stdout F ${line.slice(99)}\n`,
    docker(line.slice(0, 99)) + docker(`${line.slice(99)}\n`),
  ]),
  words: ["{", "}", '"', `\n${TIME} stdout P `, `\n${docker("{")}`, '"level":1,', '"stream":{"toString":1},'],
  quickRounds: 500,
  async check(input, random) {
    const log = Buffer.concat([Buffer.from("first\n"), input, Buffer.from(`\n${RECORDS.at(-1)}\n`)]);
    const entries = await entriesOf([log]);
    assert.deepEqual(await entriesOf(chunksOf(log, random)), entries);
    const records = entries.filter((entry) => "record" in entry);
    for (const { record, text } of records) assert.deepEqual(JSON.parse(text), record);
    assert.ok(records.some(({ text }) => text === RECORDS.at(-1)));
    return records.length > 1;
  },
};

const load = (text: string) => loadManifests({ texts: new Map([["a.yaml", text]]), findings: [] });
const resourcesOf = ({ set }: ReturnType<typeof load>) => [...set.entries.values()].map(({ resource }) => resource);

const manifests: Target = {
  name: "manifests give findings on lines that exist, and mean the same with CRLF",
  samples: contentsOf("examples/{servers,gateway,quickstart}/*.yaml", "test/support/cli/every-gate.yaml").map((text) =>
    text.replace(/^ *#.*\n/gm, ""),
  ),
  words: [
    ...`: - [ ] { } " ' # * ? | null ~ no .inf .nan -1 1e99 0x1f __proto__ constructor toString`.split(" "),
    ..."&a |*a |&a [*a] #|<<: |!!binary |!!set |null #|[] #|{} #|[null] #|\n---\n|\n  ".split("|"),
  ],
  quickRounds: 150,
  check(input) {
    const text = input.toString().replace(/\r\n?/g, "\n");
    const loaded = load(text);
    for (const { line = 0, message } of loaded.findings) {
      assert.ok(line >= 1 && line <= text.split("\n").length, `line ${line}: ${message}`);
      assert.doesNotMatch(message, /Cannot read prop|is not a function|is not iterable|\[object Object\]/);
    }
    if (loaded.findings.some(isError)) return false;
    assert.deepEqual(resourcesOf(load(text.replaceAll("\n", "\r\n"))), resourcesOf(loaded));
    return true;
  },
};

export const FILE_TARGETS = [logs, manifests];
