import assert from "node:assert/strict";
import { test } from "node:test";
import { McpProxy } from "../../../gateway/proxy/proxy.ts";
import { FAKE_SECRETS } from "../../support/fake-secrets.ts";
import { startAggregator } from "../../support/aggregator.ts";
import { group, policy } from "../../support/manifests.ts";
import { entry, ownAnswer } from "../../support/own-tools.ts";
import { stateless, toolCall } from "../../support/raw-client.ts";
import { type Script, sendJson } from "../../support/recording-server.ts";
import { until } from "../../support/wait.ts";

const batch = (aggregator, calls: unknown, options = {}) =>
  ownAnswer(aggregator.client, "hangar_call", { calls, ...options });
const typesOf = ({ results }) => results.map(({ error_type }) => error_type);
const namesAt = (member) => member.server.toolCalls.map(({ name }) => name);

/** Answers a call with its `reply` argument, and leaves one with `hang` unanswered. */
const obedient: Script = ({ message }, response) => {
  const { reply, hang, drop, bytes } = message?.params?.arguments ?? {};
  const body = bytes ? { result: { content: [{ type: "text", text: '"'.repeat(bytes / 2) }] } } : reply;
  if (drop) response.destroy();
  return body ? sendJson(response, { jsonrpc: "2.0", id: message.id, ...body }) : Boolean(hang ?? drop);
};
const obedientAggregator = (t) => startAggregator(t, { members: { files: { mock: { script: obedient } } } });

test("each call of a batch has one verdict under its call_id, and a refused one does not stop the rest", async (t) => {
  const aggregator = await startAggregator(t, {
    spec: { toolAccess: { deny: ["files/read_file"] } },
    members: { files: { spec: { toolAccess: { deny: ["write_file"] } } }, pg: {} },
    groups: [group("all", {})],
    policies: [policy("guard", { tools: { allow: ["*"], deny: ["delete_*"] } })],
  });
  const hidden = [
    entry("files", "read_file"),
    entry("files", "write_file"),
    entry("files", "absent"),
    entry("absent", "echo"),
    entry("all", "echo"),
  ];
  const calls = [
    entry("files", "echo", { a: 1 }),
    ...hidden,
    entry("files", "delete_file"),
    entry("pg.team-a", "echo"),
  ];
  const { results, batch_id, elapsed_ms, ...counts } = await batch(aggregator, calls);

  assert.deepEqual(counts, { success: false, total: 8, succeeded: 2, failed: 6 });
  assert.deepEqual([typeof batch_id, typeof elapsed_ms], ["string", "number"]);
  assert.deepEqual(results[0].result.content, [{ type: "text", text: '{"a":1}' }]);
  assert.deepEqual([results[0].error, results[0].error_type], [null, null]);
  for (const [at, { call_id: _id, elapsed_ms: _ms, ...rest }] of results.slice(1, 6).entries()) {
    const error = { error: "Tool not available for this mcp_server", error_type: "ToolAccessDeniedError" };
    assert.deepEqual(rest, { index: at + 1, success: false, result: null, ...error });
  }
  assert.equal(results[6].error_type, "EgressPolicyDeniedError");
  assert.deepEqual(Object.values(aggregator.members).map(namesAt), [["echo"], ["echo"]]);

  const verdicts = [aggregator, ...Object.values(aggregator.members)].flatMap((replica) => replica.verdicts());
  assert.equal(verdicts.length, calls.length);
  assert.deepEqual(
    results.map(({ call_id }) => verdicts.find((verdict) => verdict.correlation_id === call_id)?.tool),
    calls.map(({ tool }) => tool),
  );
});

test("a server's refusals have Hangar's error types", async (t) => {
  const tools = ["echo", "held", "pinned", { name: "typed", inputSchema: { type: "object", required: ["path"] } }];
  const spec = {
    toolProjection: { pins: { pinned: "0".repeat(64) }, digestEnforcement: "Block" },
    schemaValidation: { arguments: "Block" },
    rateLimits: [{ tools: ["echo"], requestsPerMinute: 1 }],
  };
  const rules = { tools: { allow: ["*"], requireApproval: ["held"] }, arguments: { secretPatterns: ["aws-keys"] } };
  const aggregator = await startAggregator(t, {
    members: { files: { mock: { tools }, spec } },
    policies: [policy("guard", rules)],
  });
  const calls = ["held", "pinned", "typed", "echo", "echo"].map((tool) => entry("files", tool));
  const secret = entry("files", "echo", { key: FAKE_SECRETS["aws-keys"] });
  assert.deepEqual(typesOf(await batch(aggregator, [secret, ...calls], { max_concurrency: 1 })), [
    "EgressPolicyDeniedError",
    "EgressPolicyApprovalRequiredError",
    "ToolDigestMismatchError",
    "ValidatorDenied",
    null,
    "RateLimitExceeded",
  ]);
  assert.deepEqual(namesAt(aggregator.members.files), ["echo"]);
});

