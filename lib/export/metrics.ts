import type { Gauge, Registry } from "prom-client";
import { metricFactory } from "../metrics.ts";

const LOSSES = ["queue_full", "rejected", "shutdown"] as const;

/** What became of one sink's items. */
export interface SinkCounters {
  queued: number;
  totalLost: number;
  sent(count: number): void;
  lost(reason: (typeof LOSSES)[number], count: number): void;
  failed(): void;
}

type CountersOf = (sink: "siem" | "otlp" | "call_index") => SinkCounters;

const registered = new WeakMap<Registry, CountersOf>();

/** Registers the metrics once, and gives the means to count for each sink. */
export function exportMetrics(registry: Registry): CountersOf {
  const countersOf = registered.get(registry) ?? register(registry);
  registered.set(registry, countersOf);
  return countersOf;
}

function register(registry: Registry): CountersOf {
  const countersBySink = new Map<string, SinkCounters>();
  const { counter, gauge } = metricFactory(registry, "mcp_hangar_export_", "sink");
  const sent = counter("sent_total", "Events or spans that were handed to a sink.");
  const lost = counter(
    "lost_total",
    "Events or spans that were given up, by reason: queue_full, rejected by the receiver, or shutdown.",
    ["reason"],
  );
  const failures = counter("failures_total", "Attempts to send that failed, and connections that broke.");
  const queued: Gauge = gauge("queued", "Events or spans that wait for a sink.", [], () =>
    countersBySink.forEach((counters, sink) => queued.set({ sink }, counters.queued)),
  );

  return (sink) => {
    const counters: SinkCounters = {
      queued: 0,
      totalLost: 0,
      sent: (count) => sent.inc({ sink }, count),
      failed: () => failures.inc({ sink }),
      lost: (reason, count) => {
        counters.totalLost += count;
        lost.inc({ sink, reason }, count);
      },
    };
    // A series that starts at zero lets an alert see the first loss.
    for (const reason of LOSSES) counters.lost(reason, 0);
    for (const total of [sent, failures]) total.inc({ sink }, 0);
    countersBySink.set(sink, counters);
    return counters;
  };
}
