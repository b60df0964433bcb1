import { gatewaysNamedBy } from "../../caches/joining.ts";
import { type Enqueue, FLEET_DEBOUNCE_MS } from "../controller.ts";
import { type WorkloadSources, watchWorkloads } from "../workload/watches.ts";

export function watchGateways(sources: WorkloadSources, enqueue: Enqueue): void {
  const { caches, changes } = sources;
  watchWorkloads(sources, "MCPGateway", enqueue);
  caches.gateways.on("change", (gateway) => enqueue(gateway));
  changes.on("compiled", (namespace) => {
    for (const gateway of caches.gatewaysIn(namespace)) enqueue(gateway);
  });
  // Its status repeats the state of each member.
  caches.servers.on("change", (server, before = server) => {
    for (const gateway of gatewaysNamedBy(caches, [before, server])) enqueue(gateway, FLEET_DEBOUNCE_MS);
  });
}