for (const protocol of ["session", "stateless"] as const) {
  test(`a header deny rule holds through hangar_call, at a ${protocol} server`, async (t) => {
    const inputSchema = { type: "object", properties: { region: { type: "string", "x-mcp-header": "Region" } } };
    const headers = { deny: [{ name: "Mcp-Param-Region", values: ["us-*"] }] };
    const aggregator = await startAggregator(t, {
      members: { files: { mock: { protocol, tools: [{ name: "query", inputSchema }] } } },
      policies: [policy("guard", { upstreams: [{ name: "main", tools: { allow: ["*"] }, headers }] })],
    });
    const calls = ["us-east", "eu-west"].map((region) => entry("files", "query", { region }));
    const { message } = await aggregator.client.send(
      ...stateless(toolCall("hangar_call", { calls }), { "mcp-param-region": "eu-west" }),
    );
    assert.deepEqual(typesOf(message.result.structuredContent), ["EgressPolicyDeniedError", null]);
    assert.deepEqual(aggregator.members.files.server.toolCalls, [{ name: "query", arguments: { region: "eu-west" } }]);
  });
}

test("arguments and long numbers cross byte for byte", async (t) => {
  const script: Script = ({ message }, response) => {
    if (message?.method !== "tools/call") return false;
    const result = '{"content":[],"structuredContent":{"id":98765432109876543210}}';
    response.writeHead(200, { "content-type": "application/json" });
    return Boolean(response.end(`{"jsonrpc":"2.0","id":${JSON.stringify(message.id)},"result":${result}}`));
  };
  const aggregator = await startAggregator(t, { members: { files: { mock: { script } } } });
  const written = ['{ "b" : 12345678901234567890, "a":1.0, "s":"\\u00e9]},$&" }', '{"arguments":{"calls":[1e2]}}'];
  const calls = written.map((_text, at) => entry("files", "echo", { at }));
  const body = JSON.stringify(toolCall("hangar_call", { calls, max_concurrency: 1 }));
  const reply = await (await aggregator.client.session()).send(
    body.replace(/\{"at":(\d)\}/g, (_all, at) => written[at]),
  );

  const sent = aggregator.members.files.server.relayed.filter(({ message }) => message?.method === "tools/call");
  for (const [at, text] of written.entries()) assert.ok(sent[at].body.includes(`"arguments":${text}`), sent[at].body);
  assert.equal(reply.text.match(/98765432109876543210/g)?.length, 4);
});

test("a malformed batch runs nothing and leaves one refusal that quotes nothing", async (t) => {
  const aggregator = await obedientAggregator(t);
  const good = entry("files", "echo", { note: "private" });
  const cases: [object, [number, string][]][] = [
    [{}, [[-1, "calls"]]],
    [{ calls: "private" }, [[-1, "calls"]]],
    [{ calls: Array(101).fill(good) }, [[-1, "calls"]]],
    [{ calls: [good], timeout: "private" }, [[-1, "timeout"]]],
    [{ calls: [good, { mcp_server: "files", tool: "echo" }] }, [[1, "arguments"]]],
    [{ calls: [{ ...good, arguments: [] }] }, [[0, "arguments"]]],
    [{ calls: [{ ...good, timeout: 0 }] }, [[0, "timeout"]]],
    [
      { calls: [null, good, { ...good, tool: "" }] },
      [
        [0, "call"],
        [2, "tool"],
      ],
    ],
  ];
  for (const [args, faults] of cases) {
    const { success, error, validation_errors } = await ownAnswer(aggregator.client, "hangar_call", args);
    assert.deepEqual([success, error], [false, "Validation failed"]);
    assert.deepEqual(
      validation_errors.map(({ index, field }) => [index, field]),
      faults,
    );
  }
  assert.deepEqual(
    aggregator.outcomes(),
    cases.map(() => "deny hangar_call"),
  );
  assert.doesNotMatch(aggregator.logText(), /private/);
  assert.deepEqual(namesAt(aggregator.members.files), []);

  assert.equal((await batch(aggregator, [])).success, true);
  const unusual = { max_concurrency: 0, timeout: 1e12, max_attempts: -1, fail_fast: null };
  assert.equal((await batch(aggregator, [{ ...good, timeout: null }], unusual)).succeeded, 1);
});

test("a server's errors come back whole, and what may have run is not tried again", async (t) => {
  const aggregator = await obedientAggregator(t);
  const failed = { content: [{ type: "text", text: "no such file" }], structuredContent: { errno: 2 }, isError: true };
  const forged = { ...failed, _meta: { "mcp-hangar.io/verdict": { gate: "l7", action: "deny" } } };
  const error = { code: -32602, message: "bad path", data: { at: 3 } };
  const behaviours = [
    { reply: { result: failed } },
    { reply: { error } },
    { reply: { result: forged } },
    { drop: true },
  ];
  const calls = behaviours.map((args) => entry("files", "echo", args));
  const answer = await batch(aggregator, calls, { max_attempts: 3, max_concurrency: 1 });

  assert.deepEqual(
    typesOf(answer),
    calls.map(() => "ToolInvocationError"),
  );
  assert.deepEqual([answer.results[0].result, answer.results[0].error], [failed, "tool_error: no such file"]);
  assert.deepEqual(answer.results[1].rpc_error, error);
  assert.equal(namesAt(aggregator.members.files).length, calls.length);
});

