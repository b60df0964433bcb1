import { Counter, type Registry } from "prom-client";
import { standardError } from "./stderr.ts";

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
}
