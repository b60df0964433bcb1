import type { ControlState } from "../../control/control-plane.ts";
import type { MCPServer } from "../../crds/server.ts";
import type { Caches } from "../caches/caches.ts";
import type { Prober } from "./prober.ts";
import { HANDOVER_MS, shownReading } from "./status.ts";

/** Names each server whose probe results may have changed, in its own status or in those of its policies. */
export function watchProbeResults(
  caches: Caches,
  control: ControlState,
  prober: Prober,
  onChange: (server: MCPServer) => void,
): void {
  prober.on("changed", ({ namespace, serverUid }) => {
    const view = control.compiler.server(namespace, serverUid);
    if (view) onChange(view.resource);
  });
  const shownBy = (server?: MCPServer): string =>
    `${server?.status?.backstopEnforcement} ${server && shownReading(server, "backstop")}`;
  caches.servers.on("change", (server, before, after) => {
    if (shownBy(before) !== shownBy(after)) onChange(server);
  });
  setTimeout(() => caches.servers.all().forEach((server) => onChange(server)), HANDOVER_MS).unref();
}
