import assert from "node:assert/strict";
import { test } from "node:test";
import { AUTH, KEYED } from "../../support/cli/gateways.ts";
import { startAggregator } from "../../support/aggregator.ts";
import { stateless, toolCall } from "../../support/raw-client.ts";

const inputSchema = { type: "object", properties: { region: { type: "string", "x-mcp-header": "Region" } } };

for (const era of ["session", "stateless"] as const)
  test(`a flat call's Mcp-Param-* header must agree with its body (${era} server)`, async (t) => {
    const front = await startAggregator(t, {
      spec: { auth: AUTH, toolAccess: { mode: "front_door" }, toolProjection: { flat: ["*/*"] } },
      members: { db: { mock: { era, tools: [{ name: "query", inputSchema }] } } },
    });
    const send = (header?: string) =>
      front.client.send(...stateless(toolCall("query", { region: "eu-1" }), { ...KEYED, "mcp-param-region": header }));
    for (const { status, message } of [await send("us-1"), await send()])
      assert.deepEqual([status, message.error.code], [400, -32020]);
    assert.deepEqual([front.outcomes(), front.members.db.server.toolCalls], [["deny query", "deny query"], []]);
    const asOnStdio = stateless(toolCall("query", { region: "eu-1" }), { ...KEYED, "mcp-method": undefined });
    assert.equal((await front.client.send(...asOnStdio)).message.error.code, -32020);
    assert.equal((await send("eu-1")).status, 200);
    assert.equal(front.members.db.server.toolCalls.length, 1);
  });
