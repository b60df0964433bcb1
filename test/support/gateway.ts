import assert from "node:assert/strict";
import { EventEmitter, on } from "node:events";
import { closeSync, openSync, readFileSync } from "node:fs";
import type { ServerResponse } from "node:http";
import { join } from "node:path";
import type { TestContext } from "node:test";
import { pino } from "pino";
import type { MCPEgressPolicy } from "../../crds/egress-policy.ts";
import type { PeerIdentity } from "../../lib/auth/peer-identity.ts";
import { Gateway } from "../../gateway/sidecar/gateway.ts";
import { createMcpServer } from "../../gateway/transport/http-server.ts";
import { createPeerServer } from "../../gateway/transport/peer-server.ts";
import { GatewayMetrics } from "../../gateway/audit/metrics.ts";
import type { ApprovalQuery, HeldCallStatus } from "../../lib/channel/approvals.ts";
import { type VersionedSnapshot, isApprovalQuery, type Report } from "../../lib/channel/messages.ts";
import type { UpstreamConfig } from "../../lib/channel/sidecar-config.ts";
import { VerdictLog } from "../../lib/record/verdict-log.ts";
import type { UserCredential } from "../../policy/snapshot.ts";
import { ARGUMENTS_KEY } from "./arguments-hash.ts";
import { listenOnLoopback } from "./listen.ts";
import { compiled, policy, server } from "./manifests.ts";
import { RawClient } from "./raw-client.ts";
import { checkOutput } from "./record-check.ts";
import { type RecordingOptions, type Script, startRecordingServer } from "./recording-server.ts";
import { scratchDirectory } from "./scratch.ts";

export const SERVER = { id: "files.team-a", uid: server().metadata.uid };

export const GUARD = policy("guard", {
  tools: { allow: ["echo", "read_*", "write_file"], deny: ["delete_*"] },
  arguments: { secretPatterns: ["aws-keys"] },
});

export interface Manifests {
  /** Default: `GUARD`. */
  policies?: MCPEgressPolicy[];
  /** Fields of the MCPServer's spec. */
  spec?: object;
}

export interface HarnessOptions extends Manifests {
  hostNames?: string[];
  /** What its pod was started for. */
  userCredential?: UserCredential;
  /** Default: `SERVER`. */
  identity?: typeof SERVER;
  /** Opens a peer port with this certificate. */
  peerIdentity?: PeerIdentity;
  /** Starts the sidecar with no snapshot. */
  bare?: boolean;
  /** Where the verdict log goes, in place of a file that the harness reads. */
  logFd?: number;
  /** Answers for the control plane's approvals. */
  approvalService?: (query: ApprovalQuery["query"]) => HeldCallStatus | Promise<HeldCallStatus>;
}

const noApprovalService = () => ({ state: "refused", reason: "there is no approval service" });

export function versionedSnapshotOf({ policies = [GUARD], spec }: Manifests, revision: number): VersionedSnapshot {
  const [hashed] = compiled({ servers: [server("files", spec)], policies }).snapshots.values();
  return { ...hashed, revision };
}

/** A sidecar in this process, served on loopback, with all that it writes kept for the test. */
export async function startGateway(t: TestContext, options: HarnessOptions & { upstream: UpstreamConfig }) {
  const { upstream, hostNames = [], identity = SERVER, peerIdentity } = options;
  const diagnostics: any[] = [];
  const reports: Report[] = [];
  const logger = pino({}, { write: (line) => diagnostics.push(JSON.parse(line)) });
  const logFile = join(scratchDirectory(t), "verdicts.jsonl");
  const fd = openSync(logFile, "a");
  const log = new VerdictLog({ fd: options.logFd ?? fd, producer: "test-pod", logger });
  log.tap(checkOutput);
  const metrics = new GatewayMetrics();
  const gateway = new Gateway({
    server: identity,
    identity: peerIdentity,
    upstream,
    userCredential: options.userCredential,
    hostNames,
    log,
    argumentsKey: ARGUMENTS_KEY,
    metrics,
    logger,
  });
  const route = (path: string) => (path === "/mcp" ? gateway.http : undefined);
  const listening = await listenOnLoopback(createMcpServer(route));
  const peers = peerIdentity && (await listenOnLoopback(createPeerServer(() => peerIdentity, route)));
  const stopListening = () => Promise.all([listening.close(), peers?.close()]);
  t.after(async () => {
    await stopListening();
    await gateway.close();
    await log.close();
    closeSync(fd);
  });

  let revision = 0;
  const push = (versioned: object) => gateway.receive({ type: "snapshot", ...versioned });
  const apply = (manifests: Manifests) => push(versionedSnapshotOf(manifests, ++revision));
  gateway.connect((message) => {
    if (message.type === "report") return void reports.push(structuredClone(message));
    if (message.type === "definitions") return;
    assert.ok(isApprovalQuery(message));
    void Promise.resolve((options.approvalService ?? noApprovalService)(message.query)).then((status) =>
      gateway.receive({ type: "approvalAnswer", queryId: message.queryId, standing: status }),
    );
  });
  if (!options.bare) apply(options);

  const logText = () => readFileSync(logFile, "utf8");
  const lines = () => logText().split("\n").slice(0, -1);
  const records = () => lines().map((line) => JSON.parse(line));
  const verdicts = () => records().filter(({ outcome }) => outcome);
  return {
    inner: gateway,
    url: listening.url,
    peerUrl: `https://127.0.0.1:${peers?.port}/mcp`,
    identity: peerIdentity!,
    stopListening,
    client: new RawClient(listening.url),
    push,
    apply,
    logText,
    lines,
    records,
    verdicts,
    outcomes: () => verdicts().map(({ outcome, tool, method }) => `${outcome} ${tool ?? method}`),
    diagnostics,
    reports,
    report: () => reports.at(-1)!,
    metricsText: () => metrics.registry.metrics(),
  };
}

type MockOptions = HarnessOptions & { mock?: RecordingOptions };

/** A sidecar in front of a recording server. */
export async function guardedMock(t: TestContext, options: MockOptions = {}) {
  const mock = await startRecordingServer(options.mock);
  const sidecar = await startGateway(t, { ...options, upstream: { type: "local", url: mock.url } });
  t.after(() => mock.close());
  return { sidecar, server: mock, client: sidecar.client };
}

/** The same, but the server leaves each tool call for the test to answer. */
export async function holdingCalls(t: TestContext, options: MockOptions = {}) {
  const held = new EventEmitter();
  const calls = on(held, "call");
  const script: Script = ({ message }, response) =>
    message?.method === "tools/call" && held.emit("call", { message, response });
  return {
    ...(await guardedMock(t, { ...options, mock: { ...options.mock, script } })),
    nextCall: async (): Promise<{ message: any; response: ServerResponse }> => (await calls.next()).value[0],
  };
}
