import assert from "node:assert/strict";
import { test } from "node:test";
import { KEYED_AUTH, keyOf } from "../../support/callers.ts";
import { guardedMock } from "../../support/gateway.ts";
import { compiled, guardrail, mcpGateway, server } from "../../support/manifests.ts";
import { HUGE_AUTH } from "../../support/oversized.ts";
import { RawClient, stateless, toolCall } from "../../support/raw-client.ts";

const LIMIT = 640 * 1024;
const ISSUER = { issuer: "https://id.example", audiences: ["a"] };
const HUGE_KEYS = { issuers: [{ issuer: ISSUER.issuer, keys: [{ n: "x".repeat(LIMIT) }] }] };

function blockOf(name: string, count: number): any {
  const principals = Array.from({ length: count }, (_, index) => `${index}`.padEnd(512, "x"));
  return { kind: "MCPBlock", metadata: { name, namespace: "team-a", uid: name, generation: 1 }, spec: { principals } };
}
const HUGE_BLOCKS = "abcdef".split("").map((name) => blockOf(name, 256));

test("the snapshot that denies everything fits, whatever is too large", () => {
  const withSpec = (spec: object) => ({ servers: [server("files", spec)], gateways: [mcpGateway("door", spec)] });
  for (const world of [
    withSpec({ auth: HUGE_AUTH }),
    { ...withSpec({ auth: { issuers: [ISSUER] } }), tokenKeys: HUGE_KEYS },
    { ...withSpec({ auth: HUGE_AUTH }), blocks: HUGE_BLOCKS },
    { blocks: HUGE_BLOCKS },
  ]) {
    for (const { snapshot } of compiled(world).snapshots.values()) {
      assert.equal(snapshot.closures[0].rule.source, "default:snapshot-too-large");
      assert.ok(Buffer.byteLength(JSON.stringify(snapshot)) <= LIMIT);
    }
  }
});

test("a small block is in it beside those that have no room", () => {
  const [{ snapshot }] = compiled({ blocks: [...HUGE_BLOCKS, blockOf("small", 1)] }).snapshots.values();
  assert.equal(snapshot.blocks?.at(-1)?.uid, "small");
});

const GATEWAY_ONLY = guardrail("floor", { require: { gatewayOnly: true } });
for (const [cause, world] of Object.entries({
  "auth has no room": { servers: [server("files", { auth: HUGE_AUTH })] },
  "a gatewayOnly guardrail has no room": {
    servers: [server("files", { auth: KEYED_AUTH })],
    clusterPolicies: [GATEWAY_ONLY],
    blocks: HUGE_BLOCKS,
  },
})) {
  test(`nobody reaches the server when ${cause}, and callers are told why`, async (t) => {
    const { sidecar, server: upstream } = await guardedMock(t, { bare: true });
    const [hashed] = compiled(world).snapshots.values();
    sidecar.push({ ...hashed, revision: 1 });
    for (const headers of [{}, keyOf("ci")]) {
      const client = new RawClient(sidecar.url, headers);
      const ping = await client.send({ jsonrpc: "2.0", id: 1, method: "ping" });
      assert.deepEqual([ping.status, (await client.send(...stateless(toolCall("echo")))).status], [503, 503]);
      assert.equal(sidecar.verdicts().at(-1).rule.source, "default:snapshot-too-large");
    }
    assert.deepEqual(upstream.toolCalls, []);
  });
}
