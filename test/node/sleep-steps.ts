import assert from "node:assert/strict";
import { GATEWAY_PORTS } from "../../crds/transport.ts";
import { frontDoor, MCP_GATEWAY, NAMESPACE } from "./manifests.ts";
import { connect, get, kubectl, podsOf, serverOutput, step } from "./steps.ts";
import { apply, eventually, until } from "./tools.ts";

/** A front door and one stdio server with idleTTL, in one namespace. */
function manifests() {
  const [gateway, server] = frontDoor() as any[];
  return [
    { ...gateway, metadata: { name: "sleep", namespace: NAMESPACE } },
    {
      ...server,
      metadata: { name: "sleepy", namespace: NAMESPACE },
      spec: { ...server.spec, gatewayRefs: [{ name: "sleep" }], idleTTL: "45s", startupTimeout: "6m" },
    },
  ];
}

const readyReason = async (kind: string, name: string) =>
  (await get(kind, name)).status.conditions.find(({ type, status }) => type === "Ready" && status === "True")?.reason;

export function sleepSteps() {
  step("a server sleeps, is listed while it sleeps, and wakes for one call", {}, async (t) => {
    await apply(...manifests());
    await until(async () => (await readyReason("mcpgateway", "sleep")) === "GatewayReady");
    await until(async () => (await readyReason("mcpserver", "sleepy")) === "Sleeping");
    await until(async () => (await podsOf("sleepy")).length === 0);

    const url = new URL(`http://${(await get("service", "mcpgw-sleep")).spec.clusterIP}:${GATEWAY_PORTS.mcp}/mcp`);
    const front = await until(() => connect(url, { requestInit: { headers: { "x-api-key": MCP_GATEWAY.apiKey } } }));
    t.after(front.close);
    assert.ok((await front.toolNames()).includes("count"));
    const [server, deployment] = [await get("mcpserver", "sleepy"), await get("deployment", "mcp-sleepy")];
    assert.deepEqual([server.spec.replicas, deployment.spec.replicas], [1, 0]);

    const startedAt = performance.now();
    assert.equal(await front.text("count"), "1");
    t.diagnostic(`the call waited ${((performance.now() - startedAt) / 1000).toFixed(1)} s for the server to wake`);
    const [pod, another] = await podsOf("sleepy");
    assert.equal(another, undefined);
    await eventually(async () => assert.deepEqual((await serverOutput(pod)).match(/called \w+/g), ["called count"]));

    await front.close();
    await kubectl("delete", "mcpserver/sleepy", "mcpgateway/sleep");
  });
}
