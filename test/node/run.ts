// Brings up a cluster with a node, and runs a suite where it can reach pods and Services.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { npmFile } from "../compat/install.ts";
import { freePort } from "../support/wait.ts";
import { buildRelease } from "./released.ts";
import { TESTCLUSTER } from "./tools.ts";

const CANNOT_RUN_HERE = 3;
const { short, optional, only, upgrade } = parseArgs({
  options: {
    short: { type: "boolean" },
    optional: { type: "boolean" },
    only: { type: "string" },
    upgrade: { type: "boolean" },
  },
}).values;

// One of the published servers is installed on first use, and the suite's network has no way out.
if (!short && !upgrade && (only ?? "package").startsWith("package")) npmFile(".");

const kept = process.env.TEST_NODE_CLUSTER;
const directory = kept ?? mkdtempSync(join(tmpdir(), "hangar-node-"));
const ports = await Promise.all([freePort(), freePort(), freePort()]);
const env = {
  TESTCLUSTER_PORTS: ports.join(" "),
  ...process.env,
  TESTCLUSTER_DIR: directory,
  TEST_NODE_ONLY: only ?? "",
  // Built here, since the suite runs in a network with no way out.
  TEST_NODE_RELEASE: upgrade ? buildRelease() : "",
  TEST_NODE_SHORT: short ? "yes" : "",
};

async function testcluster(...args: string[]): Promise<number> {
  const child = spawn(TESTCLUSTER, args, { env, stdio: ["ignore", "inherit", "inherit"] });
  const stop = () => child.kill();
  process.once("SIGINT", stop).once("SIGTERM", stop);
  return (await once(child, "exit"))[0] ?? 1;
}

const started = process.platform === "linux" ? await testcluster("node-up") : CANNOT_RUN_HERE;
if (started === CANNOT_RUN_HERE) {
  console.error("\n*** THIS MACHINE CANNOT RUN THE TEST NODE. NOTHING WAS TESTED ON A REAL KUBELET. ***\n");
  process.exitCode = optional ? 0 : 1;
} else {
  const suite = join(import.meta.dirname, upgrade ? "upgrade.ts" : "real-node.ts");
  process.exitCode = started || (await testcluster("net", process.execPath, "--test-reporter=spec", suite));
}

if (!kept) {
  if (process.platform === "linux") await testcluster("down");
  if (process.exitCode && started !== CANNOT_RUN_HERE) console.error(`The cluster's logs are in ${directory}/logs`);
  else rmSync(directory, { recursive: true, force: true });
}
