import type { MCPServer } from "../../../crds/server.ts";
import { selects } from "../../../policy/match/labels.ts";
import type { Caches } from "../../caches/caches.ts";
import type { Enqueue } from "../controller.ts";

export function watchGroups(caches: Caches, enqueue: Enqueue): void {
  for (const group of caches.groups.all()) enqueue(group);
  caches.groups.on("change", (group) => enqueue(group));
  caches.servers.on("change", ({ metadata }, before, after) => {
    for (const group of caches.groupsIn(metadata.namespace)) {
      const isMember = (server?: MCPServer): boolean =>
        server !== undefined && selects(group.spec.selector, server.metadata.labels);
      if (isMember(before) || isMember(after)) enqueue(group);
    }
  });
}
