import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test, type TestContext } from "node:test";
import { packageRefOf } from "../../../crds/package-ref.ts";
import { installPackage, lockPackage } from "../../../lib/packages/packages.ts";
import { startPackageRegistry } from "../../support/package-registry.ts";
import { npmSample } from "../../support/sample-packages.ts";
import { scratchDirectory } from "../../support/scratch.ts";

// Packages whose archive says what they need: with a shrinkwrap, or with dependencies bundled in.

const SPEC = { npm: "packed@1.0.0" };
const SHRINKWRAPPED = { _hasShrinkwrap: true };
const shrinkwrap = (helper: object, more = {}) => ({
  "npm-shrinkwrap.json": JSON.stringify({
    lockfileVersion: 3,
    packages: { "": { dependencies: { helper: "^1" } }, "node_modules/helper": helper, ...more },
  }),
});

async function scene(t: TestContext) {
  const registry = await startPackageRegistry();
  t.after(registry.close);
  const file = npmSample.helper(registry, "1.0.0");
  const integrity = `sha512-${createHash("sha512").update(registry.files.get(file)!).digest("base64")}`;
  return {
    registry,
    file,
    helper: { version: "1.0.0", resolved: `${registry.npm}helper/-/${file}`, integrity },
    lock(manifest: object, files: Record<string, string>) {
      const own = { name: "packed", version: "1.0.0", bin: "main.js", dependencies: { helper: "^1" } };
      registry.publishNpm({ ...own, ...manifest }, { "main.js": "", ...files });
      return lockPackage(packageRefOf(SPEC), { env: registry.env() });
    },
    async installedHelper(lock: string) {
      const folder = scratchDirectory(t);
      await installPackage(SPEC, lock, folder, { env: registry.env() });
      return readFileSync(join(folder, "node_modules/packed/node_modules/helper/index.js"), "utf8");
    },
  };
}

test("a shrinkwrap is locked, and other bytes for what it names are refused", async (t) => {
  const { registry, file, helper, lock, installedHelper } = await scene(t);
  const newer = npmSample.helper(registry, "1.1.0");
  const locked = await lock(SHRINKWRAPPED, shrinkwrap(helper));
  assert.match(await installedHelper(locked), /1\.0\.0/);
  registry.files.set(file, registry.files.get(newer)!);
  await assert.rejects(installedHelper(locked), /integrity checksum failed/);
});

test("bundled dependencies are locked, beside those of other platforms", async (t) => {
  const { registry, lock, installedHelper } = await scene(t);
  registry.publishNpm({ name: "native", version: "1.0.0", cpu: ["mips"] });
  const locked = await lock(
    { bundleDependencies: ["helper"], optionalDependencies: { native: "1.0.0" } },
    {
      "node_modules/helper/package.json": '{"name": "helper", "version": "1.0.0"}',
      "node_modules/helper/index.js": "bundled",
    },
  );
  assert.match(JSON.parse(locked).packages["node_modules/native"].integrity, /^sha512-/);
  assert.equal(await installedHelper(locked), "bundled");
});

test("a shrinkwrap that names no hash, another host or a folder is refused, and none of its code runs", async (t) => {
  const elsewhere = await startPackageRegistry();
  t.after(elsewhere.close);
  const marks = scratchDirectory(t);
  const scripts = Object.fromEntries(["prepare", "install"].map((name) => [name, `touch ${marks}/${name}`]));
  const inner = { "inner/package.json": JSON.stringify({ name: "helper", version: "1.0.0", scripts }) };
  for (const change of [
    { integrity: undefined },
    { resolved: `${elsewhere.npm}helper.tgz` },
    { resolved: `git+${elsewhere.npm}helper.git` },
    { resolved: "inner", link: true },
    { resolved: "file:inner" },
  ]) {
    const { helper, lock } = await scene(t);
    const files = shrinkwrap({ ...helper, ...change }, { inner: { version: "1.0.0", hasInstallScript: true } });
    await assert.rejects(lock({ ...SHRINKWRAPPED, scripts }, { ...files, ...inner }), /npm says|with a hash/);
  }
  assert.deepEqual([elsewhere.requests, readdirSync(marks)], [[], []]);
});
