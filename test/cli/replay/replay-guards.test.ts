import assert from "node:assert/strict";
import { test } from "node:test";
import { digestOf } from "../../../policy/match/digest.ts";
import { manifestYaml, serverYaml } from "../../support/cli/hangar.ts";
import { startRecordingServer } from "../../support/recording-server.ts";
import { AUTH, brief, logOf, type Request, replayOf } from "../../support/cli/replay-traffic.ts";

const pinOf = (name: string) => digestOf({ name, inputSchema: { type: "object" } });
const WRONG_PIN = "a".repeat(64);
const PINS = { echo: pinOf("echo"), write_file: WRONG_PIN };
const [OPEN, SECRET] = [{ uri: "file:///open/a" }, { uri: "file:///secret/a" }];
const NO_DEFINITION = "undetermined 1 the tool's definition";
const NO_URI = "undetermined 1 the resource's URI";
const blockOf = (server: string, spec: object) => manifestYaml("MCPBlock", server, { servers: [server], ...spec });

const SPECS = {
  open: { auth: AUTH },
  blocked: {},
  pinned: { toolProjection: { pins: PINS } },
  listed: { promptAccess: { deny: ["secret"] }, resourceAccess: { deny: ["file:///secret/*"] } },
  withdrawn: { toolProjection: { withdrawnPrompts: ["secret"], withdrawnResources: [SECRET.uri] } },
  granted: { auth: AUTH, resourceAccess: { grants: [{ subjects: ["group:dba"], allow: ["*"] }] } },
  limited: { auth: { ...AUTH, allowAnonymous: true }, rateLimits: [{ requestsPerMinute: 1 }] },
  tenant: {
    auth: AUTH,
    toolProjection: { pins: { echo: WRONG_PIN }, tenantOverrides: { acme: { pins: { echo: pinOf("echo") } } } },
  },
};

