import assert from "node:assert/strict";
import { test } from "node:test";
import { policy } from "../support/manifests.ts";
import { toolCall } from "../support/raw-client.ts";
import { startRecordingServer } from "../support/recording-server.ts";
import { startSidecar } from "../support/sidecar.ts";

// Under `npm test` the sidecar is its bundle, which has precompiled schemas and loads CEL on first use.
test("the sidecar judges by a CEL rule and by a schema with a pattern", async (t) => {
  const inputSchema = { type: "object", properties: { path: { type: "string", pattern: "^/" } } };
  const server = await startRecordingServer({ tools: [{ name: "echo", inputSchema }] });
  t.after(() => server.close());
  const rules = [{ name: "no-etc", tools: ["*"], when: "args.path.matches('^/etc')", action: "Deny" }];
  const sidecar = await startSidecar(t, {
    upstream: { type: "local", url: server.url },
    spec: { schemaValidation: { arguments: "Block" } },
    policies: [policy("guard", { tools: { allow: ["echo"] }, rules })],
  });
  const client = await sidecar.client.session();
  const answerTo = async (path: string) => (await client.send(toolCall("echo", { path }))).message.result;

  assert.match((await answerTo("/etc/passwd")).content[0].text, /matched rule 'no-etc'/);
  assert.match((await answerTo("relative")).content[0].text, /must match pattern/);
  assert.deepEqual(server.toolCalls, []);
  assert.ok(!(await answerTo("/tmp")).isError);
  assert.equal(server.toolCalls.length, 1);
});
