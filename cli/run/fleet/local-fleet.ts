import { isDeepStrictEqual } from "node:util";
import type { SidecarChannel } from "../../../control/sidecar-channel.ts";
import type { SleepStore } from "../../../control/sleep/store.ts";
import type { MCPServer } from "../../../crds/server.ts";
import { Gateway } from "../../../gateway/sidecar/gateway.ts";
import type { GatewayMetrics } from "../../../gateway/audit/metrics.ts";
import { Drain } from "../../../gateway/sidecar/drain.ts";
import type { Spans } from "../../../lib/export/spans.ts";
import type { Logger } from "../../../lib/logger.ts";
import type { ArgumentsKey } from "../../../lib/record/arguments-key.ts";
import type { VerdictLog } from "../../../lib/record/verdict-log.ts";
import { serverId } from "../../../policy/names.ts";
import { type Address, nameOf, pathOf } from "../addresses.ts";
import type { Plan } from "../plan/plan.ts";
import type { Ports } from "../listeners/ports.ts";
import { supervise } from "./supervisor.ts";

const REPLICA = "local";

interface Shared {
  channel: SidecarChannel;
  ports: Pick<Ports, "addRoute" | "removeRoute" | "identities">;
  log: VerdictLog;
  argumentsKey: ArgumentsKey;
  sharedKey: Buffer;
  metrics: GatewayMetrics;
  logger: Logger;
  spans?: Spans;
  trustedProxies?: readonly string[];
}

interface Running {
  plan: Plan;
  sidecar: Gateway;
  /** Ends the sidecar and the server's processes. The route stays, and says that the server sleeps. */
  end(): Promise<void>;
  /** Present once it has been put to sleep. Resolves when it has ended. */
  asleep?: Promise<void>;
  /** It was started by a wake, which does not make the command unready. */
  wasWoken?: boolean;
}

/** The sidecars of `hangar run`: one for each server and each MCPGateway, joined to the control plane in this process. */
export class LocalFleet {
  readonly #shared: Shared;
  /** By path. */
  readonly #running = new Map<string, Running>();

  constructor(shared: Shared) {
    this.#shared = shared;
  }

  plans(): Plan[] {
    return [...this.#running.values()].map(({ plan }) => plan);
  }

  sidecar(address: Address): Gateway | undefined {
    return this.#running.get(pathOf(address))?.sidecar;
  }

  /** Why this one, or a member of it, refuses every call for want of a snapshot or a log. */
  cannotJudge(address: Address): string | undefined {
    const sidecar = this.sidecar(address);
    const reason = sidecar ? sidecar.unready() : "it is not running";
    if (reason) return `${nameOf(address)}: ${reason}`;
    return (sidecar?.snapshot?.front?.members ?? [])
      .map(({ id }): Address => ({ section: "servers", id }))
      .map((member) => this.sidecar(member) && this.cannotJudge(member))
      .find(Boolean);
  }

  unready(): string | undefined {
    for (const { plan, asleep, wasWoken } of this.#running.values()) {
      if (asleep || wasWoken) continue;
      const reason = this.cannotJudge(plan);
      if (reason) return reason;
      if (plan.listener && this.#stateOf(plan) !== "up")
        return `${plan.id}: no answer yet on port ${plan.listener.port}`;
    }
    return undefined;
  }

  /** The servers that have joined an MCPGateway, and of which it is too early to say what tools they have. */
  startingMembers(): Plan[] {
    return this.plans().filter((plan) => {
      const state = this.#stateOf(plan);
      const isStarting = plan.listener ? state !== "up" : state !== "up" && state !== "down";
      return isStarting && Boolean(this.sidecar(plan)?.snapshot?.gateways?.length);
    });
  }

  get unanswered(): number {
    return this.#running.values().reduce((sum, { sidecar }) => sum + sidecar.unanswered, 0);
  }

  repeatRules(): void {
    for (const { sidecar } of this.#running.values()) sidecar.repeatRules();
  }

  /** Starts no new request, and resolves when each sidecar has none left or its time is up. An MCPGateway waits as long as its servers. */
  async drain(graceSecondsOf: (uid: string) => number): Promise<void> {
    const drains = this.#running.values().map(({ plan, sidecar }) => {
      const servers = sidecar.snapshot?.front?.members ?? [plan];
      return new Drain(sidecar, Math.max(0, ...servers.map(({ uid }) => graceSecondsOf(uid)))).run(0);
    });
    await Promise.all(drains);
  }

  /** Takes every sidecar that `plans` does not keep off its route at once, and resolves when all have ended. */
  async keepOnly(plans: readonly Plan[]): Promise<void> {
    const wanted = new Map(plans.map((plan) => [pathOf(plan), plan]));
    const stale = [...this.#running].filter(([path, { plan }]) => !isDeepStrictEqual(plan, wanted.get(path)));
    for (const [path, { plan }] of stale) {
      this.#running.delete(path);
      this.#shared.ports.removeRoute(plan);
    }
    await Promise.all(stale.map(([, running]) => running.asleep ?? running.end()));
  }

  /** Starts those that do not run yet, and gives them. */
  start(plans: readonly Plan[]): Plan[] {
    const added = plans.filter((plan) => !this.sidecar(plan));
    for (const plan of added) this.#running.set(pathOf(plan), this.#start(plan));
    return added;
  }

  replicasOf(server: MCPServer): ReturnType<SleepStore["replicasOf"]> {
    const running = this.#runningOf(server);
    return running && !running.asleep ? [{ replica: REPLICA, isReady: true }] : [];
  }

  /** A server that listens on a port is down until it does. Any other has been tried by then. */
  cannotStart(server: MCPServer): boolean {
    const { plan } = this.#runningOf(server) ?? {};
    return !plan || (!plan.listener && this.#stateOf(plan) === "down");
  }

  /** Ends the server, or starts it again once it has ended. */
  setAsleep(server: MCPServer, isAsleep: boolean): void {
    const running = this.#runningOf(server);
    if (!running) return;
    if (isAsleep) running.asleep ??= running.end();
    else
      void running.asleep?.then(() => {
        const { plan } = running;
        if (this.#runningOf(server) === running)
          this.#running.set(pathOf(plan), { ...this.#start(plan), wasWoken: true });
      });
  }

  #runningOf(server: MCPServer): Running | undefined {
    return this.#running.get(pathOf({ section: "servers", id: serverId(server) }));
  }

  #stateOf({ uid }: Plan): string | undefined {
    return this.#shared.channel.replicas(uid)[0]?.report?.upstream.state;
  }

  #start(plan: Plan): Running {
    const { channel, ports, ...shared } = this.#shared;
    const { id, uid, namespace, upstream, userCredential, hostNames, listener } = plan;
    const stopping = new AbortController();
    const supervised = listener && supervise(id, listener, stopping.signal);
    const sidecar = new Gateway({
      server: { id, uid },
      identity: ports.identities.of(uid),
      upstream,
      userCredential,
      hostNames,
      ...shared,
      stopsWithItsGateways: true,
    });
    const link = channel.attach({ serverUid: uid, namespace, replica: REPLICA }, (push) => sidecar.receive(push));
    sidecar.connect((report) => link.receive(report));
    ports.addRoute(plan, sidecar);
    const end = async (): Promise<void> => {
      link.detach();
      await sidecar.close();
      stopping.abort();
      await supervised;
    };
    return { plan, sidecar, end };
  }
}
