import { gunzipSync, gzipSync } from "node:zlib";
import type { Ecosystem } from "../../crds/package-ref.ts";
import { PackageError } from "../packages/manager.ts";
import { MAX_LOCK_BYTES } from "../packages/packages.ts";

// What the operator and the package installer in a pod give each other.

export interface PackageRegistry {
  url: string;
  /** Where else it keeps files, each as `host` or `host:port`. */
  downloadHosts: string[];
}

export interface RegistrySettings {
  registries: Partial<Record<Ecosystem, PackageRegistry>>;
  /** Absent: no package may have its install scripts run. */
  allowScripts?: boolean;
  /** PEM certificates to trust beside the usual ones. */
  ca?: string;
  /** The egress proxy's URL with the installer's credential, if the pod has no other way out. */
  egressProxy?: string;
}

/** Why this installation does not run such a package, if it does not. */
export function packageRefusal(
  { registries, allowScripts }: RegistrySettings,
  ecosystem: Ecosystem,
  hasScripts = false,
): string | undefined {
  if (!registries[ecosystem])
    return `spec.package: this installation runs no ${ecosystem} packages; use an image, or set the chart's packages.enabled and packages.${ecosystem}.enabled`;
  if (hasScripts && !allowScripts)
    return "spec.package.allowScripts: this installation runs no install scripts; remove it, or set the chart's packages.allowScripts";
  return undefined;
}

/** In the folder that `install` reads. They are the keys of two Secrets. */
export const INSTALLER_FILES = { lock: "lock.gz", settings: "settings.json" } as const;

/** `lock` prints one line: this, and the packed lock. */
export const LOCK_LINE_PREFIX = "lock: ";
/**
 * A Secret holds 1 MiB.
 * @limit A package's lock in a cluster, once compressed.
 */
export const MAX_PACKED_LOCK_BYTES = 1000 * 1024;

/** Gzipped, in base64. */
export function packLock(lock: string): string {
  const bytes = gzipSync(lock);
  if (bytes.length > MAX_PACKED_LOCK_BYTES)
    throw new PackageError(`its lock is over ${MAX_PACKED_LOCK_BYTES} bytes when compressed; run it from an image`);
  return bytes.toString("base64");
}

export function unpackLock(bytes: Buffer): string {
  try {
    return gunzipSync(bytes, { maxOutputLength: MAX_LOCK_BYTES }).toString();
  } catch {
    throw new PackageError("its lock is damaged");
  }
}

/** The registry's own host, and its download hosts. */
export function originsOf({ url, downloadHosts }: PackageRegistry): URL[] {
  return [new URL(url), ...downloadHosts.map((host) => new URL(`https://${host}`))];
}
