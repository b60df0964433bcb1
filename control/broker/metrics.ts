import type { Registry } from "prom-client";
import { metricFactory } from "../../lib/metrics.ts";
import type { GrantStore } from "./grant-store.ts";

export const BROKER_METRIC_PREFIX = "mcp_hangar_broker_";

/** No label names a person, a client or a server. */
export function countGrants(registry: Registry, grants: GrantStore): void {
  const { counter } = metricFactory(registry, BROKER_METRIC_PREFIX);
  const added = counter(
    "grants_total",
    "Sign-ins (kind client), connected accounts (oauth) and saved secrets (secrets).",
    ["kind"],
  );
  const refreshes = counter("refreshes_total", "Refreshes at an issuer, by outcome: renewed, ended or failed.", [
    "kind",
    "outcome",
  ]);
  grants.on("added", (kind) => added.inc({ kind }));
  grants.on("refreshed", (kind, outcome) => refreshes.inc({ kind, outcome }));
}
