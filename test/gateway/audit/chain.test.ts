import assert from "node:assert/strict";
import { generateKeyPairSync } from "node:crypto";
import { openSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pino } from "pino";
import { CheckpointSigner } from "../../../control/checkpoint-signer.ts";
import { isAuthentic } from "../../../lib/record/checkpoint.ts";
import { LogFile } from "../../../lib/record/log-file.ts";
import { VerdictLog } from "../../../lib/record/verdict-log.ts";
import { canonicalJson, sha256 } from "../../../policy/hash.ts";
import { guardedMock } from "../../support/gateway.ts";
import { toolCall } from "../../support/raw-client.ts";
import { checkOutput } from "../../support/record-check.ts";
import { scratchDirectory } from "../../support/scratch.ts";
import { until } from "../../support/wait.ts";

const { privateKey, publicKey } = generateKeyPairSync("ed25519");

function signing(t, pace = {}) {
  const file = join(scratchDirectory(t), "log");
  const log = new VerdictLog({ fd: openSync(file, "a"), producer: "operator", logger: pino({ enabled: false }) });
  log.tap(checkOutput);
  const lines = () => readFileSync(file, "utf8").split("\n").slice(0, -1);
  return {
    signer: new CheckpointSigner(privateKey, log, pace),
    lines,
    records: () => lines().map((line) => JSON.parse(line)),
  };
}

test("a chain has a start, heartbeats and a close, and each checkpoint signs one of its records", async (t) => {
  const { signer, lines, records } = signing(t, { checkpointMs: 5, heartbeatMs: 60 });
  const types = () => records().map(({ event_type }) => event_type);
  await until(() => types().filter((type) => type === "ChainHeartbeat").length >= 2);
  await signer.stop();
  assert.match(types().join(" "), /^ChainStarted .* ChainClosed( ChainCheckpoint)+$/);
  assert.ok(records().at(-1).checkpoint.seq > types().indexOf("ChainClosed"));
  for (const { checkpoint } of records().filter((record) => record.checkpoint)) {
    assert.equal(checkpoint.hash, sha256(lines()[checkpoint.seq - 1]));
    assert.ok(isAuthentic(checkpoint, publicKey));
    assert.ok(!isAuthentic({ ...checkpoint, seq: checkpoint.seq + 1 }, publicKey));
  }
});

test("a pod gets no checkpoint of another's chain or of a past already signed, and cannot flood the log", async (t) => {
  const { signer } = signing(t);
  const vouch = (chain: string, seq: number) => signer.sign({ chain, seq, hash: "0".repeat(64) }, "pod", "files.a");
  assert.equal(vouch("pod/boot", 5).server, "files.a");
  assert.deepEqual([vouch("pod-2/boot", 9), vouch("pod/boot", 5), vouch("pod/boot", 4)].filter(Boolean), []);
  const flood = Array.from({ length: 1000 }, (_, index) => vouch(`pod/${index}`, 1));
  assert.ok(flood.filter(Boolean).length < 100);
  await signer.stop();
});

test("the rules in force are written again as the log grows", async (t) => {
  const { sidecar, client } = await guardedMock(t, { spec: { audit: { arguments: "Redacted" } } });
  for (let round = 0; round < 50; round++)
    await Promise.all(
      Array.from({ length: 10 }, () => client.send(toolCall("delete_file", { text: "x".repeat(8000) }))),
    );
  const [rules, snapshot] = await until(
    () => {
      const repeated = sidecar.records().filter((record) => record.repeated);
      return repeated.length >= 2 && repeated;
    },
    { intervalMs: 500 },
  );
  const [verdict] = sidecar.verdicts();
  assert.equal(`sha256:${sha256(canonicalJson(rules.rule_set))}`, verdict.policy_id);
  assert.deepEqual([snapshot.event_type, snapshot.snapshot_id], ["SnapshotApplied", verdict.snapshot_id]);
});

test("a verdict keeps a redacted copy of the arguments only where the server asks for it", async (t) => {
  const { sidecar, client } = await guardedMock(t);
  const call = toolCall("echo", { path: "/a", auth: { password: "hunter2" } });
  await client.send(call);
  sidecar.apply({ spec: { audit: { arguments: "Redacted" } } });
  await client.send(call);
  const [hashed, kept] = sidecar.verdicts();
  assert.equal(hashed.arguments_redacted, undefined);
  assert.equal(kept.arguments_redacted, '{"auth":"[REDACTED]","path":"/a"}');
  assert.deepEqual(kept.arguments_concealed, [{ path: "/auth", why: "sensitive key", length: 22 }]);
  assert.equal(kept.arguments_hash, hashed.arguments_hash);
  for (const line of sidecar.lines()) assert.equal(line, canonicalJson(JSON.parse(line)));
});

test("a log that was cut off in the middle of a line is continued on a new one", async (t) => {
  const file = join(scratchDirectory(t), "log");
  writeFileSync(file, '{"half');
  for (const line of ["{}\n", "[]\n"]) {
    const log = new LogFile(file);
    await log.append(Buffer.from(line));
    await log.close();
  }
  assert.equal(readFileSync(file, "utf8"), '{"half\n{}\n[]\n');
});
