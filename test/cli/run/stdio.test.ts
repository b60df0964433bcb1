import assert from "node:assert/strict";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { Client as V2Client } from "@modelcontextprotocol/client";
import { StdioClientTransport as V2Transport } from "@modelcontextprotocol/client/stdio";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { CreateMessageRequestSchema, ToolListChangedNotificationSchema } from "@modelcontextprotocol/sdk/types.js";
import { finishedJsonLinesIn } from "../../support/json-lines.ts";
import { packageProgram } from "../../support/programs.ts";
import { sseEvent, startRecordingServer } from "../../support/recording-server.ts";
import { eventually, until } from "../../support/wait.ts";
import {
  auditLogPath,
  folderOf,
  HANGAR,
  hangar,
  manifestYaml,
  serverYaml,
  stdioServerYaml,
} from "../../support/cli/hangar.ts";

const INFO = { name: "test", version: "1" };
const AUTH = { apiKeys: [{ principal: "ci", sha256: "a".repeat(64) }] };
const SLOW = { timeout: 120_000 };
const jsonLines = (text: string) =>
  text
    .split("\n")
    .filter((line) => line.startsWith("{"))
    .map((line) => JSON.parse(line));

function launch(folder: string, ...flags: string[]) {
  const log = auditLogPath();
  const args = [HANGAR, "run", "-f", folder, "--audit-log", log, "--trust-network", "127.0.0.0/8", "--stdio", ...flags];
  const env = { XDG_STATE_HOME: process.env.XDG_STATE_HOME! };
  return {
    parameters: { command: process.execPath, args, env, stderr: "ignore" as const },
    records: () => jsonLines(readFileSync(log, "utf8")),
  };
}

async function connect(t: TestContext, parameters: any, client = new Client(INFO)) {
  t.after(() => client.close());
  await client.connect(new StdioClientTransport(parameters), SLOW);
  return client;
}

test("the declared stdio principal is the caller that the gates judge and the log names", async (t) => {
  const workspace = folderOf({ "a.txt": "hello" });
  const toolAccess = { tenants: { acme: { deny: ["write_*"] } }, grants: [{ subjects: ["group:dev"], allow: ["*"] }] };
  const folder = folderOf({
    "m.yaml": stdioServerYaml("files", [packageProgram("server-filesystem"), workspace], { auth: AUTH, toolAccess }),
  });
  const { parameters, records } = launch(folder, "files", "--principal", "me", "--tenant", "acme", "--group", "dev");
  const client = await connect(t, parameters);
  let changes = 0;
  client.setNotificationHandler(ToolListChangedNotificationSchema, () => {
    changes++;
  });
  const names = (await client.listTools()).tools.map(({ name }) => name);
  assert.ok(names.includes("read_text_file") && !names.includes("write_file"));
  const read = () => client.callTool({ name: "read_text_file", arguments: { path: join(workspace, "a.txt") } });
  assert.deepEqual((await read()).content, [{ type: "text", text: "hello" }]);
  await assert.rejects(
    client.callTool({ name: "write_file", arguments: { path: join(workspace, "b"), content: "" } }),
    { code: -32601 },
  );
  assert.ok(!existsSync(join(workspace, "b")));

  writeFileSync(join(folder, "block.yaml"), manifestYaml("MCPBlock", "me", { principals: ["me"] }));
  await until(() => changes > 0);
  await assert.rejects(read(), { code: -32601 });
  const verdicts = records().filter(({ outcome }) => outcome);
  assert.deepEqual(
    verdicts.map(({ outcome }) => outcome),
    ["allow", "deny", "deny"],
  );
  for (const { identity_context: who } of verdicts) assert.deepEqual([who.user_id, who.tenant_id], ["me", "acme"]);
});

test("stdio carries a server's requests, progress and cancellation", async (t) => {
  const { parameters, records } = launch(
    folderOf({ "m.yaml": stdioServerYaml("all", [packageProgram("server-everything")]) }),
    "all",
  );
  const client = new Client(INFO, { capabilities: { sampling: {} } });
  client.setRequestHandler(CreateMessageRequestSchema, () => ({
    role: "assistant",
    model: "none",
    content: { type: "text", text: "sampled here" },
  }));
  await connect(t, parameters, client);
  await until(async () => (await client.listTools()).tools.some(({ name }) => name === "trigger-sampling-request"));
  assert.match(
    JSON.stringify(await client.callTool({ name: "trigger-sampling-request", arguments: { prompt: "hi" } })),
    /sampled here/,
  );

  const cancel = new AbortController();
  const long = { name: "trigger-long-running-operation", arguments: { duration: 600, steps: 3000 } };
  await assert.rejects(
    client.callTool(long, undefined, { signal: cancel.signal, onprogress: () => cancel.abort("enough") }),
    /enough/,
  );
  await until(() => records().some(({ error_type }) => error_type === "CancellationError"));
});

