import assert from "node:assert/strict";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { parse } from "yaml";
import { judgePolicy } from "../../../policy/gates/l7.ts";
import { guardedMock, startGateway } from "../../support/gateway.ts";
import { policy, snapshotOf } from "../../support/manifests.ts";
import { OFFICIAL_CLIENTS } from "../../support/official-clients.ts";
import { packageProgram } from "../../support/programs.ts";
import { rpc, stateless, toolCall } from "../../support/raw-client.ts";
import { scratchDirectory } from "../../support/scratch.ts";

test("a path rule holds against the real filesystem server", async (t) => {
  const root = scratchDirectory(t);
  for (const name of ["open", "open-not"]) mkdirSync(join(root, name));
  const [note, closed, sibling] = ["open/note", "closed", "open-not/closed"].map((name) => join(root, name));
  for (const file of [closed, sibling]) writeFileSync(file, "untouched");
  const when = `['path', 'paths', 'source', 'destination'].exists(k, k in args && !pathWithin(args[k], '${root}/open'))`;
  // The server itself may use the whole root, so only the rule stands in the way.
  const upstream = {
    type: "process",
    command: [process.execPath, packageProgram("server-filesystem"), root],
    env: {},
  } as const;
  const guard = (mode) => [policy("paths", { mode, defaultAction: "Allow", rules: [{ name: "open-only", when }] })];
  const sidecar = await startGateway(t, { upstream, policies: guard("Enforce") });
  const client = await OFFICIAL_CLIENTS.v1(t, sidecar.url);

  await client.call("write_file", { path: note, content: "mine" });
  assert.match((await client.call("read_multiple_files", { paths: [note] })).content[0].text, /mine/);

  const escapes = [`${root}/open/../closed`, sibling, "closed"];
  const attempts: [string, any][] = [
    ...escapes.map((path): [string, any] => ["write_file", { path, content: "changed" }]),
    ["write_file", { Path: closed, content: "changed" }],
    ["read_multiple_files", { paths: [note, closed] }],
    ["read_multiple_files", { paths: [note, [closed]] }],
    ["read_multiple_files", { PATHS: [closed] }],
    ["move_file", { source: note, destination: join(root, "moved") }],
  ];
  for (const [tool, args] of attempts) {
    const { isError, content } = await client.call(tool, args);
    assert.ok(isError);
    assert.match(content[0].text, /denied by egress policy.*rule 'open-only'/);
  }
  await assert.rejects(client.call("write_file", { path: note, Path: closed, content: "changed" }), /letter case/);
  for (const file of [closed, sibling]) assert.equal(readFileSync(file, "utf8"), "untouched");
  assert.deepEqual(readdirSync(root, { recursive: true }).sort(), [
    "closed",
    "open",
    "open-not",
    "open-not/closed",
    "open/note",
  ]);
  assert.doesNotMatch(sidecar.logText(), /\/closed/);

  sidecar.apply({ policies: guard("Audit") });
  for (const path of escapes) {
    assert.equal(
      (await client.call("read_text_file", { path })).content[0].text,
      "untouched",
      "the escape is a real one",
    );
  }
});

