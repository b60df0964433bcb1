import type { V1Secret } from "@kubernetes/client-node";
import type { MCPServer } from "../../crds/server.ts";
import { INSTALLER_FILES, type RegistrySettings } from "../../lib/channel/package-installer.ts";
import type { Wire } from "../kube/objects.ts";
import type { Mounted } from "./container-parts.ts";
import type { Installation } from "./installation.ts";
import { childMetadata, workloadName } from "./metadata.ts";

/** On a server's pods, and on its copies of locks: the lock's id. */
export const LOCK_ANNOTATION = "mcp-hangar.io/package-lock";

/** On a server's pods: which kind of package they run. */
export const ECOSYSTEM_ANNOTATION = "mcp-hangar.io/package-ecosystem";

/** The installed package. Only init containers write to it. */
export const PACKAGE_VOLUME: Mounted = {
  name: "hangar-package",
  mountPath: "/hangar/package",
  source: { emptyDir: { sizeLimit: "4Gi" } },
};

export interface Lock {
  id: string;
  /** As `packLock` gives it. */
  packed: string;
}

/** A base image usually runs as root. */
export function baseImageUser({ packages }: Pick<Installation, "packages">): {
  runAsUser?: number;
  runAsGroup?: number;
} {
  return { runAsUser: packages?.runAsUser, runAsGroup: packages?.runAsUser };
}

/** Each lock has its own, since the pods of two versions run side by side in a rollout. */
export function lockCopyName(server: MCPServer, lockId: string): string {
  return `${workloadName(server)}-lock-${lockId.slice(-12)}`;
}

export function lockCopyFor(server: MCPServer, { id, packed }: Lock): Wire<V1Secret> {
  return {
    metadata: { ...childMetadata(server, lockCopyName(server, id)), annotations: { [LOCK_ANNOTATION]: id } },
    type: "Opaque",
    data: { [INSTALLER_FILES.lock]: packed },
  };
}

export function installerSecretName(server: MCPServer): string {
  return `${workloadName(server)}-package-installer`;
}

/** The settings are not in the pod's spec, so that a pod of any age installs from today's registry. */
export function installerSecretFor(server: MCPServer, settings: RegistrySettings): Wire<V1Secret> {
  return {
    metadata: childMetadata(server, installerSecretName(server)),
    type: "Opaque",
    data: { [INSTALLER_FILES.settings]: Buffer.from(JSON.stringify(settings)).toString("base64") },
  };
}
