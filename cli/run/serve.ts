import { hostname } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import type { Approval } from "../../control/approvals/approval.ts";
import { ApprovalDesk } from "../../control/approvals/desk.ts";
import { ControlPlane } from "../../control/control-plane.ts";
import { followDrift } from "../../control/drift.ts";
import { PolicyHistory } from "../../control/history/history.ts";
import { IssuerKeys } from "../../control/issuer-keys.ts";
import { Notary } from "../../control/notary.ts";
import { adminApp } from "../../gateway/transport/admin.ts";
import { GatewayMetrics } from "../../gateway/audit/metrics.ts";
import type { ExportConfig } from "../../lib/export/config.ts";
import { startExport } from "../../lib/export/start.ts";
import { createLogger } from "../../lib/logger.ts";
import { VerdictLog } from "../../lib/record/verdict-log.ts";
import { sourceOf } from "../../policy/names.ts";
import { quote } from "../../policy/quote.ts";
import { CommandError } from "../command.ts";
import { enforcementFindings } from "../manifests/enforcement-checks.ts";
import { say } from "../terminal.ts";
import { type Address, nameOf } from "./addresses.ts";
import { type Admin, type ConsoleAccess, createAdmin } from "./admin.ts";
import type { LogOutput } from "./audit-log.ts";
import { announceCollisions } from "./collisions.ts";
import { FileStore } from "./file-store.ts";
import { type Follower, followManifests } from "./follow.ts";
import { argumentsKeyIn } from "./arguments-key.ts";
import { auditKeyIn } from "./audit-key.ts";
import { HistoryFiles } from "./history-files.ts";
import { LocalFleet } from "./local-fleet.ts";
import { LocalGateways } from "./local-gateways.ts";
import { planServers } from "./plan.ts";
import { Ports } from "./ports.ts";
import { admissionErrors, chosenAddress, chosenPart } from "./stdio-choice.ts";
import { type StdioChoice, serveStdio } from "./stdio.ts";
import { finishCalls } from "./stopping.ts";
import { StoredApprovals } from "./stored-approvals.ts";
import { StoredBlocks } from "./stored-blocks.ts";
import { clusterOnlyWarnings } from "./cluster-only.ts";

/** One server that does not come up must not keep a gateway's others from its clients. */
const MEMBERS_LIMIT_MS = 10_000;

