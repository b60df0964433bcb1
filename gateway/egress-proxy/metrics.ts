import { collectDefaultMetrics, type Gauge } from "prom-client";
import { metricFactory, registerDroppedLines } from "../../lib/metrics.ts";
import { PrunedRegistry } from "../../lib/pruned-registry.ts";
import type { Accounts } from "./accounts.ts";

const MAX_HOSTS_PER_SERVER = 32;
const MAX_HOSTS = 10_000;
export const OTHER_HOSTS = "(other hosts)";
/** Stands for a client with no valid credential. The name that it claims is not written down. */
export const UNKNOWN_SERVER = "(unknown)";

export class ProxyMetrics {
  readonly registry = new PrunedRegistry();
  readonly #make = metricFactory(this.registry, "mcp_hangar_egress_proxy_");
  readonly connections = this.#make.counter(
    "connections_total",
    "Verdicts on connections. Past 32 hosts for a server or 10,000 in all, host is (other hosts).",
    ["mcp_server", "host", "outcome"],
  );
  readonly observed = this.#make.counter("violations_observed_total", "Connections that Audit would have refused.", [
    "mcp_server",
    "host",
  ]);
  readonly cut = this.#make.counter("connections_cut_total", "Open connections that a change of rules ended.", [
    "mcp_server",
  ]);
  readonly bytes = this.#make.counter("bytes_total", "Bytes of connections that have ended.", [
    "mcp_server",
    "direction",
  ]);
  readonly unrecorded = this.#make.counter(
    "unrecorded_refusals_total",
    "Refusals that have no record, by reason: no_credential, rate, sockets or log.",
    ["reason"],
  );
  readonly #hostsByServer = new Map<string, Set<string>>();
  #hosts = 0;

  constructor(accounts: Accounts) {
    this.registry.pruneWhere(
      ({ mcp_server = UNKNOWN_SERVER }) => mcp_server !== UNKNOWN_SERVER && !accounts.has(String(mcp_server)),
    );
    registerDroppedLines(this.registry);
    collectDefaultMetrics({ register: this.registry });
    const open: Gauge = this.#make.gauge("open_connections", "Connections that are open.", ["mcp_server"], () => {
      for (const [server, hosts] of this.#hostsByServer)
        if (!accounts.has(server) && this.#hostsByServer.delete(server)) this.#hosts -= hosts.size;
      open.reset();
      for (const account of accounts.all()) open.set({ mcp_server: account.server }, account.open.size);
    });
    const help = "1 while cut off from the operator.";
    const stale: Gauge = this.#make.gauge("stale", help, [], () => stale.set(Number(accounts.isStale)));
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
}
