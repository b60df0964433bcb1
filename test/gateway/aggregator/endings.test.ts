import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { clientAs } from "../../support/callers.ts";
import { startAggregator } from "../../support/aggregator.ts";
import { frontDoor } from "../../support/own-tools.ts";
import { stateless, toolCall } from "../../support/raw-client.ts";
import { timerOf } from "../../support/timer.ts";
import { until } from "../../support/wait.ts";

const WAIT_MS = 100;

/** Gives a call that has been with its server for a while, and that the server never answers. */
async function hungCall(t, protocol: "session" | "stateless") {
  const script = ({ message }) => ["tools/call", "notifications/cancelled", "ping"].includes(message?.method);
  const aggregator = await startAggregator(t, {
    spec: { ...frontDoor(["*"]), gateway: { callTimeout: "77s" } },
    members: { files: { mock: { protocol, sessions: true, script } } },
  });
  const { files } = aggregator.members;
  const timeOut = timerOf(t, 77_000);
  const reply = clientAs(aggregator.url, "ci").send(...stateless(toolCall("echo")));
  await until(() => files.server.toolCalls.length === 1);
  await sleep(2 * WAIT_MS);
  const endings = (gateway) => gateway.records().filter(({ event_type }) => event_type.startsWith("ToolInvocation"));
  const assertOneEnding = (...gateways) => {
    const all = gateways.flatMap(endings);
    assert.deepEqual(
      all.map(({ event_type, server, correlation_id, duration_ms }) => [
        event_type,
        server,
        correlation_id,
        duration_ms > WAIT_MS,
      ]),
      [["ToolInvocationFailed", "files.team-a", files.verdicts()[0].correlation_id, true]],
    );
  };
  return { aggregator, files, reply, timeOut, endings, assertOneEnding };
}

for (const protocol of ["session", "stateless"] as const) {
  test(`a call to a ${protocol} server that times out at an MCPGateway has one ending record`, async (t) => {
    const { aggregator, files, reply, timeOut, endings, assertOneEnding } = await hungCall(t, protocol);
    timeOut();
    assert.equal((await reply).message.error.code, -31004);
    await until(() => endings(files).length > 0);
    // It waits for the records that it has yet to write.
    await aggregator.inner.close();
    await sleep(WAIT_MS);
    assertOneEnding(aggregator, files);
  });
}

test("an MCPGateway records the end of a call whose server's sidecar is gone, with its server and duration", async (t) => {
  const { aggregator, files, reply, endings, assertOneEnding } = await hungCall(t, "session");
  await files.stopListening();
  assert.ok((await reply).message.error);
  await until(() => endings(aggregator).length > 0);
  assertOneEnding(aggregator);
});
