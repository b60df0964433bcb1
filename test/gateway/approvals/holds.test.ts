import assert from "node:assert/strict";
import { test } from "node:test";
import { ARGUMENTS_KEY } from "../../support/arguments-hash.ts";
import { guardedMock } from "../../support/gateway.ts";
import { policy } from "../../support/manifests.ts";
import { rpc, stateless, toolCall } from "../../support/raw-client.ts";
import { until } from "../../support/wait.ts";

const holding = (approvals = {}, name = "guard") =>
  policy(name, { tools: { allow: ["*"], requireApproval: ["write_file"] }, approvals: { hold: "5m", ...approvals } });
const textOf = ({ message }) => message.result.content[0].text;

/** A sidecar whose control plane the test plays, so that a change can fall between any two of its steps. */
async function scene(t, options: any = {}) {
  const approvalService = {
    state: "pending",
    expiresAt: Date.now() + 3_600_000,
    opened: [],
    claims: 0,
    onClaim: () => {},
  };
  const answer = ({ step, call }) => {
    if (step === "open") approvalService.opened.push(call);
    if (step === "claim") {
      approvalService.claims++;
      approvalService.onClaim();
    }
    const state = step === "claim" && approvalService.state === "approved" ? "claimed" : approvalService.state;
    return {
      state,
      approvalId: "a-1",
      expiresAt: approvalService.expiresAt,
      decidedBy: state === "pending" ? undefined : "lead",
    };
  };
  const parts = await guardedMock(t, { policies: [holding()], ...options, approvalService: answer });
  const hold = async (client = parts.client) => {
    const reply = client.send(toolCall("write_file", { path: "/a" }));
    await until(() => approvalService.opened.length > 0);
    return { reply };
  };
  return { ...parts, approvalService, hold };
}

test("an approved call is dispatched under a verdict that names the approval and who decided", async (t) => {
  const { sidecar, server, approvalService, hold } = await scene(t);
  const { reply } = await hold();
  assert.deepEqual(server.toolCalls, []);
  approvalService.state = "approved";
  assert.equal(textOf(await reply), '{"path":"/a"}');
  const [verdict, ...others] = sidecar.verdicts();
  assert.deepEqual(others, []);
  assert.deepEqual(
    [verdict.outcome, verdict.gate, verdict.approval_id, verdict.decided_by, verdict.rule.pattern],
    ["allow", "approval", "a-1", "lead", "write_file"],
  );
  const requested = sidecar.records().find(({ event_type }) => event_type === "ToolApprovalRequested");
  assert.equal(requested.correlation_id, verdict.correlation_id);
  assert.equal(
    ARGUMENTS_KEY.argumentsHash(approvalService.opened[0].argumentsHash, approvalService.opened[0].caller),
    verdict.arguments_hash,
  );
});

test("a call that is pending, denied, expired or used is not dispatched, and the caller is told what to do", async (t) => {
  const { sidecar, server, client, approvalService } = await scene(t, { policies: [holding({ hold: "1s" })] });
  const advice = {
    pending: /Repeat the identical call/,
    denied: /Do not repeat/,
    expired: /new approval/,
    used: /Do not/,
  };
  for (const [state, expected] of Object.entries(advice)) {
    approvalService.state = state;
    const reply = await client.send(toolCall("write_file"));
    assert.match(textOf(reply), expected);
    assert.equal(reply.message.result._meta["mcp-hangar.io/verdict"].approval_state, state);
  }
  assert.deepEqual(
    sidecar.verdicts().map(({ outcome, action }) => `${outcome} ${action}`),
    ["deny require_approval", "deny deny", "deny deny", "deny deny"],
  );
  assert.deepEqual([server.toolCalls, approvalService.claims], [[], 0]);
});

