import type { Installation } from "./installation.ts";

/** Why no resource of that namespace may have that Secret read, if the installer named it for a part of Hangar Gate. */
export type SecretRefusal = (namespace: string, name: string) => string | undefined;

interface Settings {
  namespace: string;
  /** Those in the operator's namespace. */
  reservedSecrets: string[];
  installation: Pick<Installation, "imagePullSecrets" | "outboundProxy">;
}

export function installerSecrets({ namespace: home, reservedSecrets, installation }: Settings): SecretRefusal {
  // The installer puts a copy of these in each server's namespace.
  const copied = [...installation.imagePullSecrets, installation.outboundProxy?.secretName];
  return (namespace, name) =>
    copied.includes(name) || (namespace === home && reservedSecrets.includes(name))
      ? "the chart's values name that Secret for Hangar Gate's own use; make another Secret for this"
      : undefined;
}
