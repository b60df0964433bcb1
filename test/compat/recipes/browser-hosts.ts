import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { parse } from "yaml";
import { folderOf } from "../../support/cli/hangar.ts";
import { passwordOf, scene } from "../../support/egress-proxy.ts";
import { listenOnLoopback } from "../../support/listen.ts";
import { policy as policyOf } from "../../support/manifests.ts";
import { assertRefused, readRecipe, runManifests } from "../../support/recipe.ts";
import { npmFile, onPath } from "../install.ts";

const PAGE = `<title>Docs</title><img src="http://other.example/image"><iframe src="http://other.example/frame"></iframe>
  <script>fetch("http://other.example/fetch", {mode: "no-cors"})</script><img src="http://status.example.com/badge">`;

/** One site for all hosts, and a Chromium that finds the test's hosts there and no others anywhere. */
async function startWeb(t: TestContext) {
  const seen: string[] = [];
  const site = createServer(({ headers: { host }, url }, response) => {
    seen.push(`${host}${url}`);
    if (url === "/away") response.writeHead(302, { location: "http://other.example/redirected" }).end();
    else if (url === "/inward") response.writeHead(302, { location: `http://127.0.0.1:${port}/local` }).end();
    else response.writeHead(200, { "content-type": "text/html" }).end(url === "/start" ? PAGE : "");
  });
  const { port, close } = await listenOnLoopback(site);
  t.after(close);
  const folder = folderOf({});
  const chromium = join(folder, "chromium");
  const rules = `MAP *.example.com 127.0.0.1:${port}, MAP other.example 127.0.0.1:${port}, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1`;
  const flags = `--no-sandbox --disable-gpu --disable-quic '--host-resolver-rules=${rules}'`;
  writeFileSync(
    chromium,
    `#!/bin/sh\nexec ${onPath("chromium", "chromium-browser", "google-chrome")} "$@" ${flags}\n`,
    { mode: 0o755 },
  );
  return {
    port,
    seen,
    folder,
    browserFlag: `--executable-path=${chromium}`,
    elsewhere: () => seen.filter((one) => !one.includes(".example.com/")),
  };
}

async function browse({ call }, seen: string[]) {
  assert.match((await call("browser_navigate", { url: "http://docs.example.com/start" })).text, /Page Title: Docs/);
  await call("browser_navigate", { url: "http://docs.example.com/away" });
  await call("browser_navigate", { url: "http://docs.example.com/inward" });
  for (const place of ["status.example.com/badge", "docs.example.com/away", "docs.example.com/inward"])
    assert.ok(seen.includes(place), place);
}

test("recipe: under hangar run, the browser reaches only its hosts, whatever a page loads or redirects to", async (t) => {
  const { server, policy } = readRecipe("browser-hosts");
  const web = await startWeb(t);
  server.spec.args.push(web.browserFlag);
  server.spec.workingDir = web.folder;
  const args = server.spec.args.filter((arg: string) => !arg.startsWith("--proxy-"));
  const open = { ...server, metadata: { name: "open" }, spec: { ...server.spec, args, requiredPolicies: undefined } };
  const run = await runManifests(t, [server, policy, open]);
  const [held, withoutProxy] = await Promise.all(["browser", "open"].map((name) => run.connect(name)));
  const listed = (await held.client.listTools()).tools.map(({ name }) => name);
  assert.deepEqual(listed.sort(), policy.spec.upstreams.at(-1).tools.allow.toSorted());

  const code = "() => fetch('http://docs.example.com/code')";
  for (const [tool, given] of [
    ["browser_navigate", { url: "http://other.example/asked" }],
    ["browser_navigate", { url: "http://docs.example.com@other.example/asked" }],
    ["browser_navigate", { url: "data:text/html,<img src=http://docs.example.com/code>" }],
    ["browser_navigate", { url: "http://docs.example.com/start", filename: "a" }],
    ["browser_tabs", { action: "new", url: "http://other.example/asked" }],
    ["browser_evaluate", { function: code }],
    ["browser_run_code_unsafe", { code }],
  ] as const)
    assertRefused(await held.call(tool, given), [tool, given]);
  assert.deepEqual(web.seen, []);

  await browse(held, web.seen);
  assert.deepEqual(web.elsewhere(), []);
  await browse(withoutProxy, web.seen);
  assert.ok(web.seen.includes(`127.0.0.1:${web.port}/local`));
  for (const path of ["image", "frame", "redirected"]) assert.ok(web.seen.includes(`other.example/${path}`), path);
});

test("recipe: with the lines for a cluster, the egress proxy refuses and records the other hosts", async (t) => {
  const { text, server, policy } = readRecipe("browser-hosts");
  const web = await startWeb(t);
  const rules = policyOf("browser", { ...policy.spec, targetRef: { kind: "MCPServer", name: "files" } });
  const egress = await scene(t, [rules], { hostPort: web.port });
  const { port } = egress.proxy.server.address() as { port: number };
  const { command, args, transport } = { ...server.spec, ...parse(text.match(/(?<=^# {7})\S.*/gm)!.join("\n")) };
  server.spec = {
    command: [process.execPath, npmFile("@playwright/mcp/cli.js"), ...command.slice(1), web.browserFlag],
    args,
    transport,
    workingDir: web.folder,
    env: [{ name: "HTTPS_PROXY", value: `http://files.team-a:${passwordOf("files")}@127.0.0.1:${port}` }],
  };
  await browse(await (await runManifests(t, [server, policy])).connect("browser"), web.seen);
  assert.deepEqual(web.elsewhere(), []);
  assert.ok(
    egress
      .verdicts()
      .some((verdict) => verdict.outcome === "deny" && JSON.stringify(verdict).includes("other.example")),
  );
});