test("replay of blocks, pins, prompts and resources", async (t) => {
  const upstream = await startRecordingServer();
  t.after(() => upstream.close());
  const server = (name: string, spec = SPECS[name]) =>
    serverYaml(name, { mode: "remote", endpoint: upstream.url, ...spec });
  const before = [...Object.keys(SPECS).map((name) => server(name)), blockOf("blocked", { tools: ["write_*"] })];
  const log = await logOf(t, before, [
    ["open", "echo", {}, "dba"],
    ["open", "echo", {}, "bot"],
    ["open", { prompt: "greet" }, {}, "dba"],
    ["open", { prompt: "greet" }, {}, "bot"],
    ["open", { prompt: "secret" }, {}, "bot"],
    ["open", OPEN, {}, "bot"],
    ["blocked", "echo"],
    ["blocked", "write_file"],
    ...["echo", "read_file", "write_file"].map((tool): Request => ["pinned", tool]),
    ...["listed", "withdrawn"].flatMap((name) =>
      [{ prompt: "greet" }, { prompt: "secret" }, OPEN, SECRET].map((subject): Request => [name, subject]),
    ),
    ["granted", OPEN, {}, "dba"],
    ["tenant", "echo", {}, "dba"],
    ["limited", "echo", {}, "dba"],
    ["limited", "echo"],
  ]);
  const fate = async (name: string, spec: object, ...others: string[]) =>
    brief(await replayOf([server(name, spec), ...others], log));
  const underBlock = (spec: object) => fate("open", SPECS.open, blockOf("open", spec));

  await t.test("the same files change nothing", async () => {
    const { groups, calls, unchanged } = await replayOf(before, log);
    assert.deepEqual([groups, calls, unchanged], [[], 23, 23]);
  });

  await t.test("a block stops the tools and callers that it names, and with no tools all else too", async () => {
    assert.deepEqual(await underBlock({ tools: ["*"] }), ["echo bot allow deny 1", "echo dba allow deny 1"]);
    assert.deepEqual(await underBlock({ tenants: ["acme"] }), ["echo dba allow deny 1", "greet dba allow deny 1"]);
    assert.deepEqual(await underBlock({ principals: ["bot"] }), [
      "echo bot allow deny 1",
      "greet bot allow deny 1",
      "resources/read bot allow deny 1",
      "secret bot allow deny 1",
    ]);
  });

  await t.test("a block's expiry is compared with the time of each call", async () => {
    const records = log.map((line) => JSON.parse(line));
    const call = records.find(({ server, tool, outcome }) => server === "open.default" && tool && outcome);
    const twins = ["2020", "2022", "2023"].map((year) =>
      JSON.stringify({ ...call, produced_by: year, occurred_at: `${year}-01-01T00:00:00.000Z` }),
    );
    const files = [server("open"), blockOf("open", { expiresAt: "2022-01-01T00:00:00Z" })];
    assert.deepEqual(brief(await replayOf(files, [...log, ...twins])), ["echo dba allow deny 1"]);
  });

  await t.test("a block that left the files is lifted, but one that was never in them may stand", async () => {
    assert.deepEqual(await fate("blocked", {}), ["write_file deny allow 1"]);
    const madeAtRunTime = log.map((line) =>
      line.includes('"outcome"') ? line.replace("MCPBlock/default/blocked", "MCPBlock/default/other") : line,
    );
    assert.deepEqual(brief(await replayOf([server("blocked")], madeAtRunTime)), [
      "write_file deny undetermined 1 whether this block, which the files do not hold, would stand",
    ]);
  });

  await t.test("a new pin needs the definition, and a lifted or a missing one does not", async () => {
    const pinned = (toolProjection: object) => fate("pinned", { toolProjection });
    assert.deepEqual(await pinned({ pins: { ...PINS, read_file: WRONG_PIN, write_file: pinOf("write_file") } }), [
      `read_file allow ${NO_DEFINITION}`,
      `write_file deny ${NO_DEFINITION}`,
    ]);
    assert.deepEqual(await pinned({ pins: { echo: PINS.echo } }), ["write_file deny allow 1"]);
    assert.deepEqual(await pinned({ pins: PINS, digestEnforcement: "Warn" }), ["write_file deny allow 1"]);
    assert.deepEqual(await pinned({ pins: PINS, unpinned: "Block" }), ["read_file allow deny 1"]);
  });

  await t.test("a prompt's name settles its rules, and its callers are listed together", async () => {
    assert.deepEqual(await fate("open", { auth: AUTH, promptAccess: { allow: [] } }), [
      "greet bot allow deny 1",
      "greet dba allow deny 1",
      "secret bot allow deny 1",
    ]);
    const toolProjection = { ...SPECS.withdrawn.toolProjection, withdrawnPrompts: ["greet"] };
    assert.deepEqual(await fate("withdrawn", { toolProjection }), ["greet allow deny 1", "secret deny allow 1"]);
  });

  await t.test("a resource's rules are settled only if they are the same or gone", async () => {
    for (const name of ["listed", "withdrawn"])
      assert.deepEqual(await fate(name, {}), ["resources/read deny allow 1", "secret deny allow 1"]);
    assert.deepEqual(await fate("listed", { ...SPECS.listed, resourceAccess: { deny: ["file:///open/*"] } }), [
      `resources/read allow ${NO_URI}`,
      `resources/read deny ${NO_URI}`,
    ]);
    assert.deepEqual(await fate("open", { auth: AUTH, toolProjection: { withdrawnResources: [SECRET.uri] } }), [
      `resources/read bot allow ${NO_URI}`,
    ]);
  });

  await t.test("with auth taken away, a caller's grant, pin and budget no longer speak for it", async () => {
    assert.deepEqual(await fate("granted", { ...SPECS.granted, auth: undefined }), [
      `resources/read dba allow ${NO_URI}`,
    ]);
    assert.deepEqual(await fate("tenant", { ...SPECS.tenant, auth: undefined }), [`echo dba allow ${NO_DEFINITION}`]);
    assert.deepEqual(await fate("limited", { ...SPECS.limited, auth: undefined }), [
      "echo allow undetermined 1 how much room the rate limit would have had",
      "echo dba allow undetermined 1 how much room the rate limit would have had",
    ]);
  });

  await t.test("a damaged copy of a snapshot does not hide a sound one", async () => {
    const applied = log.map((line) => JSON.parse(line)).filter(({ event_type }) => event_type === "SnapshotApplied");
    const damaged = applied.map((record) =>
      JSON.stringify({ ...record, produced_by: "other", snapshot: { ...record.snapshot, guards: {} } }),
    );
    const rest = log.filter((line) => !line.includes('"SnapshotApplied"'));
    const sound = applied.map((record) => JSON.stringify(record));
    const edited = [server("pinned", { ...SPECS.pinned, promptAccess: { deny: ["x"] } })];
    assert.deepEqual(brief(await replayOf(edited, [...sound, ...damaged, ...rest])), []);
    assert.equal((await replayOf(edited, [...damaged, ...rest])).undetermined, 2);
    const nesting = `"snapshot":{"deep":${"[".repeat(20_000)}${"]".repeat(20_000)},`;
    const deep = damaged.map((line) => line.replace('"snapshot":{', nesting));
    assert.deepEqual(brief(await replayOf(edited, [...deep, ...sound, ...rest])), []);
  });
});
