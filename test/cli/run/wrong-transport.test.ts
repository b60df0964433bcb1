import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { call, folderOf, HANGAR, serverYaml, start } from "../../support/cli/hangar.ts";
import { startGateway } from "../../support/gateway.ts";
import { packageProgram } from "../../support/programs.ts";
import { eventually, freePort, until } from "../../support/wait.ts";

const node = process.execPath;
const DEADLINE = { timeoutMs: 90_000 };
const ADVICE =
  /speaks MCP on standard input and output, and nothing listens on port \d+; write transport: \{type: Stdio\}/;

async function runAll(t: TestContext, folder: string) {
  const { output } = start(t, [HANGAR, "run", "--port", "0", "--admin-port", "0", "-f", folder]);
  const linesOf = (name: string) => output.stderr.split("\n").filter((line) => line.startsWith(`${name}.default `));
  const says = (name: string, pattern: RegExp) =>
    eventually(() => assert.match(linesOf(name).join("\n"), pattern), DEADLINE);
  const [origin] = await until(() => /http:\S+(?=\/servers\/)/.exec(output.stderr), DEADLINE);
  return { linesOf, says, urlOf: (name: string) => `${origin}/servers/${name}/mcp` };
}

const overHttp = async (name: string, ...args: string[]) =>
  serverYaml(name, { command: [node, ...args], transport: { port: await freePort() } });

test("a stdio server that is declared as HTTP is named as one, and works once the advice is followed", async (t) => {
  const files = [packageProgram("server-filesystem"), folderOf({})];
  const folder = folderOf({
    "files.yaml": await overHttp("files", ...files),
    "lingers.yaml": await overHttp("lingers", "--import=data:text/javascript,setInterval(()=>{},1e6)", ...files),
    "mute.yaml": await overHttp("mute", "-e", "process.stdin.resume()"),
  });
  const run = await runAll(t, folder);
  await run.says("files", ADVICE);
  await run.says("lingers", ADVICE);
  await run.says(
    "mute",
    /ended with status 0.*if it speaks stdio, write transport: \{type: Stdio\}.*starting it again/,
  );
  await run.says("files", /is not started again until/);
  assert.doesNotMatch(run.linesOf("files").join("\n"), /starting it again/);

  writeFileSync(
    join(folder, "files.yaml"),
    serverYaml("files", { command: [node, ...files], transport: { type: "Stdio" } }),
  );
  await eventually(
    async () => assert.match((await call(run.urlOf("files"), "list_allowed_directories")).content[0].text, /Allowed/),
    DEADLINE,
  );
});

test("an HTTP server that is slow to listen is waited for, and gets no such advice", async (t) => {
  const [port, gate] = [await freePort(), join(folderOf({}), "go")];
  const wait = `console.log("waiting"); while (!fs.existsSync(${JSON.stringify(gate)})) await new Promise((go) => setTimeout(go, 50));`;
  const preload = `--import=data:text/javascript,${encodeURIComponent(`import fs from "node:fs"; ${wait}`)}`;
  const loopback = `--import=${join(import.meta.dirname, "../../support/loopback-only.ts")}`;
  const command = [node, preload, loopback, packageProgram("server-everything"), "streamableHttp"];
  const env = [{ name: "PORT", value: String(port) }];
  const run = await runAll(t, folderOf({ "slow.yaml": serverYaml("slow", { command, env, transport: { port } }) }));
  await assert.rejects(call(run.urlOf("slow"), "echo", { message: "early" }));
  writeFileSync(gate, "");
  await eventually(
    async () => assert.match((await call(run.urlOf("slow"), "echo", { message: "late" })).content[0].text, /late/),
    DEADLINE,
  );
  assert.doesNotMatch(run.linesOf("slow").join("\n"), /Stdio|again/);
});

test("a server that is declared as stdio and never answers there is asked whether it listens on a port", async (t) => {
  const listing = new AbortController();
  t.mock.method(AbortSignal, "timeout", () => listing.signal, { times: 1 });
  const command = [
    node,
    "-e",
    "require('node:http').createServer().listen(0, '127.0.0.1', () => console.error('listening'))",
  ];
  const sidecar = await startGateway(t, { upstream: { type: "process", command, env: {} } });
  await until(() => JSON.stringify(sidecar.diagnostics).includes("listening"));
  listing.abort();
  await eventually(() =>
    assert.match(
      sidecar.report().upstream.detail ?? "",
      /if it listens on a port, write transport: \{type: HTTP, port: /,
    ),
  );
});