export interface ServeOptions {
  paths: string[];
  port?: number;
  adminPort?: number;
  trustedNetworks: string[];
  output: LogOutput;
  sinks?: ExportConfig;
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

/** The control plane and every gateway in one process. Resolves once `signalled` has come and all has ended. */
export async function serve(options: ServeOptions, signalled: AbortSignal): Promise<void> {
  const { stdio, trustedNetworks, access, output } = options;
  const logger = createLogger("hangar");
  const auditKey = await auditKeyIn(options.stateFolder);
  const argumentsKey = await argumentsKeyIn(options.stateFolder);
  const stored = new StoredBlocks(options.stateFolder, () => control.refresh());
  const gateways = new LocalGateways();
  const store = new FileStore(stored, gateways);
  const approvals = new StoredApprovals(options.stateFolder, {
    secret: (namespace, name, key) => store.secret(namespace, name, key),
    created: (approval) => announceApproval(approval, access.url ?? ports.adminOrigin),
  });
  const issuerKeys = new IssuerKeys({ trustedNetworks, logger });
  const control: ControlPlane = new ControlPlane(store, logger, issuerKeys);
  const drift = followDrift(control, store, logger);
  const history = new PolicyHistory(control, new HistoryFiles(options.stateFolder), logger);
  announceCollisions(control);
  const log = new VerdictLog({ write: output.write, producer: hostname(), logger });
  const metrics = new GatewayMetrics();
  const exporter =
    options.sinks && startExport(options.sinks, { log, registry: metrics.registry, logger, instance: hostname() });
  const notary = new Notary(auditKey, log);
  control.notary = notary;
  const fleet = new LocalFleet({ control, log, argumentsKey, metrics, logger, spans: exporter?.spans });
  if (output.file) output.file.onRotated = () => fleet.repeatRules();
  const ports = new Ports(fleet);
  const ending = new AbortController();
  const stop = AbortSignal.any([signalled, ending.signal]);
  const work: Promise<void>[] = [];
  let desk: ApprovalDesk | undefined;
  let admin: Admin | undefined;
  let hasStarted = false;

  const unready = (): string | undefined => {
    if (stop.aborted) return "the command is stopping";
    return hasStarted ? fleet.unready() : "the manifests are being read";
  };
  const announce = (address: Address): void => {
    const url = ports.urlOf(address);
    const fault = address.section === "gateways" && fleet.cannotJudge(address);
    if (url) say(fault ? `warning: ${url} is not ready: ${fault}` : `Serving ${nameOf(address)} at ${url}`);
  };
  /** Otherwise the first list would lack flat tools, and a contested name would go to whichever server starts faster. */
  const awaitMembers = async (): Promise<void> => {
    const deadline = Date.now() + MEMBERS_LIMIT_MS;
    while (fleet.startingMembers().length > 0 && !stop.aborted && Date.now() < deadline) await sleep(50);
    for (const { id } of fleet.startingMembers())
      say(`warning: ${id} has not answered yet; its gateways start without its tools`);
  };
  const endWith = (task: Promise<void>): void => {
    const end = (): void => ending.abort();
    work.push(task);
    task.then(end, end);
  };

  const follower: Follower = {
    async addBlocks(set) {
      const added = store.addBlocksOf(set);
      await control.refresh();
      for (const block of added) say(`${sourceOf(block)} is in force.`);
    },
    async denyAll(reasons) {
      store.denyAll(reasons);
      await control.refresh();
    },
    async prepare(all, pending) {
      // Once it serves, a server or gateway that has gone is an edit like any other.
      ports.chosen ??= stdio && chosenAddress(all, stdio.word);
      const { chosen, adminOrigin } = ports;
      const set = chosen ? chosenPart(all, chosen) : all;
      const servers = await planServers(set, trustedNetworks, fleet.plans());
      const fronts = gateways.plan(set);
      const findings = [
        ...servers.findings,
        ...fronts.findings,
        ...clusterOnlyWarnings(set),
        ...enforcementFindings(set),
      ];
      if (chosen && !hasStarted) findings.push(...admissionErrors(set, chosen, stdio?.caller));
      const apply = async (): Promise<void> => {
        const plans = [...servers.plans, ...fronts.plans];
        store.replace(set);
        if (pending) store.addBlocksOf(pending);
        // An old upstream leaves its route before the new rules arrive, and a new one starts after them.
        await Promise.all([fleet.keepOnly(plans), control.refresh()]);
        if (hasStarted && chosen && !fleet.gateway(chosen)) {
          throw new CommandError(
            `${chosen.id} was replaced or removed, which ends its session; start the command again`,
          );
        }
        fleet.start(servers.plans).forEach(announce);
        if (!hasStarted) await awaitMembers();
        // A gateway hears of a server only once that runs and holds the gateway's key.
        const origin = await ports.serversOrigin();
        if (origin) gateways.reach(servers.plans, origin);
        await control.refresh();
        fleet.start(fronts.plans).forEach(announce);
        if (plans.length === 0 && !stdio) say("No server to serve; waiting for the files to change.");
        if (hasStarted) return;
        hasStarted = true;
        history.start();
        if (adminOrigin && admin) say(`Console and API token: ${adminOrigin}/?token=${admin.token}`);
        if (stdio && chosen) endWith(serveStdio(fleet, chosen, stdio, ending.signal));
      };
      return { findings, apply };
    },
  };

  try {
    await stored.open();
    await approvals.refresh();
    await ports.open(options, stdio !== undefined);
    const { registry } = metrics;
    const consoleUrl = access.url ?? ports.adminOrigin;
    desk = new ApprovalDesk({
      control,
      store: approvals,
      argumentsKeyOf: () => argumentsKey,
      logger,
      log,
      registry,
      trustedNetworks,
      consoleUrl,
    });
    const probes = adminApp({ registry, unready });
    admin = createAdmin({ control, blocks: store, desk, history, access, trustedNetworks, logger, probes });
    ports.admin.on("request", admin.app);
    endWith(stored.follow(ending.signal));
    endWith(approvals.follow(() => desk?.changed(), ending.signal));
    await followManifests(options.paths, follower, stop);
    if (signalled.aborted) await finishCalls(fleet, (uid) => store.graceSecondsOf(uid));
    ending.abort();
    await Promise.all(work);
  } finally {
    ending.abort();
    await Promise.allSettled(work);
    await ports.close(() => fleet.keepOnly([]));
    admin?.stop();
    await desk?.stop();
    await drift.stop();
    issuerKeys.stop();
    await control.stop();
    await history.stop();
    await stored.idle();
    await notary.close();
    await output.file?.close();
    await exporter?.close();
  }
  if (log.loss) throw new CommandError(`the last records could not be written to the verdict log: ${log.loss}`);
}
