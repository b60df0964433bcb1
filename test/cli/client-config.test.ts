import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { parse } from "smol-toml";
import { CLIENTS, type Connection } from "../../cli/client-config/clients.ts";
import { folderOf, hangar } from "../support/cli/hangar.ts";

const url = "https://tools.example.com/mcp";
const AWKWARD = `a"b\\c'd #e`;
const keyed = (value: string) => ({ "X-API-Key": value });
const fileOf = (content: string) => join(folderOf({ key: content }), "key");
const run = (...args: string[]) => hangar(["client-config", ...args]);

function read(client: string, key?: Connection["key"]) {
  const text = CLIENTS[client].text({ name: "tools", url: new URL(url), key });
  return client === "codex" ? structuredClone(parse(text)) : JSON.parse(text);
}

test("each client gets its own form with no key, with a key and with a variable", () => {
  const http = (variable: string) => [{}, { headers: keyed(AWKWARD) }, { headers: keyed(variable) }];
  const args = ["-y", "mcp-remote@0.18.3", url];
  const viaRemote = [
    { args },
    { args: [...args, "--header", "X-API-Key:${HANGAR_API_KEY}"], env: { HANGAR_API_KEY: AWKWARD } },
    { args: [...args, "--header", "X-API-Key:${KEY}"] },
  ];
  const forms: [string, string, object, object[]][] = [
    ["claude-code", "mcpServers", { type: "http", url }, http("${KEY}")],
    ["claude-desktop", "mcpServers", { command: "npx" }, viaRemote],
    ["cursor", "mcpServers", { url }, http("${env:KEY}")],
    ["vscode", "servers", { type: "http", url }, http("${env:KEY}")],
    ["codex", "mcp_servers", { url }, [{}, { http_headers: keyed(AWKWARD) }, { env_http_headers: keyed("KEY") }]],
  ];
  for (const [client, top, common, entries] of forms)
    assert.deepEqual(
      [undefined, { value: AWKWARD }, { variable: "KEY" }].map((key) => read(client, key)),
      entries.map((entry) => ({ [top]: { tools: { ...common, ...entry } } })),
    );
});

test("standard output is the text alone, and standard error names the file and never the key", () => {
  const { stdout, stderr, status } = run("--client", "cursor", "--key-file", fileOf("\uFEFFopen-sesame\r\n"), url);
  assert.equal(status, 0);
  assert.deepEqual(JSON.parse(stdout), { mcpServers: { hangar: { url, headers: keyed("open-sesame") } } });
  assert.match(stderr, /~\/\.cursor\/mcp\.json/);
  assert.doesNotMatch(stderr, /sesame|warning/);
});

test("a key over plain HTTP gets a warning, unless the host is loopback", () => {
  const warns = (host: string) => /use https/.test(run("--client=codex", "--key-env=KEY", `http://${host}/mcp`).stderr);
  assert.deepEqual(["127.0.0.1.example.com", "127.0.0.1:1", "[::1]"].map(warns), [true, false, false]);
});

test("a wrong call prints nothing to paste, and repeats no credential", () => {
  const cursor = ["--client", "cursor"];
  for (const [args, exit, message] of [
    [["--client", "cursr", url], 2, /not a known client.*cursor/],
    [[...cursor, "localhost:8931/mcp"], 2, /give one URL/],
    [[...cursor, "https://ann:sesame@tools.example.com/mcp"], 2, /holds a credential/],
    [[...cursor, "--name", "a.b", url], 2, /--name takes/],
    [[...cursor, "--key-env", "open-sesame", url], 2, /not its value/],
    [[...cursor, "--key-env", "KEY", "--key-file", "key", url], 2, /not both/],
    [[...cursor, "--key-file", fileOf("open\nsesame\n"), url], 1, /the key alone/],
    [[...cursor, "--key-file", fileOf("${sesame}"), url], 1, /the key alone/],
  ] as const) {
    const { stdout, stderr, status } = run(...args);
    assert.deepEqual([status, stdout], [exit, ""]);
    assert.match(stderr, message);
    assert.doesNotMatch(stderr, /sesame/);
  }
});
