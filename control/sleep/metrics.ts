import { type Gauge, Histogram, type Registry } from "prom-client";
import { metricFactory } from "../../lib/metrics.ts";

const PREFIX = "mcp_hangar_mcp_server_";

export class SleepMetrics {
  readonly asleep: Gauge;
  readonly waking: Gauge;
  readonly wakeSeconds: Histogram;

  constructor(registry: Registry) {
    const make = metricFactory(registry, PREFIX, "mcp_server");
    this.asleep = make.gauge("sleeping", "1 while the server sleeps.");
    this.waking = make.gauge("cold_start_in_progress", "1 while the server wakes.");
    this.wakeSeconds = new Histogram({
      name: `${PREFIX}cold_start_seconds`,
      help: "How long a wake took, by result: ready or failed.",
      labelNames: ["mcp_server", "result"],
      buckets: [0.25, 0.5, 1, 2.5, 5, 10, 20, 30, 60, 120, 300],
      registers: [registry],
    });
  }

  forget(server: string): void {
    this.asleep.remove(server);
    this.waking.remove(server);
    for (const result of ["ready", "failed"]) this.wakeSeconds.remove(server, result);
  }
}
