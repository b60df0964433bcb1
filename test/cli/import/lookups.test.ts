import assert from "node:assert/strict";
import { hash } from "node:crypto";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { test, type TestContext } from "node:test";
import { imageAddress } from "../../../cli/import/lookup/image.ts";
import { Lookups } from "../../../cli/import/lookup/lookups.ts";
import { gatewayText } from "../../../cli/import/output/manifests.ts";
import { folderOf, HANGAR, hangarAsync, start } from "../../support/cli/hangar.ts";
import { documentsIn, importServer } from "../../support/cli/import.ts";
import { startPackageRegistry, uv } from "../../support/package-registry.ts";
import { until } from "../../support/wait.ts";

async function hostOf(t: TestContext, listener: RequestListener) {
  const server = createServer(listener);
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return `127.0.0.1:${(server.address() as AddressInfo).port}`;
}

const fileOf = (commands: string[]) => {
  const mcpServers = Object.fromEntries(commands.map((command, index) => [`s${index}`, { command }]));
  return join(folderOf({ "mcp.json": JSON.stringify({ mcpServers }) }), "mcp.json");
};

test("a missing version, a tag and a range become exact, from the user's own registries", {
  skip: uv.skip,
}, async (t) => {
  const registry = await startPackageRegistry();
  t.after(registry.close);
  for (const version of ["1.0.0", "1.1.0", "1.2.0-rc.1", "3.0.0", "2.0.0"])
    registry.publishNpm({ name: "@a/b", version });
  for (const version of ["1.0", "1.5", "2.0", "3.0rc1"]) registry.publishWheel("py-a", version, { files: {} });
  const [yanked] = registry.pypiFiles.get("py-a")!.filter(({ filename }) => filename.includes("2.0"));
  Object.assign(yanked!, { yanked: true });

  const file = fileOf([
    "npx @a/b",
    "npx @a/b@latest",
    "npx @a/b@^1",
    "npx unasked@1.0.0",
    "uvx py-a@latest",
    "uvx Py_A<1.2",
  ]);
  const { status, stdout, stderr } = await hangarAsync(["import", file], registry.env(await uv.install()));
  assert.equal(status, 0, stderr);
  assert.deepEqual(
    documentsIn(stdout).flatMap(({ spec }) => Object.values(spec.package ?? {})),
    ["@a/b@2.0.0", "@a/b@2.0.0", "@a/b@1.1.0", "unasked@1.0.0", "py-a==1.5", "Py_A==1.0"],
  );
  assert.ok(!registry.requests.some((path) => path.includes("unasked")));
});

test("a version that the flags' registries lack ends the import, with nothing written", {
  skip: uv.skip,
}, async (t) => {
  const [usual, flagged] = [await startPackageRegistry(), await startPackageRegistry()];
  for (const { close } of [usual, flagged]) t.after(close);
  const out = join(folderOf({}), "out");
  const withPassword = (url: string) => url.replace("//", "//me:hunter2@");
  const flags = ["--out", out, "--npm-registry", withPassword(flagged.npm), "--pypi-index", withPassword(flagged.pypi)];
  const file = fileOf(["npx absent", "uvx absent", "npx a@1.0.0"]);
  const { status, stdout, stderr } = await hangarAsync(["import", file, ...flags], usual.env(await uv.install()));
  assert.deepEqual([status, stdout, existsSync(out), usual.requests], [1, "", false, []]);
  assert.match(stderr, /s0:\n.*the registry has no such package; write absent@VERSION/);
  assert.match(stderr, /s1:\n.*the index has no such release with a wheel; write absent==VERSION/);
  assert.doesNotMatch(stderr, /hunter2/);
});

