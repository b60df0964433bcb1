import assert from "node:assert/strict";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { SharedDefinitions, SharedLists } from "../../../gateway/catalog/shared-lists.ts";
import { filterContent } from "../../../gateway/filters/content-filter.ts";
import { RateLimits } from "../../../gateway/limits/rate-limits.ts";
import { parseServerMessage } from "../../../lib/mcp/message.ts";
import { guardedMock, startGateway } from "../../support/gateway.ts";
import { guardrail, policy, snapshotOf } from "../../support/manifests.ts";
import { OFFICIAL_CLIENTS } from "../../support/official-clients.ts";
import { packageProgram } from "../../support/programs.ts";
import { rpc, stateless, toolCall } from "../../support/raw-client.ts";
import { sendJson } from "../../support/recording-server.ts";
import { scratchDirectory } from "../../support/scratch.ts";
import { until } from "../../support/wait.ts";

const CARD = "4111111111111111";
const IBAN = "DE89 3704 0044 0532 0130 00";
const SOUGHT = {
  secretPatterns: ["card-numbers", "ibans"],
  patterns: [
    { name: "staff-id", regex: String.raw`\bEMP-\d{6}\b` },
    // These two would also match the protocol's own revisions and version.
    { name: "birth-date", regex: String.raw`\d{4}-\d\d-\d\d` },
    { name: "grade", regex: String.raw`^\d\.\d$` },
  ],
};
const seeking = (rules: object, name = "p") => policy(name, { defaultAction: "Allow", ...rules });
const own = (regex: string, name = "own") => ({ patterns: [{ name, regex }] });
const reply = (data: string) => `{"jsonrpc":"2.0","id":1,"result":{"content":[],"structuredContent":${data}}}`;
const screen = (text: string, policies, context = {}) =>
  filterContent(parseServerMessage(text), text, { snapshot: snapshotOf({ policies }), ...context });

test("the real filesystem server's results are redacted and its calls denied, and the log has names alone", async (t) => {
  const directory = scratchDirectory(t);
  const [path, copy] = [join(directory, "people"), join(directory, "copy")];
  writeFileSync(path, `"Né"\tEMP-123456\n${CARD}\n${IBAN}\nEMP-12 ok`);
  const command = [process.execPath, packageProgram("server-filesystem"), directory];
  const sidecar = await startGateway(t, {
    upstream: { type: "process", command, env: {} },
    policies: [seeking({ arguments: SOUGHT, results: SOUGHT })],
    spec: { audit: { arguments: "Redacted" } },
  });
  const client = await OFFICIAL_CLIENTS.v1(t, sidecar.url);
  await client.toolNames();

  assert.equal(
    (await client.call("read_text_file", { path })).content[0].text,
    '"Né"\t[REDACTED:staff-id]\n[REDACTED:card-numbers]\n[REDACTED:ibans]\nEMP-12 ok',
  );
  const record = await until(() => sidecar.records().find(({ event_type }) => event_type === "ToolResultFiltered"));
  assert.deepEqual(record.secret_groups, ["staff-id", "card-numbers", "ibans"]);
  assert.deepEqual([record.rule.field, record.rule.pattern], ["results.patterns", "staff-id"]);

  for (const [content, name] of [
    ["a\nEMP-123456", "staff-id"],
    [Number(CARD), "card-numbers"],
    [IBAN, "ibans"],
  ]) {
    const refusal = await client.call("write_file", { path: copy, content }).catch((error) => error.message);
    assert.match(JSON.stringify(refusal), new RegExp(`matching '${name}'`));
    assert.equal(JSON.parse(sidecar.verdicts().at(-1).arguments_redacted).content.at(-1), "]");
  }
  assert.ok(!existsSync(copy));
  await client.call("write_file", { path: copy, content: "EMP-12" });
  assert.ok(existsSync(copy));

  sidecar.apply({ policies: [seeking({ results: { ...SOUGHT, action: "Deny" } })] });
  assert.match((await client.call("read_text_file", { path })).content[0].text, /^Result withheld: .*'staff-id'/);
  const written = JSON.stringify([sidecar.logText(), sidecar.diagnostics, sidecar.reports]);
  for (const value of ["EMP-123456", CARD, IBAN]) assert.ok(!written.includes(value), value);
});

test("a request is searched wherever it carries data, but not in the protocol's own fields", async (t) => {
  const { sidecar, server, client } = await guardedMock(t, { policies: [seeking({ arguments: SOUGHT })] });
  const echo = toolCall("echo", { text: "hi" });
  for (const message of [
    { ...echo, params: { ...echo.params, _meta: { note: "EMP-123456" } } },
    { ...echo, params: { ...echo.params, inputResponses: { q: { action: "accept", content: { n: Number(CARD) } } } } },
    rpc("prompts/get", { name: "p", arguments: { who: "EMP-123456" } }),
    rpc("resources/read", { uri: "staff://EMP-123456" }),
  ]) {
    await client.send(...stateless(message));
    assert.match(sidecar.verdicts().at(-1).rule.field, /^arguments\.deny\./, JSON.stringify(message));
  }
  const [answered, options] = stateless({ ...echo, params: { ...echo.params, inputResponses: { q: { n: "@" } } } });
  await client.send(JSON.stringify(answered).replace('"@"', "6205500000000000004"), options);
  assert.equal(sidecar.verdicts().at(-1).rule.pattern, "card-numbers");
  assert.ok(!/EMP-|4111|62055/.test(JSON.stringify(server.requests.map(({ message }) => message))));
  for (const message of [{ ...echo, id: "2026-01-01" }, rpc("resources/read", { uri: "staff://all" })]) {
    await client.send(...stateless(message));
    assert.equal(sidecar.verdicts().at(-1).outcome, "allow");
  }
});

