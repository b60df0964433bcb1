import assert from "node:assert/strict";
import { test } from "node:test";
import { FAKE_SECRETS } from "../../support/fake-secrets.ts";
import { startAggregator } from "../../support/aggregator.ts";
import { guardedMock } from "../../support/gateway.ts";
import { policy } from "../../support/manifests.ts";
import { entry, ownAnswer } from "../../support/own-tools.ts";
import { rpc, toolCall } from "../../support/raw-client.ts";

const rules = [{ name: "select-only", when: "has(args.sql) && !args.sql.startsWith('SELECT')" }];
const DROP = { sql: "DROP TABLE t" };
const denied = (why: string) => `Tool call denied by egress policy: ${why}. Change the arguments before you try again.`;
const BY_RULE = "the call matched rule 'select-only'";
const textOf = ({ message }) => message.result.content[0].text;

for (const [how, admits, recorded] of [
  ["an allow rule", { tools: { allow: ["echo"] } }, "tool 'echo' matched an allow rule"],
  ["an approval rule", { tools: { requireApproval: ["echo"] } }, "tool 'echo' matched a require-approval rule"],
  ["the default", { defaultAction: "Allow" }, "tool 'echo' matched no rule; applying default action"],
] as const) {
  test(`a caller is not told that ${how} admitted a refused call, and the log is`, async (t) => {
    const policies = [policy("guard", { ...admits, rules, arguments: { secretPatterns: ["aws-keys"] } })];
    const { sidecar, server, client } = await guardedMock(t, { policies });
    assert.equal(textOf(await client.send(toolCall("echo", DROP))), denied(BY_RULE));
    const asTask = await client.send(rpc("tools/call", { name: "echo", arguments: DROP, task: {} }));
    assert.equal(asTask.message.error.message, denied(BY_RULE));
    assert.equal(
      textOf(await client.send(toolCall("echo", { ...DROP, key: FAKE_SECRETS["aws-keys"] }))),
      denied(`${BY_RULE}; arguments contain a secret matching 'aws-keys'`),
    );
    assert.deepEqual(sidecar.verdicts()[0].reasons, [recorded, BY_RULE]);
    assert.deepEqual(server.toolCalls, []);
  });
}

test("an MCPGateway gives the same reasons in hangar_call", async (t) => {
  const policies = [policy("guard", { tools: { allow: ["*"] }, rules })];
  const aggregator = await startAggregator(t, { members: { files: {} }, policies });
  const { results } = await ownAnswer(aggregator.client, "hangar_call", { calls: [entry("files", "echo", DROP)] });
  assert.equal(results[0].error, denied(BY_RULE));
  assert.deepEqual(aggregator.members.files.server.toolCalls, []);
});

test("a call that an approver denies is told what held it and who denied it, and not what allowed it", async (t) => {
  const held = { state: "denied", approvalId: "a-1", decidedBy: "lead", expiresAt: Date.now() + 3_600_000 };
  const policies = [policy("guard", { tools: { allow: ["*"] }, rules: [{ ...rules[0], action: "RequireApproval" }] })];
  const { server, client } = await guardedMock(t, { policies, approvalService: () => held as any });
  assert.equal(
    textOf(await client.send(toolCall("echo", DROP))),
    `Tool call refused: ${BY_RULE}; approval a-1 was denied by 'lead'. Do not repeat it; tell the user.`,
  );
  assert.deepEqual(server.toolCalls, []);
});
