import assert from "node:assert/strict";
import { test } from "node:test";
import { AUTH, KEYED } from "../../support/cli/gateways.ts";
import { startAggregator } from "../../support/aggregator.ts";
import { stateless, toolCall } from "../../support/raw-client.ts";

const inputSchema = { type: "object", properties: { region: { type: "string", "x-mcp-header": "Region" } } };

for (const protocol of ["session", "stateless"] as const)
  test(`a flat call's Mcp-Param-* header must agree with its body (${protocol} server)`, async (t) => {
    const aggregator = await startAggregator(t, {
      spec: { auth: AUTH, toolAccess: { mode: "front_door" }, toolProjection: { flat: ["*/*"] } },
      members: { db: { mock: { protocol, tools: [{ name: "query", inputSchema }] } } },
    });
    const send = (header?: string) =>
      aggregator.client.send(
        ...stateless(toolCall("query", { region: "eu-1" }), { ...KEYED, "mcp-param-region": header }),
      );
    for (const { status, message } of [await send("us-1"), await send()])
      assert.deepEqual([status, message.error.code], [400, -32020]);
    assert.deepEqual(
      [aggregator.outcomes(), aggregator.members.db.server.toolCalls],
      [["deny query", "deny query"], []],
    );
    const asOnStdio = stateless(toolCall("query", { region: "eu-1" }), { ...KEYED, "mcp-method": undefined });
    assert.equal((await aggregator.client.send(...asOnStdio)).message.error.code, -32020);
    assert.equal((await send("eu-1")).status, 200);
    assert.equal(aggregator.members.db.server.toolCalls.length, 1);
  });
