import assert from "node:assert/strict";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test, type TestContext } from "node:test";
import { LocalPackages } from "../../../cli/run/packages/local-packages.ts";
import { managerEnvironment } from "../../../cli/run/packages/manager-environment.ts";
import { folderOf } from "../../support/cli/hangar.ts";
import { startPackageRegistry } from "../../support/package-registry.ts";
import { npmSample } from "../../support/sample-packages.ts";

const SPEC = { npm: "sample@1.0.0" };

async function scene(t: TestContext) {
  const registry = await startPackageRegistry();
  t.after(registry.close);
  npmSample.server(registry, { dependencies: {} });
  const state = folderOf({});
  Object.assign(process.env, registry.env(), { XDG_STATE_HOME: state });
  return join(state, "hangar-gate", "packages");
}

/** As a command of its own would. */
async function folderFor(server: string) {
  const install = await new LocalPackages().installOf(SPEC, server);
  assert.ok("program" in install, JSON.stringify(install));
  return dirname(install.program);
}

test("commands that start together share a server's install, which no other server has", async (t) => {
  const packages = await scene(t);
  const [left, running] = [join(packages, ".draft-left"), join(packages, ".draft-running")];
  for (const draft of [left, running]) mkdirSync(draft, { recursive: true });
  utimesSync(left, 0, 0);

  const [first, second, other] = await Promise.all(["a", "a", "b"].map(folderFor));
  assert.equal(first, second);
  assert.notEqual(first, other);
  assert.deepEqual([left, running].map(existsSync), [false, true]);
});

test("a damaged install is set aside and made again, and a damaged lock is named", async (t) => {
  const packages = await scene(t);
  const folder = await folderFor("a");
  const program = join(folder, "node_modules/sample/server.js");
  writeFileSync(join(folder, "data"), "mine");
  rmSync(program);
  assert.equal(await folderFor("a"), folder);
  assert.ok(existsSync(program));
  const named = (part: string) => join(packages, readdirSync(packages).find((name) => name.includes(part))!);
  assert.equal(readFileSync(join(named(".damaged"), "data"), "utf8"), "mine");

  rmSync(join(folder, "start"));
  writeFileSync(named(".lock"), "");
  assert.deepEqual(await new LocalPackages().installOf(SPEC, "a"), {
    problem: `sample@1.0.0 cannot be installed: its lock is damaged; delete ${named(".lock")} to resolve it again`,
  });
});

test("npm gets the variables that the user's .npmrc names, and no others", () => {
  const folder = folderOf({ npmrc: "//npm.corp.example/:_authToken=${CORP_TOKEN}\n; ${OTHER_TOKEN}\n" });
  Object.assign(process.env, { npm_config_userconfig: join(folder, "npmrc"), CORP_TOKEN: "a", OTHER_TOKEN: "b" });
  const { CORP_TOKEN, OTHER_TOKEN } = managerEnvironment();
  assert.deepEqual([CORP_TOKEN, OTHER_TOKEN], ["a", undefined]);
});
