import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { test } from "node:test";
import { fullDigestOf } from "../../../policy/match/digest.ts";
import { schemaFault } from "../../../policy/match/schema.ts";
import { startGateway } from "../../support/gateway.ts";
import { rpc, toolCall } from "../../support/raw-client.ts";
import { scratchDirectory } from "../../support/scratch.ts";

const { resolve } = createRequire(import.meta.url);

for (const [name, tool, good, bad] of [
  ["everything", "echo", () => ({ message: "hello" }), { message: 1 }],
  ["filesystem", "list_directory", (path: string) => ({ path }), { path: ["."] }],
] as const) {
  test(`the real ${name} server works with every tool pinned and its schemas enforced`, async (t) => {
    const folder = scratchDirectory(t);
    const program = resolve(`@modelcontextprotocol/server-${name}/dist/index.js`);
    const command = [process.execPath, program, name === "everything" ? "stdio" : folder];
    const sidecar = await startGateway(t, { upstream: { type: "process", command, env: {} }, policies: [] });
    const session = await sidecar.client.session();
    const list = async () => (await session.send(rpc("tools/list"))).message.result.tools;
    const tools = await list();
    for (const schema of tools.flatMap(({ inputSchema, outputSchema }) => [inputSchema, outputSchema ?? {}])) {
      assert.doesNotMatch(schemaFault(schema, {}) ?? "", /cannot be used/);
    }

    const pins = Object.fromEntries(tools.map((listed) => [listed.name, fullDigestOf(listed)]));
    const spec = { toolProjection: { pins, unpinned: "Block" }, schemaValidation: { arguments: "Block" } };
    sidecar.apply({ policies: [], spec });
    assert.deepEqual(await list(), tools);
    assert.ok(!(await session.send(toolCall(tool, good(folder)))).message.result.isError);
    await session.send(toolCall(tool, bad));
    assert.deepEqual(
      sidecar.verdicts().map(({ outcome, gate }) => `${outcome} ${gate}`),
      ["allow l7", "deny schema"],
    );
  });
}
