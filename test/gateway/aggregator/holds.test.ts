import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { sha256 } from "../../../policy/hash.ts";
import { startAggregator } from "../../support/aggregator.ts";
import { entry } from "../../support/own-tools.ts";
import { RawClient, stateless, toolCall } from "../../support/raw-client.ts";
import { sendJson, sseEvent } from "../../support/recording-server.ts";
import { until } from "../../support/wait.ts";

const keyOf = (principal: string, more = {}) => ({ principal, tenant: "acme", sha256: sha256(principal), ...more });
const door = (apiKeys = [keyOf("ci")], toolAccess = {}) => ({
  auth: { apiKeys },
  toolAccess: { mode: "front_door", ...toolAccess },
  toolProjection: { flat: ["*/*"] },
});
const batchOf = (calls: object[], options = {}) => toolCall("hangar_call", { calls, max_concurrency: 1, ...options });
const resultsOf = ({ message }) => message.result.structuredContent.results;

async function scene(t, { hold = "5m", mock = {}, spec = door() } = {}) {
  const approvalService = { state: "pending", opened: 0, checks: 0, claims: 0 };
  const answer = ({ step }): any => {
    approvalService[{ open: "opened", check: "checks", claim: "claims" }[step]]++;
    const state = step === "claim" && approvalService.state === "approved" ? "claimed" : approvalService.state;
    return { state, approvalId: "a-1", expiresAt: Date.now() + 3_600_000, decidedBy: "lead" };
  };
  const toolAccess = { requireApproval: ["write_file"], approvals: { hold } };
  const aggregator = await startAggregator(t, {
    spec,
    approvalService: answer,
    members: { files: { mock, spec: { toolAccess } } },
  });
  return {
    aggregator,
    approvalService,
    files: aggregator.members.files,
    client: new RawClient(aggregator.url, { "x-api-key": "ci" }),
  };
}

const CHANGES = {
  "a deny rule": (aggregator) => aggregator.respecify(door(undefined, { deny: ["files/write_*"] })),
  "a revoked key": (aggregator) => aggregator.respecify(door([keyOf("other")])),
  "the server's leaving": (aggregator) =>
    aggregator.respecify({ ...door(), allowedServers: { namespaceSelector: { matchLabels: { no: "one" } } } }),
  "a snapshot that grows too old": async (aggregator) => {
    await aggregator.respecify({ ...door(), gateway: { maxStaleness: "1m" } });
    aggregator.inner.cutOff(Date.now() - 59_000);
  },
};

for (const protocol of ["session", "stateless"]) {
  const mock = { protocol, sessions: true };

  test(`a held call is withdrawn when the MCPGateway would no longer pass it (${protocol} server)`, async (t) => {
    for (const [name, change] of Object.entries(CHANGES)) {
      const { aggregator, approvalService, files, client } = await scene(t, { mock });
      const reply = client.send(...stateless(toolCall("write_file")));
      await until(() => approvalService.opened > 0);
      await change(aggregator);
      assert.match((await reply).text, /rules changed/, name);
      const verdictsOnCall = () => [...files.verdicts(), ...aggregator.verdicts()].filter(({ tool }) => tool);
      await until(() => verdictsOnCall().length > 0);
      assert.deepEqual(
        verdictsOnCall().map(({ outcome, gate }) => `${outcome} ${gate}`),
        ["deny approval"],
        name,
      );
      assert.deepEqual(
        [files.server.toolCalls, approvalService.claims, aggregator.report().unreachable],
        [[], 0, undefined],
        name,
      );
    }
  });

  test(`a client that hangs up in a session leaves its approval for the repeat (${protocol} server)`, async (t) => {
    const { approvalService, files, client } = await scene(t, { mock });
    const session = await client.session();
    const request = session.start(toolCall("write_file"));
    await until(() => approvalService.opened > 0);
    request.destroy();
    await until(() => files.verdicts().length > 0);
    approvalService.state = "approved";
    assert.ok(!(await session.send(toolCall("write_file", {}, 2))).message.result.isError);
    assert.deepEqual(files.outcomes(), ["deny write_file", "allow write_file"]);
    assert.deepEqual([files.server.toolCalls.length, approvalService.claims], [1, 1]);
  });

  test(`a held call is withdrawn when its session ends (${protocol} server)`, async (t) => {
    const { aggregator, approvalService, files, client } = await scene(t, { mock });
    const session = await client.session();
    const reply = session.send(toolCall("write_file"));
    await until(() => approvalService.opened > 0);
    await session.send(undefined, { verb: "DELETE" });
    await until(() => files.verdicts().length > 0);
    assert.match((await reply).message.error.message, /the client left/);
    assert.deepEqual([aggregator.outcomes(), files.outcomes()], [[], ["deny write_file"]]);
    assert.deepEqual([files.server.toolCalls, approvalService.claims], [[], 0]);
  });
}

test("a change that does not touch a held call leaves it waiting", async (t) => {
  const { aggregator, approvalService, files, client } = await scene(t);
  const reply = client.send(...stateless(toolCall("write_file")));
  await until(() => approvalService.opened > 0);
  await aggregator.respecify(door(undefined, { deny: ["files/delete_*"] }));
  approvalService.state = "approved";
  const { messages } = await reply;
  assert.deepEqual(
    [messages.length, messages[0].result.isError, files.outcomes()],
    [1, undefined, ["allow write_file"]],
  );
});

