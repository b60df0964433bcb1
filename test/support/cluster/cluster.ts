import assert from "node:assert/strict";
import { type ChildProcess, execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { KubeConfig } from "@kubernetes/client-node";
import { API_VERSION } from "../../../crds/common.ts";
import { KubeClient } from "../../../operator/kube/client.ts";
import { checkOutput } from "../record-check.ts";
import { eventually, freePort, until } from "../wait.ts";

export const ROOT = join(import.meta.dirname, "../../..");
const SCRIPT = join(import.meta.dirname, "testcluster");
const NO_KUBERNETES = 3;

export interface Program {
  child: ChildProcess;
  stdout: string;
  stderr: string;
  stop(signal?: NodeJS.Signals): Promise<void>;
}

/** A control plane of its own, with the CRDs and the chart's RBAC, and the programs that run against it. */
export class Cluster {
  readonly directory: string;
  readonly config = new KubeConfig();
  readonly admin = new KubeClient(this.config);
  readonly #env: NodeJS.ProcessEnv;
  readonly #isKept: boolean;
  readonly #programs: Program[] = [];

  /** A cluster that is kept in a directory stays up, and is used again. */
  constructor(keptIn?: string) {
    this.directory = keptIn ?? mkdtempSync(join(tmpdir(), "hangar-cluster-"));
    this.#env = { ...process.env, TESTCLUSTER_DIR: this.directory };
    this.#isKept = keptIn !== undefined;
  }

  /** Gives nothing, and says so, where Kubernetes cannot be had. In CI that is a failure. */
  static async start(keptIn?: string): Promise<Cluster | undefined> {
    const cluster = new Cluster(keptIn);
    process.once("exit", () => cluster.#destroy());
    for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => process.exit(1));
    cluster.#env.TESTCLUSTER_PORTS = (await Promise.all([freePort(), freePort(), freePort()])).join(" ");
    try {
      if (process.platform !== "linux") throw Object.assign(new Error("it needs Linux"), { code: NO_KUBERNETES });
      await promisify(execFile)(SCRIPT, ["up"], { env: cluster.#env });
    } catch (error: any) {
      if (error.code !== NO_KUBERNETES || process.env.CI) throw error;
      console.error(`\n*** NO TEST CLUSTER, SO WHAT NEEDS ONE IS SKIPPED: ${error.stderr ?? error.message}\n`);
      return undefined;
    }
    cluster.config.loadFromFile(join(cluster.directory, "run/admin.kubeconfig"));
    const template = ["template", "hangar-gate", join(ROOT, "charts/hangar-gate"), "-n", "hangar-system"];
    const rbac = await promisify(execFile)(SCRIPT, ["helm", ...template, "-s", "templates/operator-rbac.yaml"], {
      env: cluster.#env,
    });
    await cluster.apply({ apiVersion: "v1", kind: "Namespace", metadata: { name: "hangar-system" } });
    await cluster.kubectl(["apply", "--server-side", "-f", join(ROOT, "crds/generated"), "-f", "-"], rbac.stdout);
    await until(() =>
      cluster.kubectl([
        "get",
        "mcpservers,mcpgateways,mcpegresspolicies,mcpservergroups,mcpblocks,mcpapprovals,mcpclusteregresspolicies",
      ]),
    );
    return cluster;
  }

  async kubectl(args: string[], input = ""): Promise<string> {
    const cache = `--cache-dir=${join(this.directory, "kubectl")}`;
    const running = promisify(execFile)(SCRIPT, ["kubectl", cache, ...args], { env: this.#env, maxBuffer: 2 ** 26 });
    running.child.stdin?.on("error", () => {}).end(input);
    return (await running).stdout;
  }

  /** Runs a command of `testcluster` on this cluster. */
  async command(...args: string[]): Promise<string> {
    return (await promisify(execFile)(SCRIPT, args, { env: this.#env })).stdout;
  }

  /** Under Pod Security `restricted`. */
  async createNamespace(name: string): Promise<void> {
    const labels = { "pod-security.kubernetes.io/enforce": "restricted" };
    await this.apply({ apiVersion: "v1", kind: "Namespace", metadata: { name, labels } });
  }

  apply(...items: object[]): Promise<string> {
    return this.kubectl(["apply", "-f", "-"], JSON.stringify({ apiVersion: "v1", kind: "List", items }));
  }

  /** Stores resources under the CRDs of format 1, as before an upgrade, and then puts today's CRDs back. */
  async applyAsReleased(...items: object[]): Promise<void> {
    const install = (folder: string) => this.kubectl(["apply", "--server-side", "-f", join(ROOT, folder)]);
    await install("test/formats/v1/crds");
    // The API server takes up a changed CRD a moment after it has stored it.
    await until(() => this.apply(...items));
    await install("crds/generated");
    const mistake = {
      apiVersion: API_VERSION,
      kind: "MCPBlock",
      metadata: { name: "probe" },
      spec: { tenants: ["*"] },
    };
    const probe = ["create", "--dry-run=server", "-n", "default", "-f", "-"];
    await eventually(() => assert.rejects(this.kubectl(probe, JSON.stringify(mistake))));
  }

  /** Runs Node with these arguments, until it is stopped or the cluster is. */
  run(args: string[], env: NodeJS.ProcessEnv): Program {
    const child = spawn(process.execPath, args, { env, cwd: ROOT, stdio: ["ignore", "pipe", "pipe"] });
    const closed = once(child, "close");
    const stop = async (signal: NodeJS.Signals = "SIGKILL") => {
      child.kill(signal);
      await closed;
    };
    const program = { child, stdout: "", stderr: "", stop };
    child.stdout.on("data", (chunk) => (program.stdout += chunk));
    child.stderr.on("data", (chunk) => (program.stderr += chunk));
    child.on("close", () => checkOutput(program.stdout));
    this.#programs.push(program);
    return program;
  }

  async stop(): Promise<void> {
    await Promise.all(this.#programs.map((program) => program.stop()));
    this.#destroy();
  }

  #destroy(): void {
    for (const { child } of this.#programs) child.kill("SIGKILL");
    if (this.#isKept) return;
    if (process.platform === "linux") execFileSync(SCRIPT, ["down"], { env: this.#env });
    rmSync(this.directory, { recursive: true, force: true });
  }
}
