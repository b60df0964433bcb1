import { LRUCache } from "lru-cache";
import { CALL_INDEX_NAME } from "../../lib/export/call-index.ts";
import type { Logger } from "../../lib/logger.ts";
import type { ServiceProgram } from "../services/replica.ts";
import { openCallIndex } from "./call-index.ts";
import { feedServer } from "./feed-server.ts";
import type { CallSource, IndexQuery } from "./interface.ts";
import type { CallIndexProgramOptions } from "./options.ts";
import { DELETED_SOURCE_MS } from "./known-sources.ts";
import { INDEX_METRIC_PREFIX } from "./metrics.ts";

const MAX_DELETED_SOURCES = 10_000;

/** The call index in a pod. */
export function callIndexProgram({ database, retention }: CallIndexProgramOptions, logger: Logger): ServiceProgram {
  const sources = new Map<string, CallSource>();
  // An operator that has just started does not know what was deleted before.
  const deleted = new LRUCache<string, CallSource>({ max: MAX_DELETED_SOURCES, ttl: DELETED_SOURCE_MS });
  const sourceOf = (uid: string): CallSource | undefined => sources.get(uid) ?? deleted.get(uid);
  return {
    uid: CALL_INDEX_NAME,
    metricPrefix: INDEX_METRIC_PREFIX,
    apply({ entries, removed }) {
      for (const entry of entries) sources.set(entry.uid, entry as CallSource);
      for (const uid of removed) {
        deleted.set(uid, sourceOf(uid));
        sources.delete(uid);
      }
    },
    async open({ identity, registry }) {
      const index = await openCallIndex(database, { retention, logger, registry });
      return {
        server: feedServer({ index, identity, sourceOf, logger }),
        check: () => index.ask({ type: "namespaces" }),
        answer: (query) => index.ask(query as IndexQuery),
        close: () => index.close(),
      };
    },
  };
}