test("a client that asked for progress gets it during the hold, and the result on the same stream", async (t) => {
  const { client, approvalService } = await scene(t);
  const call = rpc("tools/call", { name: "write_file", arguments: {}, _meta: { progressToken: "p" } });
  const reply = await client.open(...stateless(call));
  await until(() => reply.messages[0]?.params.progressToken === "p");
  approvalService.state = "approved";
  assert.equal(textOf(await reply.ended), "{}");
});

test("with the control plane out of reach nothing is dispatched", async (t) => {
  const { sidecar, server, client, approvalService, hold } = await scene(t);
  const { reply } = await hold();
  approvalService.onClaim = () => sidecar.inner.cutOff(Date.now());
  approvalService.state = "approved";
  assert.match(textOf(await reply), /control plane cannot be reached/);
  assert.match(textOf(await client.send(toolCall("write_file"))), /control plane cannot be reached/);
  assert.deepEqual(server.toolCalls, []);
});

const CHANGES = {
  "a new deny rule": ({ sidecar }) => sidecar.apply({ policies: [policy("guard", { tools: { deny: ["write_*"] } })] }),
  "a withdrawal": ({ sidecar }) =>
    sidecar.apply({ policies: [holding()], spec: { toolProjection: { withdrawn: ["write_file"] } } }),
  "new approvers": ({ sidecar }) => sidecar.apply({ policies: [holding({ approvers: ["group:board"] })] }),
  "new authentication": ({ sidecar }) =>
    sidecar.apply({
      policies: [holding()],
      spec: { auth: { apiKeys: [{ principal: "ci", sha256: "0".repeat(64) }] } },
    }),
};

test("every gate is asked again after the hold, and again after the approval is used", async (t) => {
  for (const [name, change] of Object.entries(CHANGES)) {
    for (const claims of [0, 1]) {
      const parts = await scene(t);
      const { reply } = await parts.hold();
      if (claims === 0) change(parts);
      else parts.approvalService.onClaim = () => change(parts);
      parts.approvalService.state = "approved";
      await reply;
      assert.deepEqual(
        [parts.sidecar.outcomes(), parts.server.toolCalls, parts.approvalService.claims],
        [["deny write_file"], [], claims],
        name,
      );
    }
  }
});

test("a tool that changed without a word during the hold is not called", async (t) => {
  const { server, approvalService, hold } = await scene(t);
  const { reply } = await hold();
  server.options.tools = [{ name: "write_file", annotations: { destructiveHint: true } }];
  approvalService.state = "approved";
  assert.match(textOf(await reply), /no longer valid/);
  assert.deepEqual([server.toolCalls, approvalService.claims], [[], 0]);
});

test("an approval that expires as it is used dispatches nothing", async (t) => {
  const { server, approvalService, hold } = await scene(t);
  const { reply } = await hold();
  approvalService.onClaim = () => void (approvalService.expiresAt = Date.now() - 1);
  approvalService.state = "approved";
  assert.match(textOf(await reply), /has expired/);
  assert.deepEqual(server.toolCalls, []);
});

test("a cancelled call leaves its approval unused", async (t) => {
  const { sidecar, server, client, approvalService, hold } = await scene(t, { mock: { sessions: true } });
  const session = await client.session();
  const { reply } = await hold(session);
  await session.send({ jsonrpc: "2.0", method: "notifications/cancelled", params: { requestId: 1 } });
  approvalService.state = "approved";
  await reply;
  assert.deepEqual([sidecar.outcomes(), server.toolCalls, approvalService.claims], [["deny write_file"], [], 0]);
});

