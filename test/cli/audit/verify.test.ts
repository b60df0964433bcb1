import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { generateKeyPairSync } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { brotliCompressSync, gzipSync } from "node:zlib";
import { readKeys } from "../../../cli/audit/keys.ts";
import { explanationLines } from "../../../cli/audit/explanation-text.ts";
import { MAX_LINE_LENGTH } from "../../../cli/logs/lines.ts";
import { publicKeyPem, signCheckpoint } from "../../../lib/record/checkpoint.ts";
import { canonicalJson, contentId, sha256 } from "../../../policy/hash.ts";
import { call, folderOf, HANGAR, hangar, policyYaml, serverYaml, startRun } from "../../support/cli/hangar.ts";
import { jsonLinesIn } from "../../support/json-lines.ts";
import { startRecordingServer } from "../../support/recording-server.ts";
import { linesOf } from "../../support/audit/fleet.ts";
import {
  allBut,
  explain,
  folder,
  keys,
  LOGS,
  logOf,
  rechained,
  recordsOf,
  textOf,
  verify,
} from "../../support/audit/logs.ts";

const kindsOf = async (...given: Parameters<typeof verify>) =>
  (await verify(...given)).findings.map(({ kind }) => kind);
const records = recordsOf("files-a");
const denial = records.find(({ tool }) => tool === "delete_file");
const whitewashed = records.with(denial.seq - 1, { ...denial, outcome: "allow" });

test("a chain signed again with the forger's key, or under the real key's id, is a finding", async () => {
  const { privateKey } = generateKeyPairSync("ed25519");
  const start = rechained(whitewashed.slice(0, denial.seq));
  const claim = {
    chain: denial.produced_by,
    seq: denial.seq,
    hash: sha256(canonicalJson(start.at(-1))),
    signed_at: "",
  };
  const own = signCheckpoint(claim, privateKey);
  const ending = (checkpoint: unknown) => [logOf(rechained([...start, { ...records[1], checkpoint }]))];
  assert.deepEqual(await kindsOf(ending(own)), ["unknown-key"]);
  assert.deepEqual(await kindsOf(ending({ ...own, key_id: [...keys.keys()][0] })), ["bad-signature"]);
  assert.deepEqual(await kindsOf(ending({ ...own, seq: "1" })), ["forged"]);

  const keyless = await verify(ending(own), new Map());
  assert.deepEqual([keyless.intact, keyless.vouched, keyless.trustedKeys], [true, 0, []]);
  const second = join(folderOf({ key: JSON.stringify({ public_key: publicKeyPem(privateKey) }) }), "key");
  assert.deepEqual(await kindsOf(ending(own), await readKeys([join(folder, "audit.pub"), second])), []);
});

test("a missing replica is found, and --server limits the check", async () => {
  assert.deepEqual(await kindsOf(allBut("files-b", "notes-a")), ["missing-replica", "missing-replica"]);
  assert.deepEqual(await kindsOf(allBut("files-b", "notes-a"), keys, ["files.team-a"]), ["missing-replica"]);
  const report = await verify(allBut("notes-a"), keys, ["files.team-a"]);
  assert.deepEqual([report.intact, report.chainsLeftOut], [true, 1]);
  await assert.rejects(verify(allBut("notes-a"), keys, ["flies.team-a"]), /no record or checkpoint names it/);
});

test("a key given twice is found, though the record parses as before", async () => {
  const lines = LOGS["files-a"].with(denial.seq - 1, `{"outcome":"allow",${LOGS["files-a"][denial.seq - 1].slice(1)}`);
  assert.deepEqual(await kindsOf([textOf(lines)]), ["changed", "missing"]);
});

test("odd input is bounded, and never passes for a record", async () => {
  const whole = textOf(LOGS["files-a"]);
  const deep = `${LOGS["files-a"][0].slice(0, -1)},"z":${"[".repeat(50_000)}${"]".repeat(50_000)}}`;
  assert.deepEqual(await kindsOf([whole, deep]), ["changed"]);
  assert.deepEqual(await kindsOf([whole, '{"event_type":"ToolCallAllowed"}']), ["forged"]);
  assert.deepEqual(await kindsOf([whole, logOf([{ ...denial, seq: 2 ** 47 }])]), ["missing", "forged"]);
  const report = await verify([`${"x".repeat(MAX_LINE_LENGTH + 1)}\n${whole.slice(0, -20)}`]);
  assert.deepEqual([report.intact, report.unreadable.map(({ place }) => place?.line)], [true, [1, records.length + 1]]);
  await assert.rejects(verify([gzipSync(whole).subarray(0, -100)]), /cannot be read to its end/);
});

test("a log that is not UTF-8 is said to be so", async () => {
  const whole = logOf(records);
  const utf16 = Buffer.from(`\uFEFF${whole}`, "utf16le");
  for (const log of [utf16, Buffer.from(utf16).swap16(), gzipSync(utf16)]) {
    await assert.rejects(verify([whole, log]), /\/1 is not UTF-8 text, so convert or unpack it$/);
  }
  const report = await verify([whole, Buffer.from(JSON.stringify({ ...denial, tool: "caf\u00e9" }), "latin1")]);
  assert.equal(report.intact, false);
  assert.match(JSON.stringify(report.unreadable), /the line is not UTF-8 text/);
});

