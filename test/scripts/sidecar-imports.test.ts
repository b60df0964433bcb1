import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import { bundle, PROGRAMS, ROOT } from "../../scripts/bundle.ts";
import { scratchDirectory } from "../support/scratch.ts";

const LIST_MODULES = `
  import { registerHooks } from "node:module";
  const files = [];
  registerHooks({ load: (url, context, next) => (files.push(url), next(url, context)) });
  process.on("exit", () => console.log([...files, ...process.moduleLoadList].join("\\n")));`;

/** With no settings the sidecar exits as soon as its imports have loaded. */
function modulesLoadedBy(program: string): string[] {
  const preload = `data:text/javascript,${encodeURIComponent(LIST_MODULES)}`;
  const { stdout, stderr } = spawnSync(process.execPath, ["--import", preload, program], { env: {}, encoding: "utf8" });
  assert.match(stderr, /is not set/);
  return stdout.split("\n");
}

test("the sidecar starts without the libraries and schemas that only some settings need", () => {
  const loaded = modulesLoadedBy(join(ROOT, PROGRAMS.gateway));
  assert.ok(loaded.some((name) => name.endsWith("policy/judge.ts")));
  const unneeded = /node_modules\/(ajv|re2js|@bufbuild|oauth4webapi)\/|crds\/(server|gateway)\.ts|lib\/export\/start/;
  assert.deepEqual(
    loaded.filter((name) => unneeded.test(name)),
    [],
  );
});

test("the bundled sidecar does not make Node load its own undici", async (t) => {
  const directory = scratchDirectory(t);
  await bundle("gateway", directory);
  const loaded = modulesLoadedBy(join(directory, "gateway.js"));
  assert.ok(loaded.includes("NativeModule http"));
  assert.ok(!loaded.includes("NativeModule internal/deps/undici/undici"));
});
