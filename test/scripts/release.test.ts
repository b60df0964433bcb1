import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { cpSync, existsSync, readFileSync, symlinkSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { test } from "node:test";
import { parse } from "yaml";
import project from "../../package.json" with { type: "json" };
import { ROOT } from "../../scripts/bundle.ts";
import { findTool } from "../support/chart/tools.ts";
import { scratchDirectory } from "../support/scratch.ts";

const WORKFLOW = ".github/workflows/release.yml";
const read = (path: string) => readFileSync(join(ROOT, path), "utf8");
const steps = Object.values<any>(parse(read(WORKFLOW)).jobs).flatMap((job) => job.steps);
const actionlint = await findTool("actionlint");

test("the workflow passes actionlint and shellcheck", { skip: !actionlint }, () => {
  const env = { PATH: [dirname(actionlint!), process.env.PATH].join(delimiter) };
  const { status, stdout, stderr } = spawnSync(actionlint!, [WORKFLOW], { cwd: ROOT, env, encoding: "utf8" });
  assert.equal(status, 0, stdout + stderr);
});

test("no expression is expanded into a shell command", () => {
  for (const { run = "" } of steps) assert.doesNotMatch(run, /\$\{\{/);
});

test("only the version's own tag is released", () => {
  const { run } = steps.find(({ name }) => name === "Check the tag against the version");
  const statusFor = (GITHUB_REF_NAME: string) =>
    spawnSync("bash", ["-ec", run], { cwd: ROOT, env: { ...process.env, GITHUB_REF_NAME } }).status;
  assert.deepEqual([`v${project.version}`, "v0.0.1", project.version].map(statusFor), [0, 1, 1]);
});

test("the Dockerfile's build needs only what .dockerignore lets through", (t) => {
  const context = scratchDirectory(t);
  for (const path of read(".dockerignore").match(/(?<=^!).+/gm)!)
    cpSync(join(ROOT, path), join(context, path), { recursive: true });
  symlinkSync(join(ROOT, "node_modules"), join(context, "node_modules"));
  const build = /^RUN (node .*)/m.exec(read("Dockerfile"))![1]!.replace('"/app"', '"app"');
  const { status, stderr } = spawnSync("sh", ["-c", build], { cwd: context, encoding: "utf8" });
  assert.equal(status, 0, stderr);
  assert.ok(existsSync(join(context, "app/operator.js")));
});

test("the released chart names the released image", (t) => {
  const folder = scratchDirectory(t);
  const values = "charts/hangar-gate/values.yaml";
  cpSync(join(ROOT, values), join(folder, values));
  const { run } = steps.find(({ name }) => name === "Pack the chart and the npm package");
  const env = { PATH: process.env.PATH, GITHUB_REPOSITORY: "Owner/Gate", GITHUB_REF_NAME: "v1.2.3" };
  spawnSync("bash", ["-ec", /^sed (.*\\\n)*.*/.exec(run)![0]], { cwd: folder, env });
  const { image } = parse(readFileSync(join(folder, values), "utf8"));
  assert.deepEqual([image.repository, image.tag], ["ghcr.io/owner/gate", "1.2.3"]);
});