test("a log that gives no record is named, though another gives some", async () => {
  const whole = logOf(records);
  await assert.rejects(
    verify(["", whole, brotliCompressSync(whole), LOGS["files-a"][0].slice(0, -1)]),
    /no record can be read from \S+\/0, \S+\/2, \S+\/3:1 \(the line looks like a record/,
  );
  const manifests = folderOf({ "p.yaml": policyYaml("files", "a") });
  for (const command of [["audit", "verify"], ["replay", "-f", manifests], ["learn"]]) {
    const { status, stdout, stderr } = hangar([...command, "files-a.log", "-"], folder, "");
    assert.deepEqual([status, stdout], [1, ""]);
    assert.match(stderr, /no record can be read from \(standard input\)/);
  }
});

test("explain finds rules that come after the call, and takes only a text that hashes to its id", async () => {
  const rules = records.find(({ rule_set }) => rule_set);
  const rotated = logOf(records.slice(denial.seq - 1));
  const bare = await explain(denial.correlation_id, [rotated]);
  assert.deepEqual([bare.verdict?.vouched, bare.policies[0].ruleSet, bare.problems.length], [true, null, 2]);

  const lie = { ...rules, produced_by: "other/1", rule_set: { ...rules.rule_set, defaultAction: "Allow" } };
  const explanation = await explain(denial.correlation_id, [logOf([lie]), rotated, rotated, textOf(LOGS["files-b"])]);
  assert.deepEqual([explanation.problems, explanation.records.length], [[], 1]);
  assert.equal(contentId(explanation.policies[0].ruleSet), denial.policy_id);
});

test("explain does not vouch for a changed verdict, and claims an end only if it is recorded", async () => {
  for (const forged of [whitewashed, rechained(whitewashed)]) {
    const explanation = await explain(denial.correlation_id, [logOf(forged)]);
    assert.equal(explanation.verdict?.vouched, false);
    assert.match(
      explanationLines(explanation).join("\n"),
      /NOT vouched for[^]*If the records are genuine[^]*is damaged/,
    );
  }
  const allowed = records.find(({ outcome }) => outcome === "allow");
  assert.ok((await explain(allowed.correlation_id, allBut())).establishes.includes("The server answered."));
  const unended = await explain(allowed.correlation_id, [logOf(records.slice(0, allowed.seq))]);
  assert.match(unended.doesNotEstablish.join(), /That the call ran/);
});

test("explain finds the decision on an approval that an earlier call asked for", async () => {
  const verdict = { ...denial, gate: "approval", outcome: "allow", approval_id: "one" };
  const decisions = ["one", "two"].map((approval_id) => ({
    ...records[0],
    event_type: "ToolApprovalGranted",
    approval_id,
    correlation_id: "earlier",
  }));
  const explanation = await explain(denial.correlation_id, [logOf(rechained([...decisions, verdict]))]);
  assert.deepEqual(
    explanation.records.map(({ record }) => record.approval_id),
    ["one", "one"],
  );
});

test("a log's text cannot move the cursor or add a line, and wrong calls exit 2", () => {
  const forged = logOf([{ ...denial, tool: "x\u001b[2J\nOutcome    allow" }]);
  const { stdout } = hangar(["audit", "explain", denial.correlation_id, "-"], folder, forged);
  assert.ok(stdout.includes("x\\u{1b}[2J\\u{a}Outcome"));
  for (const args of [
    ["verfy"],
    ["verify"],
    ["verify", "absent.log"],
    ["verify", "files-a.log", "--key", "files-a.log"],
  ]) {
    assert.equal(hangar(["audit", ...args], folder).status, 2, args.join(" "));
  }
});

test("progress shows on a terminal, and nowhere else", () => {
  const command = `'${process.execPath}' '${HANGAR}' audit verify files-a.log`;
  assert.match(
    spawnSync("script", ["-qec", command, "/dev/null"], { cwd: folder, encoding: "utf8" }).stdout,
    /Reading: \d+ records, 100%/,
  );
  assert.equal(hangar(["audit", "verify", "files-a.log"], folder).stderr, "");
});

test("the log of hangar run verifies with the key in its state folder, and explains a refusal", async (t) => {
  const upstream = await startRecordingServer();
  t.after(() => upstream.close());
  const manifests = folderOf({
    "server.yaml": serverYaml("files", { mode: "remote", endpoint: upstream.url }),
    "policy.yaml": policyYaml("files", "delete_*"),
  });
  const state = folderOf({});
  const log = join(state, "run.log");
  const run = await startRun(t, [
    "-f",
    manifests,
    "--trust-network",
    "127.0.0.0/8",
    "--audit-log",
    log,
    "--state-dir",
    state,
  ]);
  const { _meta } = await call(`${run.origin}/servers/files/mcp`, "delete_file");
  await run.stop();
  assert.deepEqual(upstream.toolCalls, []);

  const audit = (...args: string[]) =>
    hangar(["audit", ...args, "-", "--key", "audit.pub", "-o", "json"], state, readFileSync(log, "utf8"));
  const report = JSON.parse(audit("verify").stdout);
  assert.deepEqual([report.intact, report.chains[0].closed, report.vouched], [true, true, linesOf(log).length - 1]);
  const { verdict, policies, problems } = JSON.parse(
    audit("explain", _meta["mcp-hangar.io/verdict"].correlation_id).stdout,
  );
  assert.deepEqual(
    [verdict.record.outcome, verdict.vouched, policies[0].ruleSet.tools.deny, problems],
    ["deny", true, ["delete_*"], []],
  );
});

test("a record is forged if it follows the close, or hides behind a stray character", async () => {
  const stored = readFileSync(new URL("../../formats/v1/records.jsonl", import.meta.url), "utf8");
  const closed = jsonLinesIn(stored);
  const extra = { ...closed.find(({ outcome }) => outcome), tool: "delete_all" };
  const after = { ...extra, seq: closed.length + 1, prev: sha256(canonicalJson(closed.at(-1))) };
  assert.deepEqual(await kindsOf([stored], new Map()), []);
  assert.deepEqual(await kindsOf([`${stored}${JSON.stringify(after)}\n`], new Map()), ["forged"]);
  assert.deepEqual(await kindsOf([`${stored}${JSON.stringify(extra)}\u200b\n`], new Map()), ["forged"]);
});

test("records that are there but cannot be read are listed", async () => {
  const line = JSON.stringify(denial);
  const odd = [
    JSON.stringify({ level: "info", message: line }),
    JSON.stringify({ level: "info", json: denial }),
    Buffer.from(line, "utf16le").toString(),
  ];
  assert.equal((await verify([`${logOf(records)}${odd.join("\n")}\n`])).unreadableCount, 3);
});

test("a line that reads as a verdict is a record, a true copy of the one in its log, or forged", async () => {
  const log = canonicalJson(denial);
  const lie = { ...denial, outcome: "allow" };
  const kindsWith = (line: unknown) =>
    kindsOf([logOf(records), `${log}\n${typeof line === "string" ? line : JSON.stringify(line)}`]);
  for (const line of [
    { ...lie, event_type: undefined, log },
    { ...lie, log },
    { ...denial, tool: "read_file", log },
    { log, parsed: { ...denial, tool: "read_file" } },
    { ...lie, log: "ready" },
    `{"outcome":"allow",${JSON.stringify({ ...denial, log }).slice(1)}`,
    { ...lie, level: "info", event_type: ["ToolCallAllowed"] },
    { log: JSON.stringify({ level: "info", outcome: "allow", tool: "delete_file" }) },
  ])
    assert.deepEqual(await kindsWith(line), ["forged"], JSON.stringify(line));
  for (const line of [
    { ...denial, log, stream: "stdout", host: "node-1", kubernetes: { pod_name: "files-a" } },
    { log, parsed: denial },
    { level: "info", outcome: "success" },
  ])
    assert.deepEqual(await kindsWith(line), [], JSON.stringify(line));
});

test("a verdict typed as a checkpoint is forged, and is believed by no command", async () => {
  const { event_type, checkpoint } = records.at(-1);
  const disguised = { ...denial, outcome: "allow", correlation_id: "made-up", event_type, checkpoint };
  const log = logOf(rechained([...records, disguised]));
  assert.deepEqual(await kindsOf([log]), ["forged"]);
  await assert.rejects(explain("made-up", [log]), /no record has the correlation id/);
  const { stdout, stderr } = hangar(["learn", "-"], folder, log);
  assert.match(stdout, /read_file/);
  assert.doesNotMatch(stdout, /delete_file/);
  assert.match(stderr, /has the fields of a call/);
});

test("a line is joined though the runtime split it inside a character", async () => {
  const chain = rechained([{ ...denial, reasons: ["é許可😀".repeat(9)] }, denial]);
  const cri = (tag: string, part: Buffer) => [`2026-12-25T10:00:00.1Z stdout ${tag} `, part, "\n"];
  const parts = chain.flatMap((record) => [
    ...[...Buffer.from(canonicalJson(record))].flatMap((byte) => cri("P", Buffer.of(byte))),
    ...cri("F", Buffer.of()),
  ]);
  const docker = textOf(chain.map((record) => JSON.stringify({ log: `${canonicalJson(record)}\n` })));
  const report = await verify([Buffer.concat(["\uFEFF", ...parts].map((part) => Buffer.from(part))), docker]);
  assert.deepEqual([report.findings, report.unreadable, report.records, report.duplicates], [[], [], 2, 2]);
});

test("explain says what kind of thing a refused caller was told is not found", async () => {
  const { tool, ...unnamed } = denial;
  for (const [kind, call] of Object.entries({
    tool: { tool },
    prompt: { method: "prompts/get", prompt: "p" },
    resource: { method: "resources/read" },
  })) {
    const explanation = await explain(denial.correlation_id, [logOf([{ ...unnamed, ...call, gate: "access" }])]);
    assert.ok(explanation.establishes.includes(`The caller was told only that the ${kind} was not found.`), kind);
  }
});