test("calls share an approval only if their raw arguments are the same", async (t) => {
  const { client, approvalService } = await scene(t);
  approvalService.state = "denied";
  const send = (params: string) =>
    client.send(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"write_file",${params}}}`);
  await send('"arguments":{"a":1,"n":9007199254740992}');
  await send('"arguments":{"n":9007199254740992, "a":1},"_meta":{"progressToken":7}');
  await send('"arguments":{"a":1,"n":9007199254740993}');
  await send('"arguments":{"a":1,"n":9007199254740992},"inputResponses":{"sure":true}');
  const keys = approvalService.opened.map(({ key }) => key);
  assert.deepEqual(
    keys.map((key) => keys.indexOf(key)),
    [0, 0, 2, 3],
  );
  assert.equal(approvalService.opened[2].copy, '{"a":1,"n":9007199254740993}');
  assert.equal(approvalService.opened[3].concealed[0].why, "inputResponses not shown");
});

test("when several rules hold a call, the strictest terms win", async (t) => {
  const { client, approvalService } = await scene(t, {
    policies: [
      holding({ approvers: ["group:team"], allowSelf: true, timeout: "2h" }),
      holding({ approvers: ["group:security"], timeout: "10m" }, "strict"),
    ],
    spec: { toolAccess: { requireApproval: ["write_*"], approvals: { approvers: ["user:owner"], allowSelf: true } } },
  });
  approvalService.state = "denied";
  await client.send(toolCall("write_file"));
  const [{ quorum, timeoutMs }] = approvalService.opened;
  assert.deepEqual(quorum, { approvers: [["group:security"], ["group:team"], ["user:owner"]], allowSelf: false });
  assert.equal(timeoutMs, 600_000);
});

test("a held call is charged to its rate limit once", async (t) => {
  const spec = { rateLimits: [{ tools: ["*"], per: "Server", requestsPerMinute: 1, burst: 2 }] };
  const { sidecar, client, approvalService } = await scene(t, { spec });
  approvalService.state = "approved";
  for (let sent = 0; sent < 3; sent++) await client.send(toolCall("write_file"));
  assert.deepEqual(
    sidecar.verdicts().map(({ outcome, gate }) => `${outcome} ${gate}`),
    ["allow approval", "allow approval", "deny rate_limit"],
  );
});

test("a call that is told to come again keeps its room in a rate limit", async (t) => {
  const spec = { rateLimits: [{ tools: ["*"], per: "Server", requestsPerMinute: 1 }] };
  const { server, client, approvalService } = await scene(t, { spec, policies: [holding({ hold: "1s" })] });
  await client.send(toolCall("write_file"));
  approvalService.state = "approved";
  await client.send(toolCall("write_file"));
  assert.equal(server.toolCalls.length, 1);
});

test("one approval releases one waiting call, even after the rule that held them has gone", async (t) => {
  const { sidecar, server, client, approvalService } = await scene(t);
  const replies = [1, 2, 3].map(() => client.send(toolCall("write_file")));
  await until(() => approvalService.opened.length === 3);
  sidecar.apply({ policies: [] });
  approvalService.onClaim = () => void (approvalService.state = approvalService.claims === 1 ? "approved" : "used");
  approvalService.state = "approved";
  await Promise.all(replies);
  assert.equal(server.toolCalls.length, 1);
});
test("the repeats of a denied call cost nothing of a rate limit", async (t) => {
  const spec = { rateLimits: [{ tools: ["*"], per: "Server", requestsPerMinute: 1 }] };
  const { sidecar, server, client, approvalService } = await scene(t, { spec });
  approvalService.state = "denied";
  for (const tool of ["write_file", "write_file", "echo"]) await client.send(toolCall(tool));
  assert.deepEqual(
    [sidecar.verdicts().map(({ gate }) => gate), server.toolCalls.map(({ name }) => name)],
    [["approval", "approval", "l7"], ["echo"]],
  );
});

test("a call that is held when the sidecar stops has its verdict by then", async (t) => {
  const { sidecar, server, hold } = await scene(t);
  const { reply } = await hold();
  await sidecar.inner.close();
  assert.equal(sidecar.inner.unanswered, 0);
  assert.match(textOf(await reply), /It has not run/);
  assert.deepEqual([sidecar.outcomes(), server.toolCalls], [["deny write_file"], []]);
});
