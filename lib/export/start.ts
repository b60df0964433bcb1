import type { Registry } from "prom-client";
import type { Logger } from "../logger.ts";
import type { JsonObject } from "../mcp/json.ts";
import type { ExportConfig } from "./config.ts";
import { eventReader } from "./event.ts";
import { lineOf, syslogMessageOf } from "./formats.ts";
import { exportMetrics, type SinkCounters } from "./metrics.ts";
import { otlpSink } from "./otlp-sink.ts";
import { Outbox } from "./outbox.ts";
import { fileSink, receiverSink } from "./siem-sinks.ts";
import { Spans } from "./spans.ts";

export interface ExportOptions {
  log: { tap(listener: (line: string) => void): void };
  registry: Registry;
  logger: Logger;
  /** The pod or host. */
  instance: string;
}

export interface Exporter {
  spans?: Spans;
  /** Call it after the log has closed, so that the last records leave too. */
  close(): Promise<void>;
}

function siemOutbox({ format, to }: NonNullable<ExportConfig["siem"]>, counters: SinkCounters, logger: Logger): Outbox {
  const read = eventReader();
  const [sink, write] =
    "file" in to ? [fileSink(to.file), lineOf] : [receiverSink(to, () => counters.failed()), syslogMessageOf];
  return new Outbox({ sink, counters, logger, prepare: (line) => write(read(JSON.parse(line) as JsonObject), format) });
}

export function startExport(
  { siem, otlp }: ExportConfig,
  { log, registry, logger, instance }: ExportOptions,
): Exporter {
  const countersOf = exportMetrics(registry);
  const events = siem && siemOutbox(siem, countersOf("siem"), logger.child({ sink: "siem" }));
  if (events) log.tap((line) => events.add(line));
  const named = logger.child({ sink: "otlp" });
  const spans =
    otlp && new Outbox({ sink: otlpSink(otlp, instance, named), counters: countersOf("otlp"), logger: named });
  return {
    spans: spans && new Spans((span) => spans.add(span)),
    async close() {
      await Promise.all([events?.close(), spans?.close()]);
    },
  };
}