test("docker run becomes the image, with the digest and command that its registry gives", async (t) => {
  const digestOf = (text: string) => `sha256:${hash("sha256", text)}`;
  const config = JSON.stringify({ config: { Entrypoint: ["/server", "-q"], Cmd: ["stdio"] } });
  const manifest = JSON.stringify({ config: { digest: digestOf(config) } });
  const index = JSON.stringify({
    manifests: [{ platform: { os: "unknown" } }, { digest: digestOf(manifest), platform: { os: "linux" } }],
  });
  const documents = new Map([
    ["/v2/a/b/manifests/1", index],
    [`/v2/a/b/manifests/${digestOf(manifest)}`, manifest],
    [`/v2/a/b/blobs/${digestOf(config)}`, config],
  ]);
  const host = await hostOf(t, ({ url = "", headers }, response) => {
    const challenge = `Bearer realm="http://${headers.host}/token",scope="pull"`;
    if (url === "/token?scope=pull") response.end('{"token": "t"}');
    else if (headers.authorization !== "Bearer t") response.writeHead(401, { "www-authenticate": challenge }).end();
    else response.writeHead(documents.has(url) ? 200 : 404).end(documents.get(url));
  });
  const run = (...args: string[]) =>
    importServer({ command: "docker", args: ["run", "-i", "--rm", ...args], env: { TOKEN: "x", DOCKER_HOST: "y" } });

  const { spec, secretOf, notes } = await run(
    "-e",
    "TOKEN",
    "--env=A=b",
    "-v",
    "/a:/b",
    "--network",
    "host",
    `${host}/a/b:1`,
  );
  assert.deepEqual(
    [spec.image, spec.command, spec.args],
    [`${host}/a/b:1@${digestOf(index)}`, ["/server"], ["-q", "stdio"]],
  );
  assert.deepEqual(secretOf("s"), { TOKEN: "x", A: "b" });
  for (const note of [/docker's -v; .*volumes/, /docker's --network/, /hangar run starts no image/])
    assert.match(notes, note);
  assert.deepEqual((await run(`${host}/a/b:1`, "own")).spec.args, ["-q", "own"]);
  assert.deepEqual((await run("--entrypoint", "/other", `${host}/private`)).spec.command, ["/other"]);
  assert.match((await run(`${host}/private`)).notes, /left out: .*HTTP 404; add --entrypoint/);
});

test("an image's command is not started on this machine", async (t) => {
  const host = await hostOf(t, (_request, response) => response.writeHead(404).end());
  const mark = join(folderOf({}), "ran");
  const args = ["run", "--entrypoint", "touch", `${host}/a`, mark];
  const { text } = await importServer({ command: "docker", args });
  const folder = folderOf({ "m.yaml": `${text}---\n${gatewayText(undefined)}` });
  const listed = await hangarAsync(["tools", "-f", folder, "s"]);
  assert.equal(existsSync(mark), false);
  assert.equal(listed.status, 1);
  const { output } = start(t, [HANGAR, "run", "--port", "0", "--admin-port", "0", "-f", folder]);
  await until(() => output.stderr.includes("Serving gateway"), { timeoutMs: 90_000 });
  assert.match(output.stderr, /s\.default is not served: its command belongs inside its image/);
});

test("an image's name is read as docker reads it", () => {
  assert.deepEqual(["node", "mcp/time:1", "ghcr.io/a/b:1@sha256:0"].map(imageAddress), [
    { base: "https://registry-1.docker.io/v2/library/node", reference: "latest" },
    { base: "https://registry-1.docker.io/v2/mcp/time", reference: "1" },
    { base: "https://ghcr.io/v2/a/b", reference: "sha256:0" },
  ]);
});

test("a registry that lets the deadline pass is not asked again", async (t) => {
  const asked: string[] = [];
  const host = await hostOf(t, ({ url = "" }) => asked.push(url));
  const lookups = new Lookups({}, 200);
  for (const name of ["first", "second"])
    assert.deepEqual(await lookups.image(`${host}/${name}`), { failure: "the registry gave no answer within 0.2 s" });
  assert.ok(!asked.some((url) => url.includes("second")));
});
