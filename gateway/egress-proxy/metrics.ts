import { Counter, collectDefaultMetrics, Gauge, Registry } from "prom-client";
import { registerDroppedLines } from "../../lib/stderr-metric.ts";
import type { Accounts } from "./accounts.ts";

const MAX_HOSTS_PER_SERVER = 32;
const MAX_HOSTS = 10_000;
export const OTHER_HOSTS = "(other hosts)";

export class ProxyMetrics {
  readonly registry = new Registry();
  readonly connections = this.#counter("connections", "Verdicts on connections.", ["mcp_server", "host", "outcome"]);
  readonly observed = this.#counter("violations_observed", "Connections that Audit would have refused.", [
    "mcp_server",
    "host",
  ]);
  readonly cut = this.#counter("connections_cut", "Open connections that a change of rules ended.", ["mcp_server"]);
  readonly bytes = this.#counter("bytes", "Bytes of connections that have ended.", ["mcp_server", "direction"]);
  readonly unrecorded = this.#counter("unrecorded_refusals", "Refusals that have no record.", ["reason"]);
  readonly #hostsByServer = new Map<string, Set<string>>();
  #hosts = 0;

  constructor(accounts: Accounts) {
    registerDroppedLines(this.registry);
    collectDefaultMetrics({ register: this.registry });
    this.#gauge("open_connections", "Connections that are open.", ["mcp_server"], (gauge) => {
      gauge.reset();
      for (const { server, open } of accounts.all()) gauge.set({ mcp_server: server }, open.size);
    });
    this.#gauge("stale", "1 while cut off from the operator.", [], (gauge) => gauge.set(Number(accounts.isStale)));
  }

  /** A server chooses the names, so only so many become labels. */
  labelOf(server: string, host: string): string {
    const hosts = this.#hostsByServer.get(server) ?? new Set<string>();
    if (hosts.has(host)) return host;
    if (hosts.size >= MAX_HOSTS_PER_SERVER || this.#hosts >= MAX_HOSTS) return OTHER_HOSTS;
    this.#hosts++;
    this.#hostsByServer.set(server, hosts.add(host));
    return host;
  }

  #counter(name: string, help: string, labelNames: string[]): Counter {
    return new Counter({ name: `mcp_hangar_egress_proxy_${name}_total`, help, labelNames, registers: [this.registry] });
  }

  #gauge(name: string, help: string, labelNames: string[], fill: (gauge: Gauge) => void): void {
    const collect = (): void => fill(gauge);
    const gauge = new Gauge({ name: `mcp_hangar_egress_proxy_${name}`, help, labelNames, collect, registers: [] });
    this.registry.registerMetric(gauge);
  }
}
