import { generateKeyPairSync } from "node:crypto";
import { closeSync, openSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pino } from "pino";
import { CheckpointSigner } from "../../../control/checkpoint-signer.ts";
import { Gateway } from "../../../gateway/sidecar/gateway.ts";
import { createMcpServer } from "../../../gateway/transport/http-server.ts";
import { GatewayMetrics } from "../../../gateway/audit/metrics.ts";
import { ChainKeeper } from "../../../lib/record/chain-keeper.ts";
import { VerdictLog } from "../../../lib/record/verdict-log.ts";
import { checkOutput } from "../record-check.ts";
import { ARGUMENTS_KEY } from "../arguments-hash.ts";
import { listenOnLoopback } from "../listen.ts";
import { compiled, policy, server } from "../manifests.ts";
import { RawClient, toolCall } from "../raw-client.ts";
import { startRecordingServer } from "../recording-server.ts";

const logger = pino({ level: "silent" });
const RULES = { tools: { allow: ["echo", "read_*", "write_file"], deny: ["delete_*"] } };
/** So that a slow machine adds no records. */
const UNHURRIED = { checkpointMs: 3_600_000, heartbeatMs: 3_600_000 };

export const linesOf = (file: string) => readFileSync(file, "utf8").split("\n").slice(0, -1);
export const flushed = (log: VerdictLog) => new Promise((resolve) => log.whenWritten(resolve));

/** The control plane's signer and real sidecars, which write `operator.log`, `<pod>.log` and `audit.pub` in a folder. */
export function startFleet(folder: string) {
  const descriptors: number[] = [];
  const logOf = (producer: string) => {
    descriptors.push(openSync(join(folder, `${producer}.log`), "w"));
    const log = new VerdictLog({ fd: descriptors.at(-1)!, producer, logger });
    log.tap((line) => checkOutput(`${line}\n`));
    return log;
  };
  const operatorLog = logOf("operator");
  const signer = new CheckpointSigner(generateKeyPairSync("ed25519").privateKey, operatorLog, UNHURRIED);
  writeFileSync(join(folder, "audit.pub"), signer.publicKey);

  async function startChain(pod: string, serverId: string) {
    const log = logOf(pod);
    const keeper = new ChainKeeper(log, UNHURRIED);
    const checkpoint = async () => {
      keeper.connect((head) => {
        const signed = signer.sign(head, pod, serverId);
        if (signed) keeper.addCheckpoint(signed);
      });
      await flushed(log);
      await Promise.all([flushed(log), flushed(operatorLog)]);
    };
    await checkpoint();
    return { log, keeper, checkpoint };
  }

  async function startReplica(pod: string, name = "files", spec = {}) {
    const resource = server(name, spec);
    const identity = { id: `${name}.team-a`, uid: resource.metadata.uid };
    const { log, keeper, checkpoint } = await startChain(pod, identity.id);
    const mock = await startRecordingServer();
    const upstream = { type: "local", url: mock.url } as const;
    const gateway = new Gateway({
      server: identity,
      upstream,
      hostNames: [],
      log,
      argumentsKey: ARGUMENTS_KEY,
      metrics: new GatewayMetrics(),
      logger,
    });
    const listening = await listenOnLoopback(createMcpServer(() => gateway.http));
    const policies = [policy("guard", { ...RULES, targetRef: { kind: "MCPServer", name } })];
    const [snapshot] = compiled({ servers: [resource], policies }).snapshots.values();
    gateway.connect(() => {});
    gateway.receive({ type: "snapshot", ...snapshot, revision: 1 });
    const client = await new RawClient(listening.url).session();
    return {
      checkpoint,
      call: (tool: string, args = {}) => client.send(toolCall(tool, args)),
      /** A pod that is killed does not close its chain. */
      async stop(how: "closed" | "killed") {
        await listening.close();
        await gateway.close();
        await mock.close();
        await (how === "closed" ? keeper.close() : log.close());
      },
    };
  }

  async function close() {
    await signer.stop();
    for (const fd of descriptors) closeSync(fd);
  }
  return { startChain, startReplica, close };
}

export const PODS = ["files-a", "files-b", "notes-a"];

/** Two replicas of `files`, the second of which is killed, and one of `notes`. */
export async function recordFleet(folder: string) {
  const fleet = startFleet(folder);
  for (const pod of PODS) {
    const replica = await fleet.startReplica(pod, pod.split("-")[0]);
    for (let round = 0; round < 4; round++) {
      if (round > 0) await replica.checkpoint();
      for (const tool of ["read_file", "delete_file", "write_file", 'ünknown "😀" {a:\\'])
        await replica.call(tool, { round });
    }
    await replica.stop(pod === "files-b" ? "killed" : "closed");
  }
  await fleet.close();
}