test("a stateless stdio client reaches an HTTP server with the headers that its body calls for", async (t) => {
  const inputSchema = { type: "object", properties: { region: { type: "string", "x-mcp-header": "Region" } } };
  const upstream = await startRecordingServer({
    protocol: "stateless",
    tools: [{ name: "query", inputSchema }, "hang"],
    script: ({ message }) => message?.params?.name === "hang",
  });
  t.after(() => upstream.close());
  const { parameters } = launch(
    folderOf({ "m.yaml": serverYaml("db", { mode: "remote", endpoint: upstream.url }) }),
    "db",
  );
  const client = new V2Client(INFO, { versionNegotiation: { mode: "auto" } });
  t.after(() => client.close());
  await client.connect(new V2Transport(parameters), SLOW);
  await client.callTool({ name: "query", arguments: { region: "zürich" } });
  const { headers } = upstream.relayed.at(-1)!;
  assert.deepEqual(
    ["mcp-protocol-version", "mcp-method", "mcp-name", "mcp-param-region"].map((name) => headers[name]),
    ["2026-07-28", "tools/call", "query", `=?base64?${Buffer.from("zürich").toString("base64")}?=`],
  );

  const cancel = new AbortController();
  const hanging = assert.rejects(client.callTool({ name: "hang", arguments: {} }, { signal: cancel.signal }));
  const request = await until(() => upstream.relayed.find(({ message }) => message?.params?.name === "hang"));
  cancel.abort();
  await hanging;
  await until(() => request.abandoned);
});