test("the manual's rule closes a folder inside an open one, for lists too", async (t) => {
  const manual = readFileSync(join(import.meta.dirname, "../../../docs/argument-rules.md"), "utf8");
  const rules = parse(/^- name: all-but-keys[^`]+/m.exec(manual)![0]);
  const { client, server } = await guardedMock(t, { policies: [policy("p", { defaultAction: "Allow", rules })] });
  const [open, key] = ["/data/a", "/data/keys/k"];
  for (const paths of [key, [key], [open, key], [key, open], [open, "/etc"], [open, "/data/x/../keys/k"], []])
    assert.match(textOf(await client.send(toolCall("echo", { paths }))), /rule 'all-but-keys'/);
  assert.deepEqual(server.toolCalls, []);
  await client.send(toolCall("echo", { paths: [open, "/data/keys2"] }));
  assert.equal(server.toolCalls.length, 1);
});

const inputSchema = { type: "object", properties: { region: { type: "string", "x-mcp-header": "Region" } } };
const tools = ["query", "drop"].map((name) => ({ name, inputSchema }));
const region = (...values) => [{ name: "Mcp-Param-Region", values }];
const selecting = (headers, rest = {}) => [
  policy("p", { upstreams: [{ name: "u", headers, tools: { deny: ["drop"] } }], ...rest }),
];
const mirrored = (tool, value) => stateless(toolCall(tool, { region: value }), { "mcp-param-region": value });
const textOf = ({ message }: any) => message.result.content[0].text;

test("a header allow never outranks a tool deny, and matches only a checked header", async (t) => {
  const { client, server } = await guardedMock(t, { mock: { tools }, policies: selecting({ allow: region("eu-*") }) });
  assert.match(textOf(await client.send(...mirrored("drop", "eu-1"))), /matched a deny rule/);
  assert.doesNotMatch(textOf(await client.send(...mirrored("query", "us-1"))), /not consulted/);
  const old = await client.send(toolCall("query", { region: "eu-1" }), { headers: { "mcp-param-region": "eu-1" } });
  assert.match(textOf(old), /header rules not consulted/);
  await client.send(...stateless(toolCall("query", { region: "us-1" }), { "mcp-param-region": "eu-1" }));
  assert.deepEqual(server.toolCalls, []);
  await client.send(...mirrored("query", "eu-1"));
  assert.equal(server.toolCalls.length, 1);
});

test("a header deny is not dodged by an older revision, another letter case or another type", async (t) => {
  const policies = selecting(
    { deny: region("us-*"), requireApproval: region("ap-*"), allow: region("*") },
    { defaultAction: "Allow" },
  );
  const { client, server } = await guardedMock(t, { mock: { tools }, policies });
  assert.match(
    textOf(await client.send(...mirrored("query", "us-1"))),
    /header 'mcp-param-region' matched a deny rule/,
  );
  assert.match(textOf(await client.send(toolCall("query", { region: "us-1" }))), /matched a deny rule/);
  assert.match(textOf(await client.send(toolCall("query", { region: "ap-1" }))), /matched a require-approval rule/);
  await client.send(toolCall("query", { Region: "us-1" }));
  await client.send(toolCall("query", { region: ["us-1"] }));
  assert.deepEqual(server.toolCalls, []);
  await client.send(toolCall("query", { region: "eu-1" }));
  await client.send(toolCall("query", {}));
  assert.equal(server.toolCalls.length, 2);
});

test("a header deny denies when the tool's definition cannot be had", () => {
  const snapshot = snapshotOf({ policies: selecting({ deny: region("us-*") }, { defaultAction: "Allow" }) });
  const call = { method: "tools/call", tool: "query", arguments: { region: "eu-1" } };
  const effects = [undefined, tools[0]].map(
    (tool) => judgePolicy(snapshot.policies[0], call, { now: 0, tool }, snapshot).effect,
  );
  assert.deepEqual(effects, ["deny", "allow"]);
});

test("only a tool that a header could admit stays listed", async (t) => {
  const { client, sidecar } = await guardedMock(t, { mock: { tools: [...tools, "plain"] } });
  const listed = async (headers) => {
    sidecar.apply({ policies: selecting(headers) });
    return (await client.send(rpc("tools/list"))).message.result.tools.map(({ name }) => name);
  };
  assert.deepEqual(await listed({ allow: region("eu-*") }), ["query"]);
  assert.deepEqual(await listed({ deny: region("us-*") }), []);
});

test("a rule on annotations is given the server's definition", async (t) => {
  const mock = { tools: [{ name: "look", annotations: { readOnlyHint: true } }, "change"] };
  const policies = [
    policy("p", { defaultAction: "Allow", rules: [{ name: "read-only", when: "!tool.annotations.readOnlyHint" }] }),
  ];
  const { client, server } = await guardedMock(t, { mock, policies });
  for (const tool of ["look", "change"]) await client.send(toolCall(tool));
  assert.deepEqual(
    server.toolCalls.map(({ name }) => name),
    ["look"],
  );
});
