import { hash } from "node:crypto";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import { bundle, REQUIRE } from "../../scripts/bundle.ts";
import { Cluster } from "../support/cluster/cluster.ts";
import { operatorCommand } from "../support/cluster/programs.ts";
import { freePort, until } from "../support/wait.ts";
import { type Launch, Supervised } from "./supervised.ts";

export const APPROVER_KEY = "api-key-of-manager";
const LEASE_SECONDS = 5;
const READ_MS = 50;
const API_AUTH = JSON.stringify({
  apiKeys: [{ principal: "manager", groups: ["managers"], sha256: hash("sha256", APPROVER_KEY) }],
  roleAssignments: [{ principal: "manager", role: "admin" }],
});

export type World = NonNullable<Awaited<ReturnType<typeof startWorld>>>;

export const untilDeadline = <T>(what: string, check: () => T | Promise<T>) =>
  until(check, { what, intervalMs: 100, timeoutMs: 90_000 });

/** What the scenes share: a cluster, two operators and the bundled programs. All files go in `directory`. */
export async function startWorld(directory: string, leaseSeconds = LEASE_SECONDS) {
  const programs = join(directory, "programs");
  mkdirSync(programs, { recursive: true });
  const entryPoints = ["preload.ts", "http-server.ts", "stdio-server.ts"].map((file) =>
    join(import.meta.dirname, file),
  );
  const [cluster] = await Promise.all([
    Cluster.start(),
    ...(["operator", "gateway", "stdio-host"] as const).map((program) => bundle(program, programs)),
    build({ entryPoints, outdir: programs, bundle: true, platform: "node", format: "esm", banner: { js: REQUIRE } }),
  ]);
  if (!cluster) return undefined;

  const processes: Supervised[] = [];
  const supervise = (name: string, program: string, { args = [], ...rest }: Partial<Launch>) => {
    const [path, preload] = [join(directory, name), join(programs, "preload.js")];
    processes.push(new Supervised({ ...rest, path, preload, args: [join(programs, program), ...args] }));
    return processes.at(-1)!;
  };
  process.once("exit", () => processes.forEach(({ child }) => child?.kill("SIGKILL")));
  const readLogs = () => processes.forEach(({ output }) => output?.read());
  setInterval(readLogs, READ_MS).unref();

  const operators = await Promise.all(
    [0, 1].map(async (index) => {
      const port = await freePort();
      // Both must write the same pod template. Each pod is then given a channel of its own.
      const flags = { "channel-url": "https://127.0.0.1:9443", "api-auth": API_AUTH };
      const { adminUrl, ...command } = await operatorCommand(cluster, port, {
        leaseSeconds,
        flags,
        nodeArgs: [],
      });
      return Object.assign(supervise(`operator-${index}`, "operator.js", command), { port, adminUrl });
    }),
  );
  const leader = () =>
    operators
      .filter(({ ledSince }) => ledSince !== undefined)
      .sort((a, b) => a.ledSince! - b.ledSince!)
      .at(-1);

  const stopping = new AbortController();
  return {
    directory,
    programs,
    cluster,
    operators,
    leader,
    supervise,
    readLogs,
    /** Aborted when the world stops. */
    signal: stopping.signal,
    crashes: () => processes.flatMap(({ crashes }) => crashes),
    async stop() {
      stopping.abort();
      await Promise.all(processes.map((one) => one.kill()));
      await cluster.stop();
    },
  };
}
