// Builds, also for `npm install --global` of a git URL. It starts on whatever Node the machine has.
import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, realpathSync, unlinkSync } from "node:fs";
import { basename, join } from "node:path";

const { npm_config_global: isGlobal, npm_config_global_prefix: prefix, _PACOTE_NO_PREPARE_: isNested } = process.env;

if (isGlobal === "true" && basename(process.cwd()).startsWith("git-clone")) {
  // npm links its temporary clone into the prefix, unpacks through the link, and deletes the clone (npm/cli#3692).
  const { name } = JSON.parse(readFileSync("package.json", "utf8"));
  const installed = join(prefix, process.platform === "win32" ? "" : "lib", "node_modules", name);
  if (!isNested && existsSync(installed) && realpathSync(installed) === process.cwd()) {
    unlinkSync(installed);
    mkdirSync(installed);
  }
  // Nor does it install what the build needs (npm/cli#8440).
  await import("./ensure-install.mjs");
}

// Looked up anew, since the install may have put the project's own Node on PATH.
process.exitCode = spawnSync("node", ["scripts/build.ts"], { stdio: "inherit" }).status ?? 1;
