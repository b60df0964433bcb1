import { Registry } from "prom-client";
import { approvalMetrics } from "../../control/approvals/metrics.ts";
import { BROKER_METRIC_PREFIX, countGrants } from "../../control/broker/metrics.ts";
import { INDEX_METRIC_PREFIX, IndexMetrics } from "../../control/call-index/metrics.ts";
import { ServiceReplica } from "../../control/services/replica.ts";
import { SleepMetrics } from "../../control/sleep/metrics.ts";
import { GatewayMetrics } from "../../gateway/audit/metrics.ts";
import { ProxyMetrics } from "../../gateway/egress-proxy/metrics.ts";
import { exportMetrics } from "../../lib/export/metrics.ts";
import { Metrics } from "../../operator/metrics.ts";
import { registerExpiryMetrics } from "../../operator/metrics/expiry.ts";
import { registerFaultMetrics } from "../../operator/metrics/faults.ts";
import { registerProbeMetrics } from "../../operator/probes/metrics.ts";
import { registerKeyMetrics } from "../../operator/rotation/metrics.ts";
import { registerStagingMetrics } from "../../operator/upgrade/metrics.ts";
import { code, codes, escaped, type Page, table } from "./markdown.ts";

/** Stands for what a metric is read from. Nothing is scraped here, so it only has to accept listeners. */
const unread: never = new Proxy(() => {}, { get: (_, key) => (typeof key === "symbol" ? undefined : unread) }) as never;

function operatorRegistry(): Registry {
  const metrics = new Metrics("");
  const { registry } = metrics;
  metrics.follow(unread);
  metrics.followUpgrade(unread);
  registerKeyMetrics(registry, unread, unread);
  registerStagingMetrics(registry, { isPaused: false } as never);
  registerExpiryMetrics(registry, unread, unread, unread);
  registerFaultMetrics(registry, unread, unread, "");
  registerProbeMetrics(registry, unread, unread);
  approvalMetrics(registry);
  new SleepMetrics(registry);
  return registry;
}

function filled(registry: Registry, fill: (registry: Registry) => unknown): Registry {
  fill(registry);
  return registry;
}

function serviceRegistry(metricPrefix: string): Registry {
  return new ServiceReplica({ metricPrefix, uid: "" } as never, unread).registry;
}

interface Described {
  name: string;
  type: string;
  help: string;
  labelNames: string[];
}

/** Less those of Node.js itself. */
function ownMetrics(registry: Registry): Described[] {
  return (registry.getMetricsAsArray() as unknown as Described[]).filter(
    ({ name }) => !/^(nodejs|process)_/.test(name),
  );
}

function metricTable(metrics: Described[]): string {
  const rows = metrics
    .toSorted((a, b) => (a.name < b.name ? -1 : 1))
    .map(({ name, type, labelNames, help }) => [code(name), type, codes(labelNames), escaped(help)]);
  return table(["Metric", "Type", "Labels", "Help"], rows);
}

export function metricsPage(): Page {
  const programs = Object.entries({
    "Sidecar and MCPGateway": new GatewayMetrics().registry,
    Operator: operatorRegistry(),
    "Egress proxy": new ProxyMetrics(unread).registry,
    Broker: filled(serviceRegistry(BROKER_METRIC_PREFIX), (registry) => countGrants(registry, unread)),
    "Call index": filled(serviceRegistry(INDEX_METRIC_PREFIX), (registry) => new IndexMetrics(registry)),
  });
  const isCommon = ({ name }: Described): boolean => programs.every(([, registry]) => registry.getSingleMetric(name));
  const blocks = [
    ...programs.flatMap(([program, registry]) => [
      `## ${program}`,
      metricTable(ownMetrics(registry).filter((metric) => !isCommon(metric))),
    ]),
    "## Every program",
    metricTable(ownMetrics(programs[0]![1]).filter(isCommon)),
    "## Every program that exports records",
    metricTable(ownMetrics(filled(new Registry(), exportMetrics))),
  ];
  return { name: "metrics", title: "Metrics", source: "the programs' registries", blocks };
}
