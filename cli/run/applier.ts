import { EventEmitter } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { ControlPlane } from "../../control/control-plane.ts";
import { sourceOf } from "../../policy/names.ts";
import { CommandError } from "../command.ts";
import { enforcementFindings } from "../manifests/enforcement-checks.ts";
import { isError } from "../manifests/finding.ts";
import type { ManifestSet } from "../manifests/manifest-set.ts";
import { say } from "../terminal.ts";
import { type Address, nameOf } from "./addresses.ts";
import { clusterOnlyWarnings } from "./plan/cluster-only.ts";
import type { FileStore } from "./file-store.ts";
import type { DenyAllReasons, Follower } from "./reload/follow.ts";
import type { LocalFleet } from "./fleet/local-fleet.ts";
import type { LocalGateways } from "./plan/local-gateways.ts";
import { type Plan, planServers } from "./plan/plan.ts";
import type { LocalPackages } from "./packages/local-packages.ts";
import type { Ports } from "./listeners/ports.ts";
import { admissionErrors, chosenAddress, chosenPart } from "./stdio/stdio-choice.ts";
import type { StdioChoice } from "./stdio/stdio.ts";
import type { LocalBroker } from "./fleet/local-broker.ts";

/**
 * One server that does not come up must not keep an MCPGateway's others from its clients.
 * @limit How long an MCPGateway waits for its servers when `hangar run` starts. Later ones join as they answer.
 */
const MEMBERS_LIMIT_MS = 10_000;

interface ApplierOptions {
  store: FileStore;
  control: Pick<ControlPlane, "compiler" | "sleep" | "brokerEntries" | "start">;
  broker: LocalBroker;
  fleet: LocalFleet;
  gateways: LocalGateways;
  ports: Ports;
  trustedNetworks: string[];
  stateFolder: string;
  packages: LocalPackages;
  stdio?: StdioChoice;
  stop: AbortSignal;
}

/** Puts each set of manifests in force: its rules, its servers, and then its MCPGateways. */
export class Applier extends EventEmitter<{ started: [] }> implements Follower {
  readonly #options: ApplierOptions;
  #hasStarted = false;

  constructor(options: ApplierOptions) {
    super();
    this.#options = options;
  }

  /** Why the command is not ready, if it is not. */
  unready(): string | undefined {
    if (this.#options.stop.aborted) return "the command is stopping";
    return this.#hasStarted ? this.#options.fleet.unready() : "the manifests are being read";
  }

  get isOutdated(): boolean {
    return this.#options.packages.hasEnded;
  }

  async addBlocks(set: ManifestSet): Promise<void> {
    const added = this.#options.store.addBlocksOf(set);
    await this.#options.control.compiler.refresh();
    for (const block of added) say(`${sourceOf(block)} is in force.`);
  }

  async denyAll(reasons: DenyAllReasons): Promise<void> {
    this.#options.store.denyAll(reasons);
    await this.#options.control.compiler.refresh();
  }

  async prepare(all: ManifestSet, pending?: ManifestSet): ReturnType<Follower["prepare"]> {
    const { store, control, broker, fleet, gateways, ports, trustedNetworks, stateFolder, packages, stdio } =
      this.#options;
    packages.beginPlan(!this.#hasStarted);
    // Once it serves, a server or MCPGateway that has gone is an edit like any other.
    ports.chosen ??= stdio && chosenAddress(all, stdio.word);
    const { chosen } = ports;
    const set = chosen ? chosenPart(all, chosen) : all;
    const servers = await planServers(set, trustedNetworks, fleet.plans(), stateFolder, packages);
    const aggregators = gateways.plan(set, trustedNetworks);
    const findings = [
      ...servers.findings,
      ...aggregators.findings,
      ...clusterOnlyWarnings(set),
      ...enforcementFindings(set),
    ];
    if (chosen && !this.#hasStarted) findings.push(...admissionErrors(set, chosen, stdio?.caller));
    if (!findings.some(isError)) findings.push(...(await broker.startIfNeeded(set, control.brokerEntries)));
    const apply = async (): Promise<void> => {
      store.broker = broker.address;
      store.replace(set);
      if (pending) store.addBlocksOf(pending);
      await this.#run(servers.plans, aggregators.plans);
    };
    return { findings, apply };
  }

  async #run(servers: Plan[], aggregators: Plan[]): Promise<void> {
    const { control, fleet, gateways, ports, stdio } = this.#options;
    const [plans, isFirst] = [[...servers, ...aggregators], !this.#hasStarted];
    // An old upstream leaves its route before the new rules arrive, and a new one starts after them.
    await Promise.all([fleet.keepOnly(plans), control.compiler.refresh()]);
    if (!isFirst && ports.chosen && !fleet.sidecar(ports.chosen)) {
      throw new CommandError(
        `${ports.chosen.id} was replaced or removed, which ends its session; start the command again`,
      );
    }
    for (const started of fleet.start(servers)) {
      // An edit may have replaced a server that slept, such as by changing a Secret that it reads.
      control.sleep.wake(started.uid);
      this.#announce(started);
    }
    if (isFirst) await this.#awaitMembers();
    // An MCPGateway hears of a server only once that runs and knows that it has joined.
    if (aggregators.length > 0) {
      await ports.identities.certify(plans.map(({ uid }) => uid));
      gateways.reach(servers, await ports.membersOrigin());
    }
    await (isFirst ? control.start() : control.compiler.refresh());
    for (const started of fleet.start(aggregators)) this.#announce(started);
    if (plans.length === 0 && !stdio) say("No server to serve; waiting for the files to change.");
    this.#hasStarted = true;
    if (isFirst) this.emit("started");
  }

  #announce(address: Address): void {
    const url = this.#options.ports.urlOf(address);
    const fault = address.section === "gateways" && this.#options.fleet.cannotJudge(address);
    if (url) say(fault ? `warning: ${url} is not ready: ${fault}` : `Serving ${nameOf(address)} at ${url}`);
  }

  /** Otherwise the first list would lack flat tools, and a contested name would go to whichever server starts faster. */
  async #awaitMembers(): Promise<void> {
    const { fleet, stop } = this.#options;
    const deadline = Date.now() + MEMBERS_LIMIT_MS;
    while (fleet.startingMembers().length > 0 && !stop.aborted && Date.now() < deadline) await sleep(50);
    for (const { id } of fleet.startingMembers())
      say(`warning: ${id} has not answered yet; its gateways start without its tools`);
  }
}
