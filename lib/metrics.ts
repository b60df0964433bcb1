import { Counter, Gauge, type Registry } from "prom-client";
import { omittedWarnings } from "./log-limit.ts";
import { standardError } from "./stderr.ts";

export interface MetricFactory {
  counter: (name: string, help: string, labels?: string[]) => Counter;
  /** `collect` sets it just before each scrape. */
  gauge: (name: string, help: string, labels?: string[], collect?: () => void) => Gauge;
}

/** Makes metrics whose names start with `prefix`, and which all have the `common` labels. */
export function metricFactory(registry: Registry, prefix: string, ...common: string[]): MetricFactory {
  const registers = [registry];
  return {
    counter: (name, help, labels = []) =>
      new Counter({ name: prefix + name, help, labelNames: [...common, ...labels], registers }),
    gauge: (name, help, labels = [], collect = () => {}) =>
      new Gauge({ name: prefix + name, help, labelNames: [...common, ...labels], registers, collect }),
  };
}

export function registerDroppedLines(registry: Registry): void {
  new Counter({
    name: "mcp_hangar_stderr_lines_dropped_total",
    help: "Diagnostic lines that were dropped while standard error could not be written.",
    registers: [registry],
    collect() {
      this.reset();
      this.inc(standardError.dropped);
    },
  });
  new Counter({
    name: "mcp_hangar_warnings_omitted_total",
    help: "Warnings about unauthenticated requests that were left out for their rate.",
    registers: [registry],
    collect() {
      this.reset();
      this.inc(omittedWarnings.count);
    },
  });
}
