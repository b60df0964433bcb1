import type { Problem } from "../../../control/summarize/conditions.ts";
import type { Workload } from "../../../policy/compile/resources.ts";
import { canonicalJson } from "../../../policy/hash.ts";
import { quote } from "../../../policy/quote.ts";
import type { Caches } from "../../caches/caches.ts";
import type { Keyring } from "../../identity/keyring.ts";
import type { KubeClient } from "../../kube/client.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { referencesOf, userSecretCollision } from "../../../lib/references.ts";

const NAMED_FAULTS = 5;

interface DataObject extends KubeObject {
  data?: Record<string, string>;
  binaryData?: Record<string, string>;
}

/** For each key of an object, a keyed digest of its value. The values themselves are not kept. */
type Fingerprints = ReadonlyMap<string, string>;

/** Reads the Secrets and ConfigMaps that servers refer to, once for each version. */
export class ReferenceDigests {
  readonly #client: KubeClient;
  readonly #caches: Caches;
  readonly #keyring: Keyring;
  #byVersion = new WeakMap<KubeObject, Fingerprints>();

  constructor(client: KubeClient, caches: Caches, keyring: Keyring) {
    this.#client = client;
    this.#caches = caches;
    this.#keyring = keyring.on("replaced", () => (this.#byVersion = new WeakMap()));
  }

  /** A digest that moves only with the values that the server uses, or else what is missing. */
  async digestFor(workload: Workload): Promise<string | Problem> {
    const used: Record<string, string | undefined> = {};
    const faults: string[] = [];
    for (const reference of referencesOf(workload)) {
      const { kind, name, keys, optional, field } = reference;
      const found = await this.#read(kind, workload.metadata.namespace, name);
      const collision = userSecretCollision(workload, reference, found?.keys() ?? []);
      if (collision) return { outlook: "Stalled", reason: "VariableConflict", message: `${field}: ${collision}` };
      if (!found && !optional) faults.push(`${field}: there is no ${kind} ${quote(name)}`);
      for (const key of keys ?? found?.keys() ?? []) {
        used[`${kind}/${name}/${key}`] = found?.get(key);
        if (found && !found.has(key) && !optional)
          faults.push(`${field}: ${kind} ${quote(name)} has no key ${quote(key)}`);
      }
    }
    if (faults.length === 0) return this.#keyring.mac("references", workload.metadata.uid, canonicalJson(used));
    const message = `${faults.slice(0, NAMED_FAULTS).join("; ")}. Create it in this namespace; running pods are left as they are`;
    // Not Stalled: it may be next in the same apply, or on its way from a secret store.
    return { outlook: "Reconciling", reason: "ReferenceNotFound", message };
  }

  async #read(kind: keyof Caches["referable"], namespace: string, name: string): Promise<Fingerprints | undefined> {
    const versions = this.#caches.referable[kind];
    const version = versions.get({ namespace, name });
    const known = version && this.#byVersion.get(version);
    if (known) return known;
    // Asked even if the watch has not shown it: an optional object seen late would cost a second rollout.
    const object = await this.#client.get<DataObject>(versions.type, { namespace, name: encodeURIComponent(name) });
    if (!object) return undefined;
    const values = Object.entries({ ...object.data, ...object.binaryData });
    const fingerprints = new Map(values.map(([key, value]) => [key, this.#keyring.mac("references", "", value)]));
    if (version) this.#byVersion.set(version, fingerprints);
    return fingerprints;
  }
}
