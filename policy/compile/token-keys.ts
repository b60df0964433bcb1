import { namePrefixProblem } from "../name-prefixes.ts";
import type { TokenKeys } from "../snapshot.ts";
import type { Workload } from "./resources.ts";

/** The keys that this workload's `auth` needs. While an issuer cannot be reached, its last known keys stay. */
export function tokenKeysOf({ spec: { auth } }: Workload, fetched?: TokenKeys, previous?: TokenKeys): TokenKeys {
  const known = [...(fetched?.issuers ?? []), ...(previous?.issuers ?? [])];
  const cluster = auth?.serviceAccounts && (fetched?.cluster ?? previous?.cluster);
  // With no keys, a sidecar that predates `namePrefix` refuses these tokens too.
  const issuers = namePrefixProblem(auth) ? [] : (auth?.issuers ?? []);
  return {
    issuers: issuers.flatMap(
      ({ issuer, jwksUri }) => known.find((set) => set.issuer === issuer && set.jwksUri === jwksUri) ?? [],
    ),
    ...(cluster && { cluster }),
  };
}
