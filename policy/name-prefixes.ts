import type { AuthSpec } from "../crds/auth.ts";

/**
 * Why no issuer's tokens may be taken, if so. Only a resource that was stored before the CRD asked for prefixes gets
 * here. It is given none: deny rules and blocks would then miss the names that they were written for.
 */
export function namePrefixProblem(auth: AuthSpec | undefined): string | undefined {
  const prefixes = auth?.issuers?.map(({ namePrefix }) => namePrefix) ?? [];
  if (prefixes.length < 2 || (!prefixes.includes(undefined) && new Set(prefixes).size === prefixes.length))
    return undefined;
  return 'the tokens of spec.auth.issuers are refused, since one issuer could claim another\'s names; give each a different namePrefix, such as "" and "partner:"';
}