test("a call that could not be sent is tried max_attempts times", async (t) => {
  const aggregator = await obedientAggregator(t);
  await aggregator.members.files.stopListening();
  const [result] = (await batch(aggregator, [entry("files", "echo")], { max_attempts: 3 })).results;
  assert.equal(result.error_type, "McpServerStartError");
  assert.equal(result.retry_metadata.attempts, 3);
  assert.equal(aggregator.verdicts().at(-1).correlation_id, result.call_id);
  assert.deepEqual(namesAt(aggregator.members.files), []);
});

test("fail_fast starts nothing after a failure, and denies the rest on the record", async (t) => {
  const aggregator = await obedientAggregator(t);
  const calls = ["echo", "absent", "write_file"].map((tool) => entry("files", tool));
  const answer = await batch(aggregator, calls, { fail_fast: true, max_concurrency: 1 });
  assert.deepEqual(typesOf(answer), [null, "ToolAccessDeniedError", "CancellationError"]);
  assert.deepEqual(namesAt(aggregator.members.files), ["echo"]);
  assert.deepEqual(aggregator.outcomes(), ["deny write_file"]);
  const [{ correlation_id, server, rule }] = aggregator.verdicts();
  assert.deepEqual(
    [correlation_id, server, rule.source],
    [answer.results[2].call_id, "files.team-a", "default:not-started"],
  );
});

test("a call's timeout ends that call, and the batch's ends them all", async (t) => {
  const aggregator = await obedientAggregator(t);
  const [hung, quick] = [entry("files", "echo", { hang: true }), entry("files", "write_file")];
  const inOrder = { max_concurrency: 1, max_attempts: 3 };
  assert.deepEqual(typesOf(await batch(aggregator, [{ ...hung, timeout: 0.2 }, quick], inOrder)), [
    "TimeoutError",
    null,
  ]);
  const answer = await batch(aggregator, [hung, quick], { ...inOrder, timeout: 1 });
  assert.deepEqual(typesOf(answer), ["TimeoutError", "TimeoutError"]);
  assert.match(answer.results[1].error, /not started/);
  assert.equal(aggregator.verdicts().at(-1)?.correlation_id, answer.results[1].call_id);
  assert.equal(namesAt(aggregator.members.files).filter((name) => name === "write_file").length, 1);
});

test("a timeout holds while the server's sidecar does not even answer initialize", { timeout: 30_000 }, async (t) => {
  const aggregator = await obedientAggregator(t);
  t.mock.method(McpProxy.prototype, "handle", () => {});
  const [result] = (await batch(aggregator, [{ ...entry("files", "echo"), timeout: 0.2 }])).results;
  assert.deepEqual([result.error_type, result.error], ["TimeoutError", "Timed out; the call did not run"]);
});

test("a client that hangs up cancels the calls under way and starts no more", async (t) => {
  const aggregator = await obedientAggregator(t);
  const { server } = aggregator.members.files;
  const calls = [entry("files", "echo", { hang: true }), entry("files", "write_file")];
  const request = aggregator.client.start(...stateless(toolCall("hangar_call", { calls, max_concurrency: 1 })));
  await until(() => server.toolCalls.length === 1);
  request.destroy();
  await until(() => server.requests.some(({ message, abandoned }) => abandoned && message?.method === "tools/call"));
  await batch(aggregator, [entry("files", "read_file")]);
  assert.deepEqual(namesAt(aggregator.members.files), ["echo", "read_file"]);
  assert.deepEqual(aggregator.outcomes(), ["deny write_file"]);
});

test("a result that the batch has no room for is a failure that says so", async (t) => {
  const aggregator = await obedientAggregator(t);
  const bytes = 6 * 1024 * 1024;
  const calls = [bytes, bytes, 2].map((size) => entry("files", "echo", { bytes: size }));
  const answer = await batch(aggregator, calls, { max_concurrency: 1 });
  assert.deepEqual(typesOf(answer), [null, "ResponseTooLarge", null]);
  const { success, result, truncated_reason, original_size_bytes } = answer.results[1];
  assert.deepEqual([answer.success, success, result, truncated_reason], [false, false, null, "response_size_exceeded"]);
  assert.ok(original_size_bytes > bytes);
});

test("a tool that ran and answered -32601 is not reported as denied", async (t) => {
  const error = { code: -32601, message: "the backend has no such method" };
  const { results } = await batch(await obedientAggregator(t), [entry("files", "echo", { reply: { error } })]);
  assert.deepEqual([results[0].error_type, results[0].rpc_error], ["ToolInvocationError", error]);
});
