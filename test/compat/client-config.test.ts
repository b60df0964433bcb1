import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { AUTH, KEYED, TRUST } from "../support/cli/gateways.ts";
import { folderOf, hangarAsync, serverYaml, startRun } from "../support/cli/hangar.ts";
import { startRecordingServer } from "../support/recording-server.ts";
import { scratchDirectory } from "../support/scratch.ts";
import { npmFile, pinned } from "./install.ts";

const PROXY = npmFile("mcp-remote/dist/proxy.js");

test("the entry that client-config prints for Claude Desktop reaches a server that wants a key", async (t) => {
  const mock = await startRecordingServer();
  t.after(mock.close);
  const key = KEYED["x-api-key"];
  const folder = folderOf({ "m.yaml": serverYaml("files", { mode: "remote", endpoint: mock.url, auth: AUTH }), key });
  const { origin } = await startRun(t, ["-f", folder, ...TRUST]);
  const url = `${origin}/servers/files.default/mcp`;

  for (const [flags, own] of [
    [["--key-file", join(folder, "key")], {}],
    [["--key-env", "TOOLS_KEY"], { TOOLS_KEY: key }],
  ] as const) {
    const { stdout } = await hangarAsync(["client-config", "--client", "claude-desktop", ...flags, url]);
    const { command, args, env } = JSON.parse(stdout).mcpServers.hangar;
    // The installed copy stands in for the one that npx would download.
    assert.deepEqual([command, ...args.splice(0, 2)], ["npx", "-y", pinned("mcp-remote").replace(/`(.*)` /, "$1@")]);
    const client = new Client({ name: "desktop", version: "1" });
    t.after(() => client.close());
    const started = { command: process.execPath, args: [PROXY, ...args], stderr: "ignore" } as const;
    await client.connect(new StdioClientTransport({ ...started, env: { HOME: scratchDirectory(t), ...own, ...env } }));
    await client.callTool({ name: "echo", arguments: { by: flags[0] } });
  }
  assert.deepEqual(
    mock.toolCalls.map((call) => call.arguments.by),
    ["--key-file", "--key-env"],
  );
});
