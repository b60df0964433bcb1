import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test, type TestContext } from "node:test";
import { packageRefOf } from "../../../crds/package-ref.ts";
import { runInstallScripts } from "../../../lib/packages/npm.ts";
import { checkLock, installPackage, lockPackage } from "../../../lib/packages/packages.ts";
import { folderOf } from "../../support/cli/hangar.ts";
import { startPackageRegistry, uv } from "../../support/package-registry.ts";
import { npmSample, pypiSample } from "../../support/sample-packages.ts";

/** `settings` is the user's own .npmrc or uv.toml. */
async function scene(t: TestContext, uvFolder?: string, settings = "") {
  const registry = await startPackageRegistry();
  t.after(registry.close);
  const home = folderOf({ [uvFolder ? "uv/uv.toml" : "npmrc"]: settings });
  const own = { UV_NO_CONFIG: "0", XDG_CONFIG_HOME: home, npm_config_userconfig: join(home, "npmrc") };
  const options = () => ({ env: { ...registry.env(uvFolder), ...own } });
  const lock = (spec: object) => lockPackage(packageRefOf(spec), options());
  const install = async (spec: object, locked: string) => {
    // The settings of a folder above it are not the user's.
    const above = { "uv.toml": "not valid", "package.json": '{"workspaces": ["*"]}' };
    const folder = join(folderOf(above), "a folder");
    await installPackage(spec, locked, folder, options());
    return folder;
  };
  return { registry, options, lock, install, home };
}

function about(folder: string) {
  const input = '{"id": 1, "method": "tools/call"}\n';
  return JSON.parse(
    JSON.parse(execFileSync(join(folder, "start"), ["a b"], { input, encoding: "utf8" })).result.content[0].text,
  );
}

for (const [spec, sample] of [
  [{ npm: "sample@1.0.0" }, npmSample],
  [{ pypi: "Sample_Server==1.0.0" }, pypiSample],
] as const) {
  const skip = "pypi" in spec && uv.skip;
  test(`${Object.keys(spec)[0]}: a lock gives the same dependencies later, and refuses other bytes`, {
    skip,
  }, async (t) => {
    const { registry, lock, install } = await scene(t, "pypi" in spec ? await uv.install() : undefined);
    const first = sample.helper(registry, "1.0.0");
    sample.server(registry);
    const locked = await lock(spec);
    assert.doesNotMatch(locked, /127\.0\.0\.1/);

    sample.helper(registry, "1.1.0");
    assert.partialDeepStrictEqual(about(await install(spec, locked)), { helper: "1.0.0", args: ["a b"] });
    assert.match(await lock(spec), /1\.1\.0/);

    const other = await startPackageRegistry();
    t.after(other.close);
    if ("npm" in spec) other.publishNpm({ name: "helper", version: "1.0.0" }, { "index.js": "// Other bytes." });
    else pypiSample.helper(other, "1.0.0", { "other.py": "" });
    registry.files.set(first, other.files.get(first)!);
    await assert.rejects(install(spec, locked), /integrity checksum failed|Hash mismatch/);
  });
}

test("npm's install scripts run only when they are asked for, whatever the user's .npmrc says", async (t) => {
  const npmrc =
    "ignore-scripts=false\ndangerously-allow-all-scripts=true\nbin-links=false\nlocation=global\ndry-run=true";
  const { registry, options, lock, install } = await scene(t, undefined, `${npmrc}\nprefix=${folderOf({})}`);
  const marks = folderOf({});
  const scripts = Object.fromEntries(["preinstall", "postinstall"].map((name) => [name, `touch ${marks}/${name}`]));
  npmSample.helper(registry, "1.0.0");
  npmSample.server(registry, { scripts, hasInstallScript: true });
  const spec = { npm: "sample@1.0.0" };
  const folder = await install(spec, await lock(spec));
  assert.deepEqual(readdirSync(marks), []);
  assert.equal(about(folder).helper, "1.0.0");
  await runInstallScripts(folder, options());
  assert.deepEqual(readdirSync(marks).sort(), ["postinstall", "preinstall"]);
});

