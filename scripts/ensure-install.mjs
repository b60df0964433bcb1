// Runs before anything is installed, on whatever Node the machine has, so it is plain JavaScript.
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";

const readJson = (path) => JSON.parse(readFileSync(path, "utf8"));

function isInstalled() {
  const record = "node_modules/.package-lock.json";
  if (!existsSync(record)) return false;
  const installed = readJson(record).packages;
  return Object.entries(readJson("package-lock.json").packages).every(
    ([path, { version, optional }]) => path === "" || optional || installed[path]?.version === version,
  );
}

function fail(message) {
  console.error(message);
  process.exit(1);
}

if (!isInstalled()) {
  console.error("Installing dependencies with npm ci ...");
  // Its warnings are about the Node of the machine, which the install replaces.
  const { status } = spawnSync("npm ci --global=false --include=dev --no-audit --no-fund --loglevel=error", {
    shell: true,
    stdio: ["ignore", 2, 2],
  });
  if (status !== 0) fail("npm ci failed; its output is above.");
}

// npm puts node_modules/.bin first on PATH, so this is the Node that the next script gets.
const needed = Number(/\d+/.exec(readJson("package.json").engines.node));
const found = spawnSync("node", ["--print", "process.versions.node"], { encoding: "utf8" }).stdout?.trim();
if (!(Number.parseInt(found, 10) >= needed)) {
  fail(
    `This needs Node ${needed} or later and found ${found || "none"}. Run "npm rebuild node" to fetch the project's own.`,
  );
}
