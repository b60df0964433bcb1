import { isDeepStrictEqual } from "node:util";
import { type VersionedSnapshot, readSnapshot } from "../../lib/channel/messages.ts";
import { SNAPSHOT_FILE, TRUST_FILE } from "../../lib/channel/sidecar-config.ts";
import { sign, verify } from "../../lib/channel/signed.ts";
import type { Workload } from "../../policy/compile/resources.ts";
import type { Caches, ConfigMap } from "../caches/caches.ts";
import type { Keyring } from "../identity/keyring.ts";
import { isOwnOrOrphan, NameTaken } from "../kube/children.ts";
import { hasCode, type KubeClient } from "../kube/client.ts";
import { controllerOf, TYPES } from "../kube/objects.ts";
import { childMetadata, snapshotMapName } from "../manifests/metadata.ts";

/** Keeps each workload's signed snapshot in the ConfigMap that its pods mount. */
export class SnapshotMaps {
  readonly #client: KubeClient;
  readonly #caches: Caches;
  readonly #keyring: Keyring;
  /** Servers whose last write failed, so that the cache may not show what is stored. */
  readonly #lastWriteFailed = new Set<string>();
  /** By uid, the snapshot last signed or verified here, so that replacing it takes no second check of the same text. */
  readonly #verified = new Map<string, { signed: string; versioned: VersionedSnapshot }>();
  /** The texts that the present keys have signed. */
  #signed = new WeakMap<object, Promise<string>>();