test("an npm dependency from Git, a URL or a folder is refused", async (t) => {
  const { registry, lock } = await scene(t);
  const archive = npmSample.helper(registry, "1.0.0");
  const folder = folderOf({ "package.json": '{"name": "helper", "version": "1.0.0"}' });
  const sources = [`git+${registry.npm}helper.git`, `${registry.npm}${archive}`, `file:${folder}`];
  for (const [minor, helper] of sources.entries()) {
    npmSample.server(registry, { version: `1.${minor}.0`, dependencies: { helper } });
    await assert.rejects(lock({ npm: `sample@1.${minor}.0` }), /npm says|not a file of the registry/);
  }
  assert.deepEqual(
    registry.requests.filter((path) => path.includes("helper.git")),
    [],
  );
});

test("a PyPI package is never built from source, and none of its code runs in the install", {
  skip: uv.skip,
}, async (t) => {
  const settings = "compile-bytecode = true\n[pip]\nemit-index-url = true";
  const { registry, lock, install, home } = await scene(t, await uv.install(), settings);
  const mark = join(folderOf({}), "ran");
  const code = `import os; open(${JSON.stringify(mark)}, "w")`;
  const backend = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]';
  const source = folderOf({ "built-1.0.0/backend.py": code, "built-1.0.0/pyproject.toml": backend });
  registry.publishPypiFile("built", "built-1.0.0.tar.gz", execFileSync("tar", ["-cz", "-C", source, "built-1.0.0"]));
  await assert.rejects(lock({ pypi: "built==1.0.0" }), /uv says: .*no usable wheels/);

  pypiSample.helper(registry, "1.0.0", { "helper.pth": code });
  pypiSample.server(registry);
  const spec = { pypi: "sample-server==1.0.0" };
  const folder = await install(spec, await lock(spec));
  for (const loose of ['no-binary-package = ["built"]', '[pip]\nonly-binary = [":none:"]']) {
    writeFileSync(join(home, "uv/uv.toml"), loose);
    await assert.rejects(lock({ pypi: "built==1.0.0" }), /your uv.toml lets uv build from source/);
  }
  assert.equal(existsSync(mark), false);
  about(folder);
  assert.equal(existsSync(mark), true);
});

test("the program is the package's own, and a missing package or manager is named", async (t) => {
  const { registry, lock, install } = await scene(t);
  npmSample.helper(registry, "1.0.0");
  npmSample.server(registry, { bin: { one: "package.json", two: "server.js" } });
  npmSample.server(registry, { name: "aliased", bin: { one: "server.js", two: "server.js" } });
  const aliased = { npm: "aliased@1.0.0" };
  assert.equal(about(await install(aliased, await lock(aliased))).helper, "1.0.0");
  const spec = { npm: "sample@1.0.0" };
  const locked = await lock(spec);
  await assert.rejects(install(spec, locked), /no program 'sample'; set package.bin to one of one, two/);
  assert.equal(about(await install({ ...spec, bin: "two" }, locked)).helper, "1.0.0");
  await assert.rejects(lock({ npm: "sample@2.0.0" }), /No matching version found for sample@2.0.0/);
  await assert.rejects(lockPackage(packageRefOf(spec), { env: { PATH: "/nonexistent" } }), /there is no npm on PATH/);
});

test("a lock with an entry that no hash fixes is refused", () => {
  const [npm, pypi] = [packageRefOf({ npm: "a@1.0.0" }), packageRefOf({ pypi: "a==1" })];
  const npmLock = (entry: object) => JSON.stringify({ packages: { "": {}, "node_modules/a": entry } });
  checkLock(npm, npmLock({ integrity: "sha512-AA" }));
  for (const entry of [{}, { integrity: "sha512-AA", resolved: "https://other.example/a.tgz" }, { link: true }])
    assert.throws(() => checkLock(npm, npmLock(entry)), /node_modules\/a/);
  assert.throws(() => checkLock(npm, "{"), /damaged/);
  checkLock(pypi, "a==1 ; sys_platform == 'win32' \\\n    --hash=sha256:00 \\\n    --hash=sha256:01\n");
  for (const text of [
    "",
    "a==1\n",
    "a @ https://other.example/a.whl --hash=sha256:00\n",
    "--index-url https://other.example\n",
  ])
    assert.throws(() => checkLock(pypi, text), /not a file of the registry/);
});
