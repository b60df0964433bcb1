import assert from "node:assert/strict";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { CONFORMANCE_STDIO_COMMAND, startConformanceServer } from "../../support/conformance-server.ts";
import { FAKE_SECRETS } from "../../support/fake-secrets.ts";
import { startGateway } from "../../support/gateway.ts";
import { policy } from "../../support/manifests.ts";
import { OFFICIAL_CLIENTS, SAMPLED_TEXT } from "../../support/official-clients.ts";
import { packageProgram, startEverythingOverHttp } from "../../support/programs.ts";
import { scratchDirectory } from "../../support/scratch.ts";
import { until } from "../../support/wait.ts";

const stdio = (...command: string[]) => ({ type: "process", command, env: {} }) as const;
const local = (url: string) => ({ type: "local", url }) as const;
const allowing = (...allow: string[]) => [
  policy("guard", { tools: { allow }, arguments: { secretPatterns: ["aws-keys"] } }),
];
const textOf = (result) => result.content[0].text;

const EVERYTHING = {
  stdio: async () => stdio(process.execPath, packageProgram("server-everything"), "stdio"),
  HTTP: async (t) => local(await startEverythingOverHttp(t)),
};

const BOTH_PROTOCOLS = {
  stdio: async () => stdio(...CONFORMANCE_STDIO_COMMAND),
  async HTTP(t) {
    const server = await startConformanceServer();
    t.after(() => server.close());
    return local(server.url);
  },
};

for (const [version, connect] of Object.entries(OFFICIAL_CLIENTS)) {
  describe(`the ${version} client`, () => {
    test("reads and writes through the filesystem server, but moves nothing and leaks nothing", async (t) => {
      const directory = scratchDirectory(t);
      const [note, copy, leak] = ["note", "copy", "leak"].map((name) => join(directory, name));
      writeFileSync(note, "héllo\n🚀");
      const upstream = stdio(process.execPath, packageProgram("server-filesystem"), directory);
      const sidecar = await startGateway(t, { upstream, policies: allowing("read_text_file", "write_file") });
      const client = await connect(t, sidecar.url);

      assert.deepEqual(await client.toolNames(), ["read_text_file", "write_file"]);
      await client.call("write_file", {
        path: copy,
        content: textOf(await client.call("read_text_file", { path: note })),
      });
      assert.equal(readFileSync(copy, "utf8"), "héllo\n🚀");

      assert.equal((await client.call("move_file", { source: note, destination: leak })).isError, true);
      assert.equal((await client.call("write_file", { path: leak, content: FAKE_SECRETS["aws-keys"] })).isError, true);
      assert.deepEqual([existsSync(note), existsSync(leak)], [true, false]);
      assert.deepEqual(sidecar.outcomes(), [
        "allow read_text_file",
        "allow write_file",
        "deny move_file",
        "deny write_file",
      ]);
    });

    for (const [transport, start] of Object.entries(EVERYTHING)) {
      test(`gets results, progress and sampling from the everything server over ${transport}`, async (t) => {
        const policies = allowing("echo", "trigger-long-running-operation", "trigger-sampling-request");
        const sidecar = await startGateway(t, { upstream: await start(t), policies });
        const client = await connect(t, sidecar.url);
        assert.equal(client.revision, "2025-11-25");
        assert.equal(textOf(await client.call("echo", { message: "hi" })), "Echo: hi");

        const steps: number[] = [];
        const onprogress = ({ progress }) => steps.push(progress);
        await client.call("trigger-long-running-operation", { duration: 0.3, steps: 3 }, { onprogress });
        assert.equal(steps[0], 1);

        await until(async () => (await client.toolNames()).includes("trigger-sampling-request"));
        assert.match(textOf(await client.call("trigger-sampling-request", { prompt: "hi" })), new RegExp(SAMPLED_TEXT));

        const refusal = await client.call("get-env");
        assert.equal(refusal.isError, true);
        assert.match(textOf(refusal), /get-env/);
      });
    }

    for (const [transport, start] of Object.entries(BOTH_PROTOCOLS)) {
      test(`speaks its newest revision with a 2026 server over ${transport}`, async (t) => {
        const policies = allowing("test_tool_with_progress", "test_mirrored_header", "test_sampling");
        const sidecar = await startGateway(t, { upstream: await start(t), policies });
        const client = await connect(t, sidecar.url);
        assert.equal(client.revision, version === "v1" ? "2025-11-25" : "2026-07-28");
        assert.deepEqual(await client.toolNames(), [
          "test_tool_with_progress",
          "test_mirrored_header",
          "test_sampling",
        ]);
        assert.equal(textOf(await client.call("test_mirrored_header", { region: "né" })), "Region: né");
        assert.match(textOf(await client.call("test_sampling", { prompt: "hi" })), new RegExp(SAMPLED_TEXT));

        const steps: number[] = [];
        await client.call("test_tool_with_progress", {}, { onprogress: ({ progress }) => steps.push(progress) });
        assert.equal(steps[0], 0);
        assert.equal((await client.call("test_simple_text")).isError, true);
      });
    }
  });
}