test("a dispatched call is not withdrawn, even if its server says that it is held", async (t) => {
  const running = Promise.withResolvers<() => void>();
  const script = ({ message }, response) => {
    if (message?.method !== "tools/call") return false;
    const params = { _meta: { "mcp-hangar.io/held": true } };
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.write(sseEvent({ jsonrpc: "2.0", method: "notifications/hangar/hold", params }));
    response.write(sseEvent({ jsonrpc: "2.0", method: "notifications/message", params: { level: "info", data: "" } }));
    running.resolve(() => response.end(sseEvent({ jsonrpc: "2.0", id: message.id, result: { content: [] } })));
    return true;
  };
  const { aggregator, approvalService, client } = await scene(t, { mock: { script } });
  approvalService.state = "approved";
  const reply = await client.open(...stateless(toolCall("write_file")));
  await CHANGES["a deny rule"](aggregator);
  (await running.promise)();
  assert.deepEqual((await reply.ended).message.result.content, []);
});

test("a batch starts no further call once its key is revoked", async (t) => {
  const running = Promise.withResolvers<() => void>();
  const script = ({ message }, response) => {
    if (message?.method !== "tools/call") return false;
    running.resolve(() => sendJson(response, { jsonrpc: "2.0", id: message.id, result: { content: [] } }));
    return true;
  };
  const { aggregator, files, client } = await scene(t, { mock: { script } });
  const reply = client.send(...stateless(batchOf([entry("files", "echo"), entry("files", "read_file")])));
  const finish = await running.promise;
  await CHANGES["a revoked key"](aggregator);
  finish();
  assert.deepEqual(
    resultsOf(await reply).map(({ error_type }) => error_type),
    [null, "AuthorizationDenied"],
  );
  assert.deepEqual([aggregator.outcomes(), files.server.toolCalls.length], [["deny read_file"], 1]);
});

test("a hold ends as pending before its call's time is up, or its key expires", async (t) => {
  const { aggregator, files, client } = await scene(t);
  const send = async (...batch: Parameters<typeof batchOf>) =>
    resultsOf(await client.send(...stateless(batchOf(...batch))))[0].error_type;
  assert.equal(await send([entry("files", "write_file")], { timeout: 5 }), "EgressPolicyApprovalRequiredError");
  assert.equal(await send([{ ...entry("files", "write_file"), timeout: 5 }]), "EgressPolicyApprovalRequiredError");
  await aggregator.respecify(door([keyOf("ci", { expiresAt: new Date(Date.now() + 5000).toISOString() })]));
  assert.equal(await send([entry("files", "write_file")], { timeout: 300 }), "EgressPolicyApprovalRequiredError");
  await aggregator.respecify({ ...door(), gateway: { callTimeout: "5s" } });
  assert.equal(await send([entry("files", "write_file")], { timeout: 300 }), "EgressPolicyApprovalRequiredError");
  assert.deepEqual(files.server.toolCalls, []);
});

test("an MCPGateway that stops answers the calls that it has passed on", async (t) => {
  const { aggregator, approvalService, client } = await scene(t);
  const reply = client.send(...stateless(toolCall("write_file")));
  await until(() => approvalService.opened > 0);
  await aggregator.inner.close();
  assert.match((await reply).message.error.message, /stopped or replaced/);
});

test("a round that follows a slow answer has a hold of its own", async (t) => {
  const script = ({ message }, response) => {
    if (message?.method !== "tools/call" || message.params.inputResponses) return false;
    const inputRequests = { sure: { method: "elicitation/create", params: { message: "Sure?" } } };
    return sendJson(response, {
      jsonrpc: "2.0",
      id: message.id,
      result: { resultType: "input_required", inputRequests },
    });
  };
  const { approvalService, files, client } = await scene(t, { hold: "4s", mock: { script } });
  const session = await client.session();
  approvalService.state = "approved";
  const reply = await session.open(toolCall("write_file"));
  const { id } = await until(() => reply.messages[0]);
  approvalService.state = "pending";
  await sleep(4000);
  await session.send({ jsonrpc: "2.0", id, result: { action: "accept" } });
  await until(() => approvalService.checks > 0);
  approvalService.state = "approved";
  await reply.ended;
  assert.deepEqual(files.outcomes(), ["allow write_file", "allow write_file"]);
});

test("the calls of a batch share one hold", async (t) => {
  const { approvalService, client } = await scene(t, { hold: "2s" });
  const calls = Array.from({ length: 10 }, (_, index) => entry("files", "write_file", { index }));
  const results = resultsOf(await client.send(...stateless(batchOf(calls))));
  assert.deepEqual(
    new Set(results.map(({ error_type }) => error_type)),
    new Set(["EgressPolicyApprovalRequiredError"]),
  );
  // A whole hold asks four times.
  assert.ok(approvalService.opened === 10 && approvalService.checks < 20, JSON.stringify(approvalService));
});
