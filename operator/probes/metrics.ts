import type { Registry } from "prom-client";
import type { MCPServer } from "../../crds/server.ts";
import type { Caches } from "../caches/caches.ts";
import { scrapedGauge } from "../metrics/gauge.ts";
import type { Prober } from "./prober.ts";
import { PROBES, gradeOf } from "./readings.ts";
import { hasServerPort, shownReading } from "./status.ts";

const PORT_STATES = { held: "Closed", open: "Reachable", unknown: "Unverified" };

/** Read at each scrape, so that no series outlives its server. */
export function registerProbeMetrics(registry: Registry, caches: Caches, prober: Prober): void {
  const gauge = (name: string, help: string, label: string, of: (server: MCPServer) => [string, number][]): void => {
    scrapedGauge(registry, name, help, ["name", label], function* () {
      for (const server of caches.servers.all()) {
        const labels = { namespace: server.metadata.namespace, name: server.metadata.name };
        for (const [key, value] of of(server)) yield [{ ...labels, [label]: key }, value];
      }
    });
  };
  gauge(
    "backstop_enforcement",
    "1 for what probes say of a contained server's backstop: Enforcing, Unenforced or Unverified.",
    "state",
    ({ status }) =>
      ["Enforcing", "Unenforced", "Unverified"].map((state) => [state, Number(status?.backstopEnforcement === state)]),
  );
  gauge(
    "server_port",
    "1 for what probes say of an HTTP server's own port: Closed, Reachable or Unverified.",
    "state",
    (server) => {
      const reading = shownReading(server, "bypass");
      const states = hasServerPort(server) ? Object.entries(PORT_STATES) : [];
      return states.map(([grade, state]) => [state, Number(reading !== undefined && gradeOf(reading) === grade)]);
    },
  );
  gauge(
    "last_probe_timestamp_seconds",
    "When a replica of the server was last probed, by probe: backstop or bypass.",
    "probe",
    (server) =>
      PROBES.flatMap((probe): [string, number][] => {
        const times = caches
          .livePods(server)
          .flatMap((pod) => prober.resultOf(pod.metadata.uid ?? "", probe)?.at ?? []);
        return times.length > 0 ? [[probe, Math.max(...times) / 1000]] : [];
      }),
  );
}
