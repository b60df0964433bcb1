import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate as nextTurn } from "node:timers/promises";
import { pino } from "pino";
import { memoryStore } from "../support/aggregator.ts";
import { controlPlaneOver } from "../support/control-plane.ts";
import { mcpGateway, server } from "../support/manifests.ts";
import { until } from "../support/wait.ts";

const SERVERS = 300;
const TOOLS = 10;

test("sidecars that connect together share a compile of their front door", async (t) => {
  const door = mcpGateway("door", { toolAccess: { mode: "front_door" }, toolProjection: { flat: ["*"] } });
  const servers = Array.from({ length: SERVERS }, (_, at) => server(`s${at}`, { gatewayRefs: [{ name: "door" }] }));
  const { store, urls } = memoryStore({ gateways: [door], servers });
  for (const { metadata } of servers) urls.set(metadata.uid, `http://${metadata.name}.example/mcp`);
  const { compiler, sidecars, stop } = controlPlaneOver(store, pino({ enabled: false }));
  t.after(stop);
  await compiler.refresh();

  let compiles = 0;
  compiler.on("compiled", () => compiles++);
  for (const { metadata } of servers) {
    const tools = Array.from({ length: TOOLS }, (_, at) => `${metadata.name}_${at}`);
    sidecars
      .attach({ serverUid: metadata.uid, namespace: metadata.namespace, replica: "only" }, () => {})
      .receive({ type: "report", bootId: "boot", upstream: { state: "up", tools } });
    await nextTurn();
  }
  await until(() => compiler.gateways()[0].wanted.snapshot.front!.flatOwners.length === SERVERS * TOOLS);
  assert.ok(compiles < SERVERS / 10, `${compiles} compiles`);
});
