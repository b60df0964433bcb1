import assert from "node:assert/strict";
import { chmodSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test, type TestContext } from "node:test";
import {
  call,
  folderOf,
  hangar,
  hangarAsync,
  manifestYaml,
  policyYaml,
  serverYaml,
  startRun,
} from "../../support/cli/hangar.ts";
import { startPackageRegistry, uv } from "../../support/package-registry.ts";
import { packageProgram } from "../../support/programs.ts";
import { npmSample, pypiSample } from "../../support/sample-packages.ts";
import { eventually } from "../../support/wait.ts";

async function scene(t: TestContext, uvFolder?: string) {
  const registry = await startPackageRegistry();
  t.after(registry.close);
  npmSample.helper(registry, "1.0.0");
  npmSample.server(registry, { hasInstallScript: true, scripts: { install: "false" } });
  return { registry, env: { ...registry.env(uvFolder), XDG_STATE_HOME: folderOf({}) } };
}

const about = async (origin: string, name: string) =>
  JSON.parse((await call(`${origin}/servers/${name}/mcp`, "about")).content[0].text);

test("npm and PyPI packages are installed once for a server, with no secret, for every process and later run", {
  skip: uv.skip,
}, async (t) => {
  const { registry, env } = await scene(t, await uv.install());
  pypiSample.helper(registry, "1.0.0");
  pypiSample.server(registry);
  // The real npm, behind a script that notes what it was given.
  const shims = folderOf({ npm: `#!/bin/sh\nenv >> "\${0%/*}/seen"\nPATH='${env.PATH}' exec npm "$@"\n` });
  chmodSync(join(shims, "npm"), 0o755);
  const folder = folderOf({
    "a.yaml": serverYaml("a", {
      package: { npm: "sample@1.0.0" },
      args: ["$(TOKEN)"],
      env: [{ name: "TOKEN", value: "the-secret" }],
    }),
    "b.yaml": serverYaml("b", { package: { npm: "sample@1.0.0" } }),
    "c.yaml": serverYaml("c", { package: { pypi: "sample-server==1.0.0" }, args: ["x"] }),
  });
  const run = await startRun(t, ["-f", folder], { ...env, PATH: `${shims}:${env.PATH}`, OWN_TOKEN: "the-secret" });
  const [one, two] = await Promise.all([about(run.origin, "a"), about(run.origin, "a")]);
  assert.partialDeepStrictEqual(one, { helper: "1.0.0", args: ["the-secret"], token: "the-secret" });
  assert.notEqual(one.pid, two.pid);
  assert.equal((await about(run.origin, "b")).token, undefined);
  assert.deepEqual(await about(run.origin, "c"), { helper: "1.0.0", args: ["x"] });
  const seen = readFileSync(join(shims, "seen"), "utf8");
  // One lock, and an install for each of the two servers.
  assert.equal(seen.match(/^npm_config_audit=/gm)?.length, 3);
  assert.match(run.output.stderr, /install scripts of sample were not run.*allowScripts/);
  assert.match(seen, /npm_config_ignore_scripts=true/);
  assert.doesNotMatch(seen, /the-secret/);
  assert.doesNotMatch(run.output.stderr, /no effect/);
  await run.stop();

  registry.requests.length = 0;
  assert.equal((await about((await startRun(t, ["-f", folder], env)).origin, "a")).helper, "1.0.0");
  assert.deepEqual(registry.requests, []);
});

test("a package that cannot be installed stops a start, and holds up no later edit", async (t) => {
  const { registry, env } = await scene(t);
  const folder = folderOf({ "a.yaml": serverYaml("a", { package: { npm: "sample@2.0.0" } }) });
  const failed = await hangarAsync(["run", "-f", folder, "--port", "0", "--admin-port", "0"], env);
  assert.equal(failed.status, 1);
  assert.match(
    failed.stderr,
    /a\.yaml:5: error: spec\.package: .*sample@2\.0\.0 cannot be installed: npm says: .*No matching version/,
  );

  writeFileSync(join(folder, "a.yaml"), serverYaml("a", { package: { npm: "sample@1.0.0" } }));
  const run = await startRun(t, ["-f", folder], env);
  const added = serverYaml("b", { package: { npm: "sample@2.0.0" } });
  writeFileSync(join(folder, "b.yaml"), `${added}---\n${policyYaml("a", "about")}`);
  await run.said(/warning: .*b\.default is not served: sample@2\.0\.0 cannot be installed/);
  assert.equal((await call(`${run.origin}/servers/a/mcp`, "about")).isError, true);

  npmSample.server(registry, { version: "2.0.0" });
  writeFileSync(join(folder, "c.yaml"), policyYaml("b", "other"));
  await run.said(/Serving .*servers\/b\.default/);
  await eventually(async () => assert.equal((await about(run.origin, "b")).version, "2.0.0"));
});

test("a package that a guardrail does not list is neither fetched nor started", async (t) => {
  const { registry, env } = await scene(t);
  npmSample.server(registry, { name: "other" });
  const folder = folderOf({
    "a.yaml": serverYaml("a", { package: { npm: "sample@1.0.0" } }),
    "b.yaml": serverYaml("b", { package: { npm: "other@1.0.0" } }),
    "guardrail.yaml": manifestYaml("MCPClusterEgressPolicy", "base", {
      mode: "Enforce",
      require: { pinnedImage: true, packages: ["npm:sample"] },
    }),
  });
  const run = await startRun(t, ["-f", folder], env);
  assert.match(run.output.stderr, /b\.default is not served: the server's package is not in require\.packages/);
  assert.equal((await about(run.origin, "a")).version, "1.0.0");
  await assert.rejects(about(run.origin, "b"));
  assert.deepEqual(
    registry.requests.filter((path) => path.includes("other")),
    [],
  );
});

test("a command needs no image here, and check says that a cluster does", async (t) => {
  const spec = { command: [process.execPath, packageProgram("server-everything")], transport: { type: "Stdio" } };
  const folder = folderOf({ "a.yaml": `${serverYaml("a", spec)}---\n${policyYaml("a", "none")}` });
  const run = await startRun(t, ["-f", folder]);
  assert.match((await call(`${run.origin}/servers/a/mcp`, "echo", { message: "hi" })).content[0].text, /hi/);
  assert.doesNotMatch(run.output.stderr, /image/);
  const checked = hangar(["check", "--strict", "-f", folder]);
  assert.equal(checked.status, 1);
  assert.match(checked.stdout, /spec\.command: a command with no image runs only under hangar run/);
});
