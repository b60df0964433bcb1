import { EventEmitter } from "node:events";
import type { ReferenceStore } from "../../control/store.ts";
import type { Caches } from "../caches/caches.ts";
import type { KubeClient } from "../kube/client.ts";
import { type KubeObject, keyOf } from "../kube/objects.ts";
import type { SecretRefusal } from "../manifests/installer-secrets.ts";

type Values = ReadonlyMap<string, string>;

/** Reads each version of a Secret or a ConfigMap once, and names the namespace when one that it was asked for changes. */
export class KubeReferences extends EventEmitter<{ changed: [namespace: string] }> implements ReferenceStore {
  readonly secretRefusal: SecretRefusal;
  readonly #client: KubeClient;
  readonly #caches: Caches;
  readonly #byVersion = new WeakMap<KubeObject, Values>();
  /** Since their last change. */
  readonly #asked = { Secret: new Set<string>(), ConfigMap: new Set<string>() };

  constructor(client: KubeClient, caches: Caches, secretRefusal: SecretRefusal) {
    super();
    this.#client = client;
    this.#caches = caches;
    this.secretRefusal = secretRefusal;
    for (const kind of ["Secret", "ConfigMap"] as const)
      caches.referable[kind].on("change", ({ metadata }) => {
        if (this.#asked[kind].delete(keyOf(metadata))) this.emit("changed", metadata.namespace ?? "");
      });
  }

  async read(kind: "Secret" | "ConfigMap", namespace: string, name: string): Promise<Values | undefined> {
    if (kind === "Secret" && this.secretRefusal(namespace, name)) return undefined;
    this.#asked[kind].add(keyOf({ namespace, name }));
    const versions = this.#caches.referable[kind];
    const version = versions.get({ namespace, name });
    const known = version && this.#byVersion.get(version);
    if (known || !version) return known;
    const address = { namespace, name: encodeURIComponent(name) };
    const object = await this.#client.get<{ data?: Record<string, string> }>(versions.type, address);
    if (!object) return undefined;
    const decoded = (value: string): string => (kind === "Secret" ? Buffer.from(value, "base64").toString() : value);
    const values = new Map(Object.entries(object.data ?? {}).map(([key, value]) => [key, decoded(value)]));
    this.#byVersion.set(version, values);
    return values;
  }
}