test("stdio refuses what cannot be judged, reads on, and answers all before it exits at the end of input", () => {
  const workspace = folderOf({});
  const folder = folderOf({
    "m.yaml": stdioServerYaml("files", [packageProgram("server-filesystem"), workspace], {
      gateway: { maxRequestBytes: 4096 },
    }),
  });
  const line = (message: object) => JSON.stringify({ jsonrpc: "2.0", ...message });
  const write = (id: number, name: string, content = "") =>
    line({
      id,
      method: "tools/call",
      params: { name: "write_file", arguments: { path: join(workspace, name), content } },
    });
  const input = [
    line({
      id: 1,
      method: "initialize",
      params: { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: INFO },
    }),
    line({ method: "notifications/initialized" }),
    "",
    write(2, "twice").replace('"name"', '"name":"read_file","name"'),
    write(3, "large", "x".repeat(200_000)),
    write(4, "fine"),
  ].join("\r\n");
  const { status, stdout, stderr } = hangar(
    ["run", "-f", folder, "--stdio", "files", "--principal", "me", "--role", "viewer"],
    folder,
    input,
  );
  const answers = finishedJsonLinesIn(stdout);
  assert.deepEqual([status, ...answers.map(({ id, error }) => error?.code ?? id)], [0, 1, -32600, -32600, 4]);
  assert.deepEqual(
    answers.map(({ id }) => id),
    [1, 2, 3, 4],
  );
  assert.deepEqual(
    ["twice", "large", "fine"].map((name) => existsSync(join(workspace, name))),
    [false, false, true],
  );
  assert.deepEqual(
    jsonLines(stderr).flatMap(({ outcome }) => outcome ?? []),
    ["deny", "deny", "allow"],
  );
  assert.match(stderr, /--role has no effect on a server/);
  assert.doesNotMatch(stderr, /http:\/\//);
});

test("a refused line is answered under its id, unless that is in doubt or another request's", async (t) => {
  const upstream = await startRecordingServer({
    sessions: true,
    script: ({ message }) => message?.method === "ping",
  });
  t.after(() => upstream.close());
  const spec = { mode: "remote", endpoint: upstream.url, gateway: { maxRequestBytes: 4096 } };
  const { parameters } = launch(folderOf({ "m.yaml": serverYaml("db", spec) }), "db");
  const client = await connect(t, parameters);
  for (const args of [
    { http_proxy: "a", HTTP_PROXY: "a" },
    { "src\\a.ts": { id: 99 } },
    { text: "\ud83d" },
    { deep: JSON.parse("[".repeat(70) + "]".repeat(70)) },
    { text: '"}]\\'.repeat(50_000) },
  ])
    await assert.rejects(client.callTool({ name: "echo", arguments: args }), { code: -32600 });

  const errors: any[] = [];
  const transport = client.transport!;
  transport.onmessage = (message) => {
    if ("error" in message) errors.push(message);
  };
  const params = { name: "echo", arguments: { a: 1, A: 2 } };
  const doubtful = [
    { id: "busy", method: "tools/call", params },
    { id: "busy", method: "no/such" },
    { id: 50, ID: 51, method: "tools/call", params },
    { id: 52, result: params },
    { id: [53], method: "tools/call", params },
  ];
  for (const message of [{ id: "busy", method: "ping" }, ...doubtful])
    await transport.send({ jsonrpc: "2.0", ...message } as any);
  await until(() => errors.length === doubtful.length);
  assert.ok(errors.every(({ id }) => id === undefined));
  assert.deepEqual(upstream.toolCalls, []);
});

test("a server whose own request gets an answer that is refused is given an error in its place", async (t) => {
  const server = stdioServerYaml("all", [packageProgram("server-everything")], { gateway: { maxRequestBytes: 4096 } });
  const { parameters } = launch(folderOf({ "m.yaml": server }), "all");
  const client = new Client(INFO, { capabilities: { sampling: {} } });
  const answers = ["sampled ".repeat(1000), "sampled \ud83d"];
  client.setRequestHandler(CreateMessageRequestSchema, () => ({
    role: "assistant",
    model: "none",
    content: { type: "text", text: answers.shift()! },
  }));
  await connect(t, parameters, client);
  const call = { name: "trigger-sampling-request", arguments: { prompt: "hi" } };
  await until(async () => (await client.listTools()).tools.some(({ name }) => name === call.name));
  for (const cause of [/over the limit of 4096 bytes/, /surrogate/]) {
    const result = JSON.stringify(await client.callTool(call, undefined, { timeout: 30_000 }));
    assert.match(result, cause);
    assert.doesNotMatch(result, /sampled/);
  }
});

test("a server that needs a caller refuses an anonymous one on stdio, at start and after an edit", async (t) => {
  const upstream = await startRecordingServer({ sessions: true });
  t.after(() => upstream.close());
  const server = (auth?: object) => serverYaml("db", { mode: "remote", endpoint: upstream.url, auth });
  const folder = folderOf({ "m.yaml": server() });
  const client = await connect(t, launch(folder, "db").parameters);
  writeFileSync(join(folder, "m.yaml"), server(AUTH));
  await eventually(() => assert.rejects(client.ping(), /--principal/));
  await assert.rejects(client.callTool({ name: "echo" }), /--principal/);
  assert.deepEqual(upstream.toolCalls, []);

  const { status, stderr } = hangar(["run", "-f", folder, "--stdio", "db"]);
  assert.equal(status, 1);
  assert.match(stderr, /spec.auth: db.default takes no anonymous caller/);
  assert.match(hangar(["run", "-f", folder, "--stdio", "bd"]).stderr, /did you mean "db.default"/);
});

test("stdio resumes a stream that the server closes early, and exits when the session ends", async (t) => {
  const result = { content: [{ type: "text", text: "late" }] };
  let id: unknown;
  const upstream = await startRecordingServer({
    sessions: true,
    script({ message, headers }, response) {
      const stream = () => response.writeHead(200, { "content-type": "text/event-stream" });
      if (message?.method === "tools/call") {
        id = message.id;
        stream().end("id: 7\nretry: 1\ndata:\n\n");
      } else if (headers["last-event-id"] === "7") stream().write(sseEvent({ jsonrpc: "2.0", id, result }, "8"));
      return response.headersSent;
    },
  });
  t.after(() => upstream.close());
  const folder = folderOf({ "m.yaml": serverYaml("db", { mode: "remote", endpoint: upstream.url }) });
  const client = await connect(t, launch(folder, "db").parameters);
  assert.deepEqual(await client.callTool({ name: "echo" }), result);

  upstream.sessions.clear();
  await assert.rejects(client.ping());
  await until(() => client.transport === undefined);
});