  constructor(client: KubeClient, caches: Caches, keyring: Keyring) {
    this.#client = client;
    this.#caches = caches;
    let { snapshotKeys } = keyring;
    this.#keyring = keyring.on("changed", () => {
      if (snapshotKeys !== keyring.snapshotKeys) this.#signed = new WeakMap();
      ({ snapshotKeys } = keyring);
    });
    caches.onWorkloadChange((_, before, after) => {
      if (before && before.metadata.uid !== after?.metadata.uid) {
        this.#lastWriteFailed.delete(before.metadata.uid);
        this.#verified.delete(before.metadata.uid);
      }
    });
  }

  /** As `published`, with no request to the API server. */
  cached(workload: Workload): Promise<VersionedSnapshot | undefined> {
    const address = { namespace: workload.metadata.namespace, name: snapshotMapName(workload) };
    return this.#snapshotIn(this.#caches.configMaps.get(address), workload);
  }

  async published(workload: Workload): Promise<VersionedSnapshot | undefined> {
    return this.#snapshotIn(await this.#read(workload), workload);
  }

  async publish(workload: Workload, versioned: VersionedSnapshot): Promise<void> {
    const { uid } = workload.metadata;
    try {
      await this.#write(workload, versioned, await this.#read(workload));
      this.#lastWriteFailed.delete(uid);
    } catch (error) {
      this.#lastWriteFailed.add(uid);
      // No pod can start in such a namespace, so none can miss this, and those that still run must be closed.
      const isTerminating = hasCode(error, 403) && error.causes.includes("NamespaceTerminating");
      if (!isTerminating || versioned.snapshot.closures.length === 0) throw error;
    }
  }

  /** Puts back a ConfigMap that was deleted or edited, and renews the trust in it. */
  async repair(workload: Workload, versioned: VersionedSnapshot): Promise<void> {
    const wanted = await this.#manifest(workload, versioned);
    const isIntact = (found?: ConfigMap): boolean =>
      isDeepStrictEqual(found?.data, wanted.data) &&
      !found?.immutable &&
      controllerOf(found)?.uid === workload.metadata.uid &&
      Object.entries(wanted.metadata.labels ?? {}).every(([key, value]) => found?.metadata.labels?.[key] === value);
    if (isIntact(this.#caches.configMaps.get(wanted.metadata))) return;
    const live = await this.#client.get<ConfigMap>(TYPES.configMap, wanted.metadata);
    const isOvertaken = ((await this.#snapshotIn(live, workload))?.revision ?? 0) > versioned.revision;
    if (!isIntact(live) && !isOvertaken) await this.#write(workload, versioned, live);
  }

  /** False while a workload's ConfigMap has earlier authorities or signatures, and can still be written. */
  async hasPresentKeys(workload: Workload): Promise<boolean> {
    const { namespace, uid, deletionTimestamp } = workload.metadata;
    const found = this.#caches.configMaps.get({ namespace, name: snapshotMapName(workload) });
    const isTerminating = this.#caches.namespaces.get({ name: namespace })?.metadata.deletionTimestamp !== undefined;
    if (controllerOf(found)?.uid !== uid || deletionTimestamp || isTerminating) return true;
    return found?.data?.[TRUST_FILE] === (await this.#signOnce("trust", this.#keyring.trust));
  }

  /** Throws `NameTaken` if the server's ConfigMap cannot be made. */
  async checkName(workload: Workload): Promise<void> {
    await this.#claim(workload, await this.#read(workload));
  }

  /** A ConfigMap is the server's if it was made for the server or its snapshot is in it. Gives that snapshot. */
  async #claim(workload: Workload, found: ConfigMap | undefined): Promise<VersionedSnapshot | undefined> {
    const stored = await this.#snapshotIn(found, workload);
    const wanted = { metadata: childMetadata(workload, snapshotMapName(workload)) };
    if (!found || stored || isOwnOrOrphan(found, wanted)) return stored;
    throw new NameTaken(TYPES.configMap, wanted, found);
  }

  async #read(workload: Workload): Promise<ConfigMap | undefined> {
    const address = { namespace: workload.metadata.namespace, name: snapshotMapName(workload) };
    const cached = this.#lastWriteFailed.has(workload.metadata.uid) ? undefined : this.#caches.configMaps.get(address);
    return cached ?? this.#client.get<ConfigMap>(TYPES.configMap, address);
  }

  async #write(workload: Workload, versioned: VersionedSnapshot, found: ConfigMap | undefined): Promise<void> {
    const wanted = await this.#manifest(workload, versioned);
    const stored = await this.#claim(workload, found);
    if (stored && stored.revision >= versioned.revision && !isDeepStrictEqual(stored, versioned)) {
      throw new Error(`revision ${stored.revision} has already been stored`);
    }
    if (found?.immutable) await this.#remove(found);
    const kept = found?.immutable ? undefined : found?.metadata;
    const labels = { ...kept?.labels, ...wanted.metadata.labels };
    await this.#client.save(TYPES.configMap, {
      ...wanted,
      metadata: { ...kept, ...wanted.metadata, labels },
    });
    this.#verified.set(workload.metadata.uid, { signed: wanted.data?.[SNAPSHOT_FILE] ?? "", versioned });
  }

  /** Nothing can make it mutable again, and until it is replaced no block or guardrail would reach the server. */
  async #remove(immutable: ConfigMap): Promise<void> {
    const { finalizers, ...metadata } = immutable.metadata;
    if (finalizers?.length) await this.#client.save(TYPES.configMap, { ...immutable, metadata });
    await this.#client.delete(TYPES.configMap, immutable);
  }

  #signOnce(kind: "snapshot" | "trust", content: object): Promise<string> {
    const signed = this.#signed.get(content) ?? sign(kind, content, ...this.#keyring.snapshotKeys.signing);
    this.#signed.set(content, signed);
    return signed;
  }

  async #manifest(workload: Workload, versioned: VersionedSnapshot): Promise<ConfigMap> {
    // Both are signed before either is awaited, so that they have the same keys.
    const [snapshot, trust] = [this.#signOnce("snapshot", versioned), this.#signOnce("trust", this.#keyring.trust)];
    return {
      metadata: childMetadata(workload, snapshotMapName(workload)),
      data: {
        [SNAPSHOT_FILE]: await snapshot,
        [TRUST_FILE]: await trust,
      },
    };
  }

  /** Anyone who can edit the ConfigMap can put anything in it, another server's signed snapshot included. */
  async #snapshotIn(found: ConfigMap | undefined, workload: Workload): Promise<VersionedSnapshot | undefined> {
    const signed = found?.data?.[SNAPSHOT_FILE];
    if (!signed) return undefined;
    const { uid } = workload.metadata;
    const known = this.#verified.get(uid);
    if (known?.signed === signed) return known.versioned;
    const [signedByThisKey, { accepted, readable }] = [this.#signed, this.#keyring.snapshotKeys];
    const versioned = (await verify("snapshot", signed, accepted).catch(() => undefined)) as
      | VersionedSnapshot
      | undefined;
    if (!versioned || typeof readSnapshot(versioned, uid) === "string") return undefined;
    this.#verified.set(uid, { signed, versioned });
    // During a rotation the text may lack a signature, and after one it may have one too many.
    if (readable.length === 1 && this.#keyring.versionsOf("snapshots").revision === 0)
      signedByThisKey.set(versioned, Promise.resolve(signed));
    return versioned;
  }
}
