import type { HistorySlot, HistoryStore } from "../../control/history/history.ts";
import type { ConfigMap } from "../caches/caches.ts";
import type { KubeClient } from "../kube/client.ts";
import { type KubeObject, TYPES } from "../kube/objects.ts";

const PREFIX = "hangar-gate-policies-";
const LABEL = "mcp-hangar.io/policy-history";
const KEY = "history.json";

/** One ConfigMap for each namespace, kept in the operator's: a tenant cannot edit it, and it outlives theirs. */
export class KubeHistory implements HistoryStore {
  readonly #client: KubeClient;
  readonly #home: string;

  constructor(client: KubeClient, home: string) {
    this.#client = client;
    this.#home = home;
  }

  async namespaces(): Promise<string[]> {
    const query = { namespace: this.#home, labelSelector: LABEL, metadataOnly: true };
    const { items } = await this.#client.list<KubeObject>(TYPES.configMap, query);
    return items.flatMap(({ metadata: { name } }) => (name.startsWith(PREFIX) ? name.slice(PREFIX.length) : []));
  }

  async open(namespace: string): Promise<HistorySlot> {
    const address = { namespace: this.#home, name: PREFIX + namespace };
    const found = await this.#client.get<ConfigMap>(TYPES.configMap, address);
    return {
      content: found && (found.data?.[KEY] ?? ""),
      replace: async (content) => {
        if (content === undefined) return found && this.#client.delete(TYPES.configMap, found);
        const metadata = { ...found?.metadata, ...address, labels: { ...found?.metadata.labels, [LABEL]: namespace } };
        await this.#client.save<ConfigMap>(TYPES.configMap, { metadata, data: { [KEY]: content } });
      },
    };
  }
}
