import assert from "node:assert/strict";
import { test } from "node:test";
import { guardedMock } from "../../support/gateway.ts";
import { policy } from "../../support/manifests.ts";
import { toolCall } from "../../support/raw-client.ts";
import { until } from "../../support/wait.ts";

test("a call that is cancelled while its tool is looked up is not dispatched, and only its own session can cancel it", async (t) => {
  const { sidecar, server, client } = await guardedMock(t, {
    mock: { sessions: true },
    policies: [policy("open", { defaultAction: "Allow" })],
  });
  // The listing that is held below must be the call's, and not the sidecar's first.
  await until(() => sidecar.inner.isServerUp);
  const [session, other] = [await client.session(), await client.session()];
  await session.send(toolCall("echo"));

  for (const [name, canceller] of [
    ["cancelled", session],
    ["kept", other],
  ] as const) {
    const [asked, answer] = [Promise.withResolvers<void>(), Promise.withResolvers<void>()];
    server.options.tools = [name];
    server.options.onOwnListing = () => {
      asked.resolve();
      return answer.promise;
    };
    const reply = session.send(toolCall(name, {}, 7));
    await asked.promise;
    await canceller.send({ jsonrpc: "2.0", method: "notifications/cancelled", params: { requestId: 7 } });
    answer.resolve();
    const { messages, text } = await reply;
    assert.equal(messages.length, name === "kept" ? 1 : 0, text);
  }
  assert.deepEqual(
    server.toolCalls.map(({ name }) => name),
    ["echo", "kept"],
  );
  await until(() => sidecar.logText().includes("CancellationError"));
});
