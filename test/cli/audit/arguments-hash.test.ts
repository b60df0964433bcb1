import assert from "node:assert/strict";
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { sha256 } from "../../../policy/hash.ts";
import { jsonLinesIn } from "../../support/json-lines.ts";
import { connect } from "../../support/cli/gateways.ts";
import { folderOf, hangar, hangarAsync, ROOT, startRun } from "../../support/cli/hangar.ts";
import { assertPending, approverAt, heldServer } from "../../support/cli/held.ts";

const PIN = { pin: "1234", card: 7 };
const CANONICAL = '{"card":7,"pin":"1234"}';
const confirm = (id: string, log: string, json: string, ...flags: string[]) =>
  hangar(["audit", "confirm", id, log, "--arguments", "-", ...flags], undefined, json);

test("only the state folder's key confirms a call's arguments, across restarts", async (t) => {
  const { args } = await heldServer(t);
  const [state, log] = [folderOf({}), join(folderOf({}), "log")];
  const shown: any[] = [];
  for (let round = 0; round < 2; round++) {
    const run = await startRun(t, [...args, "--audit-log", log, "--state-dir", state]);
    const agent = await connect(t, "session", `${run.origin}/servers/files/mcp`);
    assertPending(await agent.call("write_file", PIN));
    shown.push(...(await approverAt(run).list()));
    await run.stop();
  }
  assert.ok(!(readFileSync(log, "utf8") + JSON.stringify(shown)).includes(sha256(CANONICAL)), "a plain hash is there");
  const verdicts = jsonLinesIn(readFileSync(log, "utf8")).filter(({ outcome, tool }) => outcome && tool);
  const [{ correlation_id: id, arguments_hash: hash, arguments_key_id: keyId }] = verdicts;
  assert.deepEqual(
    [...verdicts, ...shown].map((one) => [one.arguments_hash, one.arguments_key_id, one.approval_id]),
    Array.from({ length: 4 }, () => [hash, keyId, shown[0].approval_id]),
  );

  const key = ["--arguments-key", join(state, "arguments.key")];
  const foreign = ["--arguments-key", join(folderOf({ key: "0".repeat(64) }), "key")];
  assert.equal(statSync(key[1]).mode & 0o777, 0o600);
  const trust = ["--key", join(state, "audit.pub"), "-o", "json"];
  const right = confirm(id, log, JSON.stringify(PIN, null, 2), ...foreign, ...key, ...trust);
  assert.deepEqual(
    [right.status, JSON.parse(right.stdout)],
    [0, { correlationId: id, matches: true, argumentsKeyId: keyId, vouched: true, findings: [] }],
  );
  const wrong = confirm(id, log, CANONICAL.replace("1234", "1235"), ...key);
  assert.deepEqual([wrong.status, wrong.stdout.split(":")[0]], [1, "No match"]);
  for (const [result, message] of [
    [confirm(id, log, CANONICAL, ...foreign), `the key "${keyId}" is needed`],
    [confirm(id, log, "pin=1234", ...key), "it is not JSON"],
    [confirm(id, log, CANONICAL, "--arguments-key", join(state, "audit.pub")), "it is not 64 hex digits"],
  ] as const) {
    assert.deepEqual([result.status, result.stdout, result.stderr.includes(message)], [2, "", true], result.stderr);
  }
});

test("a damaged key stops the run, and is left as it is", async (t) => {
  const { args } = await heldServer(t);
  const state = folderOf({ "arguments.key": "12ab" });
  const { status, stderr } = await hangarAsync([
    "run",
    "--port",
    "0",
    "--admin-port",
    "0",
    ...args,
    "--state-dir",
    state,
  ]);
  assert.deepEqual([status, readFileSync(join(state, "arguments.key"), "utf8")], [1, "12ab"]);
  assert.match(stderr, /arguments\.key is damaged; restore it/);
});

test("a record of schema version 1 is confirmed with no key", () => {
  const log = join(ROOT, "test/formats/v1/records.jsonl");
  const { correlation_id: id } = jsonLinesIn(readFileSync(log, "utf8")).find(
    ({ arguments_hash: hash }) => hash === sha256("{}"),
  );
  assert.deepEqual([confirm(id, log, "{}").status, confirm(id, log, CANONICAL).status], [0, 1]);
});
