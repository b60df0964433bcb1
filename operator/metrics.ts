import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from "prom-client";
import { SERVER_STATES } from "../crds/server.ts";
import { registerDroppedLines } from "../lib/metrics.ts";
import type { Caches, Pod } from "./caches/caches.ts";
import { SERVER_NAME_LABEL } from "./manifests/metadata.ts";
import type { Upgrade } from "./upgrade/upgrade.ts";

function restartsOf(pod: Pod | undefined): number {
  const containers = [...(pod?.status?.initContainerStatuses ?? []), ...(pod?.status?.containerStatuses ?? [])];
  return containers.reduce((sum, { restartCount }) => sum + restartCount, 0);
}

/** MCP Hangar's operator metrics. Gauges are read from the caches at each scrape, so none outlives its resource. */
export class Metrics {
  readonly registry = new Registry();
  readonly #reconciles = new Counter({
    ...this.#named("reconcile_total", "Reconciles, by controller and result."),
    labelNames: ["controller", "result"],
  });
  readonly #durations = new Histogram({
    ...this.#named("reconcile_duration_seconds", "How long reconciles take."),
    labelNames: ["controller"],
  });

  constructor() {
    collectDefaultMetrics({ register: this.registry });
    registerDroppedLines(this.registry);
  }

  async timeReconcile<T>(controller: string, reconcile: () => Promise<T>): Promise<T> {
    const stop = this.#durations.startTimer({ controller });
    let result = "error";
    try {
      const outcome = await reconcile();
      result = "success";
      return outcome;
    } finally {
      stop();
      this.#reconciles.inc({ controller, result });
    }
  }

  follow({ servers, groups, pods }: Caches): void {
    this.#gauge("provider_state", "1 for the state that a server is in.", ["state"], (gauge) => {
      for (const {
        metadata: { namespace, name },
        status,
      } of servers.all()) {
        for (const state of SERVER_STATES) gauge.set({ namespace, name, state }, Number(status?.state === state));
      }
    });
    this.#gauge("provider_tools_count", "Tools that a server offers.", [], (gauge) => {
      for (const {
        metadata: { namespace, name },
        status,
      } of servers.all()) {
        if (status?.toolsCount !== undefined) gauge.set({ namespace, name }, status.toolsCount);
      }
    });
    this.#gauge("group_provider_count", "A group's members, by state.", ["state"], (gauge) => {
      for (const {
        metadata: { namespace, name },
        status,
      } of groups.all()) {
        for (const state of SERVER_STATES) {
          gauge.set(
            { namespace, name, state },
            status?.[`${state.toLowerCase() as Lowercase<typeof state>}Count`] ?? 0,
          );
        }
      }
    });

    const restarts = new Counter({
      ...this.#named("provider_restarts_total", "Container restarts seen in a server's pods."),
      labelNames: ["namespace", "name"],
    });
    pods.on("change", ({ metadata: { namespace, labels } }, before, after) => {
      const name = labels?.[SERVER_NAME_LABEL];
      const added = restartsOf(after) - restartsOf(before);
      if (before && added > 0 && servers.get({ namespace, name })) restarts.inc({ namespace, name }, added);
    });
    servers.on(
      "change",
      ({ metadata: { namespace, name } }, _, after) => after ?? restarts.remove({ namespace, name }),
    );
  }

  followUpgrade(upgrade: Upgrade): void {
    const halted: Gauge = new Gauge({
      ...this.#named("upgrade_halted", "1 while a failed batch holds up the upgrade of sidecars."),
      collect: () => halted.set(Number(upgrade.isHalted)),
    });
  }

  #named(name: string, help: string): { name: string; help: string; registers: Registry[] } {
    return { name: `mcp_operator_${name}`, help, registers: [this.registry] };
  }

  #gauge(name: string, help: string, labelNames: string[], fill: (gauge: Gauge) => void): void {
    const gauge: Gauge = new Gauge({
      ...this.#named(name, help),
      labelNames: ["namespace", "name", ...labelNames],
      collect: () => {
        gauge.reset();
        fill(gauge);
      },
    });
  }
}
