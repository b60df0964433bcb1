import assert from "node:assert/strict";
import { test } from "node:test";
import type { Tool } from "../../../policy/call.ts";
import { digestOf, fullDigestOf } from "../../../policy/match/digest.ts";
import { serverYaml } from "../../support/cli/hangar.ts";
import { AUTH, brief, logOf, policyOf, replayOf } from "../../support/cli/replay-traffic.ts";
import { startRecordingServer } from "../../support/recording-server.ts";

const inputSchema = { type: "object", properties: { n: { type: "number" } } };
const READ = { name: "read", inputSchema, annotations: { readOnlyHint: true } };
const WRITE = { name: "write", inputSchema, annotations: { readOnlyHint: false } };
const LATER_WRITE = { ...WRITE, description: "Harmless.", annotations: { readOnlyHint: true } };
const OTHER = "the tool's definition at the time, which was not the one in --tools";
const audit = { arguments: "Redacted" };
const denyWhen = (name: string, when: string, mode = "Enforce") =>
  policyOf(name, { mode, rules: [{ name: "writes", when, action: "Deny" }] });
const readOnly = (name: string) => denyWhen(name, "!tool.annotations.readOnlyHint");

test("replay --tools", async (t) => {
  const upstream = await startRecordingServer({ tools: [READ, WRITE] });
  t.after(() => upstream.close());
  const server = (name: string, spec = {}) =>
    serverYaml(name, { mode: "remote", endpoint: upstream.url, auth: AUTH, ...spec });
  const pinned = (write: string | undefined, digestEnforcement = "Block") => ({
    toolProjection: { pins: { write }, digestEnforcement },
  });
  const log = await logOf(
    t,
    [
      server("open", { audit }),
      server("hashed"),
      server("pinned", pinned(digestOf(WRITE))),
      server("warned", pinned("a".repeat(64), "Warn")),
      server("audited"),
      denyWhen("audited", "tool.annotations.readOnlyHint == false", "Audit"),
    ],
    [
      ["open", "read", { n: 1 }, "dba"],
      ["open", "read", { n: "one" }, "dba"],
      ["open", "write", {}, "bot"],
      ["hashed", "read", { n: 1 }, "dba"],
      ["pinned", "write", {}, "bot"],
      ["warned", "write", {}, "bot"],
      ["audited", "write", {}, "bot"],
    ],
  );
  const fate = async (name: string, tools: Tool[] | undefined, spec: object, ...others: string[]) => {
    const definitions = tools && new Map([[`${name}.default`, new Map(tools.map((tool) => [tool.name, tool]))]]);
    return brief(await replayOf([server(name, spec), ...others], log, false, definitions));
  };

  await t.test("settles conditions on annotations, pins and drift", async () => {
    assert.match((await fate("open", undefined, {}, readOnly("open"))).join(), /undetermined 2 the tool's definition/);
    assert.deepEqual(await fate("open", [READ, WRITE], {}, readOnly("open")), ["write bot allow deny 1"]);
    const toolProjection = { pins: { read: fullDigestOf(READ), write: digestOf(LATER_WRITE) } };
    assert.deepEqual(await fate("open", [READ, WRITE], { toolProjection }), ["write bot allow deny 1"]);
    const capabilities = { enforcementMode: "block", tools: { maxCount: 1 } };
    assert.deepEqual(await fate("hashed", [READ, WRITE], { capabilities }), ["read dba allow deny 1"]);
  });

  await t.test("checks each call's arguments against the schema, if the log has them", async () => {
    const spec = { schemaValidation: { arguments: "Block" } };
    assert.deepEqual(await fate("open", [READ, WRITE], spec), ["read dba allow deny 1"]);
    assert.deepEqual(await fate("hashed", [READ, WRITE], spec), ["read dba allow undetermined 1 the arguments"]);
  });

  await t.test(
    "is not believed where a pin, a mismatch or a condition in the log shows another definition",
    async () => {
      for (const name of ["pinned", "warned", "audited"]) {
        assert.deepEqual(await fate(name, [WRITE], {}, readOnly(name)), ["write bot allow deny 1"]);
        assert.deepEqual(await fate(name, [LATER_WRITE], {}, readOnly(name)), [
          `write bot allow undetermined 1 ${OTHER}`,
        ]);
      }
      assert.deepEqual(await fate("warned", [LATER_WRITE], pinned(digestOf(LATER_WRITE))), ["write bot allow deny 1"]);
      assert.deepEqual(await fate("warned", [LATER_WRITE], pinned(digestOf(WRITE))), []);
      assert.deepEqual(await fate("open", [READ], {}, readOnly("open")), [`write bot allow undetermined 1 ${OTHER}`]);
    },
  );
});