test("a caller whose results were costly to search runs out of their share", async (t) => {
  const result = { content: [{ type: "text", text: "a".repeat(100_000) }] };
  const script = ({ message }, response) =>
    message?.method === "tools/call" && sendJson(response, { jsonrpc: "2.0", id: message.id, result });
  const { client } = await guardedMock(t, { policies: [seeking({ results: own("a*b|a") })], mock: { script } });
  const answer = async () => (await client.send(...stateless(toolCall("echo")))).text;
  assert.match(await answer(), /Result withheld: .*over the limit/);
  const fiveAtOnce = await Promise.all(Array.from({ length: 5 }, answer));
  assert.match(fiveAtOnce.join(), /Result withheld: [^"]*wait 10 seconds/);
});

test("an approver's copy hides what a policy in Audit seeks", async (t) => {
  const queries: any[] = [];
  const { client } = await guardedMock(t, {
    policies: [seeking({ tools: { requireApproval: ["echo"] } }), seeking({ mode: "Audit", arguments: SOUGHT }, "q")],
    approvalService: (query) => (queries.push(query), { state: "refused", reason: "no" }),
  });
  await client.send(...stateless(toolCall("echo", { "EMP-123456": Number(CARD), n: 7 })));
  assert.equal(queries[0].call.copy, '{"[REDACTED:staff-id]":"[REDACTED:card-numbers]","n":7}');
  assert.ok(!/EMP-|411111/.test(JSON.stringify(queries)));
});

test("a number becomes a string, escapes are decoded, and a key that matches is not named", () => {
  const data = String.raw`{"EMP-123456":{"a":6205500000000000004,"b":"\u0045MP-654321 é"},"c":${CARD}.0,"d":1.50}`;
  const { text, findings } = screen(reply(data), [seeking({ results: SOUGHT })]);
  const hidden = '{"a":"[REDACTED:card-numbers]","b":"[REDACTED:staff-id] é"},"c":"[REDACTED:card-numbers]"';
  assert.equal(text, reply(`{"[REDACTED:staff-id:1]":${hidden},"d":1.50}`));
  assert.doesNotMatch(JSON.stringify(findings), /EMP-/);
});

test("a guardrail's pattern holds beside a policy's of the same name", () => {
  const guardrails = [guardrail("g", { mode: "Enforce", defaultAction: "Allow", results: own("aaa") })];
  const snapshot = snapshotOf({
    clusterPolicies: guardrails,
    policies: [seeking({ mode: "Audit", results: own("bbb") })],
  });
  const { text, findings } = screen(reply('{"x":"aaa bbb"}'), [], { snapshot });
  assert.equal(text, reply('{"x":"[REDACTED:own] bbb"}'));
  assert.equal(findings.length, 2);
});

test("a result too costly to search is withheld, at the cost of its caller alone, and never by Audit", () => {
  const hostile = reply(JSON.stringify({ x: "a".repeat(4 * 1024 * 1024) }));
  const costly = own("a*b|a");
  const rateLimits = new RateLimits({ now: () => 0 });
  const as = (id: string) => ({ rateLimits, caller: { id, issuer: "api-key", type: "user", groups: [] } });
  const audited = screen(hostile, [seeking({ mode: "Audit", results: costly }), seeking({ results: own("z") }, "q")]);
  assert.ok(audited.text === hostile);
  assert.match(audited.findings[0].reasons[0], /could not be searched/);

  const enforced = [seeking({ results: costly })];
  assert.match(screen(hostile, enforced, as("ann")).text!, /Result withheld: .*over the limit of 50000000 steps/);
  rateLimits.chargeCost(as("ann") as any, 60_000_000);
  const long = reply(JSON.stringify({ x: "z".repeat(2_000_000) }));
  assert.match(screen(long, enforced, as("ann")).text!, /Result withheld: .*wait 10 seconds/);
  assert.ok(screen(long, enforced, as("bob")).text === long);
  assert.equal(screen(reply('{"x":"zaz"}'), enforced, as("ann")).text, reply('{"x":"z[REDACTED:own]z"}'));

  const definitions = new SharedDefinitions(JSON.stringify({ tools: [{ name: "t", title: "a".repeat(100_000) }] }));
  const lists = new SharedLists(definitions, snapshotOf({ policies: enforced }));
  assert.equal(lists.listFor("tools", undefined, { now: 0 }), undefined);
});
