import { hostname } from "node:os";
import type { Approval } from "../../control/approvals/approval.ts";
import type { Retention } from "../../control/call-index/interface.ts";
import { createControlPlane } from "../../control/control-plane.ts";
import type { SleepStore } from "../../control/sleep/store.ts";
import { adminApp } from "../../lib/admin.ts";
import { GatewayMetrics } from "../../gateway/audit/metrics.ts";
import type { ExportConfig } from "../../lib/export/config.ts";
import { startExport } from "../../lib/export/start.ts";
import { createLogger, type Logger } from "../../lib/logger.ts";
import { VerdictLog } from "../../lib/record/verdict-log.ts";
import { quote } from "../../policy/quote.ts";
import { CommandError } from "../command.ts";
import { say } from "../terminal.ts";
import { Applier } from "./applier.ts";
import { type ConsoleAccess, createAdmin } from "./listeners/admin.ts";
import type { LogOutput } from "./flags/audit-log.ts";
import { LocalCallIndex } from "./call-index/local-call-index.ts";
import { announceCollisions } from "./collisions.ts";
import { FileStore } from "./file-store.ts";
import { followManifests } from "./reload/follow.ts";
import { argumentsKeyIn } from "./state/arguments-key.ts";
import { identityKeyIn } from "./state/identity-key.ts";
import { auditKeyIn } from "./state/audit-key.ts";
import { HistoryFiles } from "./state/history-files.ts";
import { LocalFleet } from "./fleet/local-fleet.ts";
import { LocalGateways } from "./plan/local-gateways.ts";
import { LocalPackages } from "./packages/local-packages.ts";
import { Ports } from "./listeners/ports.ts";
import { type StdioChoice, serveStdio } from "./stdio/stdio.ts";
import { finishCalls } from "./fleet/stopping.ts";
import { StoredApprovals } from "./state/stored-approvals.ts";
import { StoredBlocks } from "./state/stored-blocks.ts";
import { TaskGroup } from "./task-group.ts";
import { LocalBroker } from "./fleet/local-broker.ts";

export interface ServeOptions {
  paths: string[];
  namespace?: string;
  port?: number;
  adminPort?: number;
  trustedNetworks: string[];
  trustedProxies: string[];
  output: LogOutput;
  sinks?: ExportConfig;
  /** Absent if the call index is off. */
  retention?: Retention;
  stateFolder: string;
  access: ConsoleAccess;
  stdio?: StdioChoice;
}

function announceApproval({ id, server, namespace, call }: Approval, consoleUrl: string | undefined): void {
  const where = consoleUrl
    ? `${consoleUrl}/#/inbox/${id}`
    : `decide on ${id} through a hangar run that has an --admin-port and this state folder`;
  say(`A call of ${quote(call.tool)} on ${server}.${namespace} needs an approval: ${where}`);
}

/** The control plane and every sidecar in one process. Resolves once `signalled` has come and all has ended. */
export async function serve(options: ServeOptions, signalled: AbortSignal): Promise<void> {
  const logger = createLogger("hangar");
  const log = new VerdictLog({ write: options.output.write, producer: hostname(), logger });
  await serveUntil(signalled, options, log, logger);
  if (log.loss) throw new CommandError(`the last records could not be written to the verdict log: ${log.loss}`);
}

async function serveUntil(
  signalled: AbortSignal,
  options: ServeOptions,
  log: VerdictLog,
  logger: Logger,
): Promise<void> {
  const { stdio, trustedNetworks, access, output, stateFolder } = options;
  // What is started last is stopped first.
  await using running = new AsyncDisposableStack();
  const checkpoints = await auditKeyIn(stateFolder);
  const argumentsKey = await argumentsKeyIn(stateFolder);
  const metrics = new GatewayMetrics();
  const { registry } = metrics;
  const exporter = options.sinks && startExport(options.sinks, { log, registry, logger, instance: hostname() });
  running.defer(() => exporter?.close());
  const callIndex = options.retention && new LocalCallIndex(stateFolder, options.retention, { log, registry, logger });
  running.defer(() => callIndex?.close());
  running.defer(() => output.file?.close());

  const blocks = new StoredBlocks(stateFolder);
  running.defer(() => blocks.idle());
  const gateways = new LocalGateways();
  const store = new FileStore(blocks, gateways);
  const approvals = new StoredApprovals(stateFolder);
  await blocks.open();
  await approvals.refresh();
  const ports = new Ports();
  await ports.open(options, stdio !== undefined);
  const consoleUrl = access.url ?? ports.adminOrigin;

  const sleep: SleepStore = {
    // Every server starts awake.
    asleepWith: () => undefined,
    replicasOf: (server) => fleet.replicasOf(server),
    cannotStart: (server) => fleet.cannotStart(server),
  };
  const control = createControlPlane({
    stores: {
      resources: store,
      references: store,
      blocks: store,
      approvals,
      history: new HistoryFiles(stateFolder),
      sleep,
    },
    keys: { checkpoints, argumentsKeyOf: () => argumentsKey },
    log,
    registry,
    logger,
    trustedNetworks,
    consoleUrl,
    askCallIndex: callIndex && ((query) => callIndex.ask(query)),
  });
  callIndex?.sources.follow(control.compiler);
  running.defer(() => control.stop());
  blocks.onChange(() => control.compiler.refresh());
  approvals.on("created", (approval) => announceApproval(approval, consoleUrl));
  announceCollisions(control.compiler);
  const broker = new LocalBroker({ stateFolder, ports, trustedNetworks, logger });
  running.defer(() => broker.running?.close());
  const fleet = new LocalFleet({
    channel: control.sidecars,
    ports,
    log,
    argumentsKey,
    sharedKey: await identityKeyIn(stateFolder),
    metrics,
    logger,
    spans: exporter?.spans,
    trustedProxies: options.trustedProxies,
  });
  control.sleep.on("changed", (server, state) => fleet.setAsleep(server, state === "asleep"));
  running.defer(() => ports.close(() => fleet.keepOnly([])));
  if (output.file) output.file.onRotated = () => fleet.repeatRules();

  const tasks = running.use(new TaskGroup());
  const stop = AbortSignal.any([signalled, tasks.signal]);
  const packages = new LocalPackages(stop);
  running.defer(() => packages.close());
  const applier = new Applier({
    store,
    control,
    broker,
    fleet,
    gateways,
    ports,
    trustedNetworks,
    stateFolder,
    packages,
    stdio,
    stop,
  });
  const probes = adminApp({ registry, unready: () => applier.unready() });
  const admin = createAdmin({ control, access, trustedNetworks, logger, probes });
  running.defer(() => admin.stop());
  ports.admin.on("request", admin.app);
  applier.on("started", () => {
    if (ports.adminOrigin) say(`Console and API token: ${ports.adminOrigin}/?token=${admin.token}`);
    if (stdio && ports.chosen) tasks.add(serveStdio(fleet, ports.chosen, stdio, tasks.signal));
  });

  tasks.add(blocks.follow(tasks.signal));
  tasks.add(approvals.follow(tasks.signal));
  await followManifests(options.paths, applier, stop, options.namespace);
  if (signalled.aborted) await finishCalls(fleet, (uid) => store.graceSecondsOf(uid));
  await tasks.finish();
}
