import type { PackageRef } from "../../crds/package-ref.ts";
import { INSTALLER_FILES, unpackLock } from "../../lib/channel/package-installer.ts";
import { checkLock, lockIdOf } from "../../lib/packages/packages.ts";
import { sha256 } from "../../policy/hash.ts";
import { STORED_LOCK_LABEL } from "../kube/backup-label.ts";
import type { Child } from "../kube/children.ts";
import { hasCode, type KubeClient } from "../kube/client.ts";
import type { Informer } from "../kube/informer.ts";
import { TYPES } from "../kube/objects.ts";
import { MANAGED_LABELS } from "../manifests/metadata.ts";
import type { Lock } from "../manifests/package.ts";

const PACKAGE_ANNOTATION = "mcp-hangar.io/package";
const UNUSED_ANNOTATION = "mcp-hangar.io/unused-since";
/** @limit How long a cluster keeps a lock that no server uses. */
const KEEP_UNUSED_MS = 30 * 24 * 60 * 60_000;
/** @limit Unused locks that a cluster keeps. The longest unused go first. */
const MAX_UNUSED = 200;

export function lockNameOf({ ecosystem, requirement }: PackageRef): string {
  return `hangar-gate-lock-${sha256(`${ecosystem}:${requirement}`).slice(0, 32)}`;
}

/** Throws unless it fixes every byte that will be installed. */
function checked(ref: PackageRef, packed: string): Lock {
  const lock = unpackLock(Buffer.from(packed, "base64"));
  checkLock(ref, lock);
  return { id: lockIdOf(lock), packed };
}

/** One Secret for each package, in the operator's namespace: a tenant cannot edit it, and it outlives their servers. */
export class StoredLocks {
  readonly #client: KubeClient;
  readonly #secrets: Informer<Child>;
  readonly #namespace: string;
  readonly #checked = new WeakMap<Child, Lock>();

  constructor(client: KubeClient, secrets: Informer<Child>, namespace: string) {
    this.#client = client;
    this.#secrets = secrets;
    this.#namespace = namespace;
  }

  isLock({ metadata: { namespace, labels = {} } }: Child): boolean {
    return namespace === this.#namespace && STORED_LOCK_LABEL in labels;
  }

  /** Throws if it is damaged. */
  get(ref: PackageRef): Lock | undefined {
    const secret = this.#secrets.get({ namespace: this.#namespace, name: lockNameOf(ref) });
    if (!secret) return undefined;
    const packed = (secret.data as Record<string, string> | undefined)?.[INSTALLER_FILES.lock] ?? "";
    const lock = this.#checked.get(secret) ?? checked(ref, packed);
    this.#checked.set(secret, lock);
    return lock;
  }

  /** Asks the API server, since the watch may not show yet what has just been stored. */
  async exists(ref: PackageRef): Promise<boolean> {
    return (await this.#client.get(TYPES.secret, { namespace: this.#namespace, name: lockNameOf(ref) })) !== undefined;
  }

  /** A lock that is there already, as from a restore, stays. */
  async add(ref: PackageRef, packed: string): Promise<void> {
    checked(ref, packed);
    const metadata = {
      namespace: this.#namespace,
      name: lockNameOf(ref),
      labels: { ...MANAGED_LABELS, [STORED_LOCK_LABEL]: ref.ecosystem },
      annotations: { [PACKAGE_ANNOTATION]: ref.requirement },
    };
    try {
      await this.#client.save<Child>(TYPES.secret, { metadata, data: { [INSTALLER_FILES.lock]: packed } });
    } catch (error) {
      if (!hasCode(error, 409)) throw error;
    }
  }

  /** An unused lock is kept for a while, so that a rollback gets the bytes that it had. */
  async dropUnused(usedNames: ReadonlySet<string>, now: Date): Promise<void> {
    const unused: [since: number, secret: Child][] = [];
    for (const secret of this.#secrets.all().filter((found) => this.isLock(found))) {
      const marked = secret.metadata.annotations?.[UNUSED_ANNOTATION];
      const since = usedNames.has(secret.metadata.name) ? undefined : (marked ?? now.toISOString());
      if (since) unused.push([Date.parse(since), secret]);
      const metadata = { annotations: { [UNUSED_ANNOTATION]: since ?? null } };
      if (since !== marked) await this.#client.patch(TYPES.secret, secret.metadata, { metadata });
    }
    for (const [place, [since, secret]] of unused.sort(([a], [b]) => b - a).entries())
      if (place >= MAX_UNUSED || now.getTime() - since > KEEP_UNUSED_MS)
        await this.#client.delete(TYPES.secret, secret);
  }
}
