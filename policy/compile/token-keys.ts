import { issuersOf } from "./issuers.ts";
import type { TokenKeys } from "../snapshot.ts";
import type { Workload } from "./resources.ts";

/** The keys that this workload's `auth` needs. While an issuer cannot be reached, its last known keys stay. */
export function tokenKeysOf(workload: Workload, fetched?: TokenKeys, previous?: TokenKeys): TokenKeys {
  const known = [...(fetched?.issuers ?? []), ...(previous?.issuers ?? [])];
  const cluster = workload.spec.auth?.serviceAccounts && (fetched?.cluster ?? previous?.cluster);
  // With no keys, a sidecar that predates `namePrefix` refuses these tokens too.
  const issuers = issuersOf(workload);
  return {
    issuers: issuers.flatMap(
      ({ issuer, jwksUri }) => known.find((set) => set.issuer === issuer && set.jwksUri === jwksUri) ?? [],
    ),
    ...(cluster && { cluster }),
  };
}
