import assert from "node:assert/strict";
import { test } from "node:test";
import { sha256 } from "../../../policy/hash.ts";
import { clientAs, KEYED_AUTH } from "../../support/callers.ts";
import { guardedMock } from "../../support/gateway.ts";
import { toolCall } from "../../support/raw-client.ts";

test("a reader of the log finds no arguments, by hashing a guess or by sending it as another caller", async (t) => {
  const { sidecar } = await guardedMock(t, { spec: { auth: KEYED_AUTH } });
  for (const principal of ["ci", "ci", "dba", "guest", undefined] as const)
    await clientAs(sidecar.url, principal).send(toolCall("echo", { pin: "1234" }));
  assert.ok(!sidecar.logText().includes(sha256('{"pin":"1234"}')), "the plain hash is in the log");
  const hashes = sidecar.verdicts().map(({ arguments_hash: hash }) => hash);
  assert.deepEqual(
    hashes.map((hash) => hashes.indexOf(hash)),
    [0, 0, 2, 3, 4],
  );
});

test("a verdict says that there were no arguments, which its hash cannot show", async (t) => {
  const { sidecar, client } = await guardedMock(t);
  const laterRound = toolCall("echo", {});
  Object.assign(laterRound.params, { inputResponses: { name: { action: "decline" } } });
  for (const body of [toolCall("echo", {}), laterRound, toolCall("echo", { a: 1 })]) await client.send(body);
  assert.deepEqual(
    sidecar.verdicts().map(({ arguments_empty: isEmpty }) => isEmpty),
    [true, true, undefined],
  );
});
