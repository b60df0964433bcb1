import type { AuthSpec } from "../crds/auth.ts";
import type { Workload } from "./compile/resources.ts";
import { serverId } from "./names.ts";
import { quote } from "./quote.ts";

type Issuer = NonNullable<AuthSpec["issuers"]>[number];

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

/** Those whose tokens are taken. */
export function issuersOf({ spec: { auth } }: Workload): Issuer[] {
  return namePrefixProblem(auth) ? [] : (auth?.issuers ?? []);
}

/**
 * Says what to write if, at this server, an issuer of `route` could give the names of an issuer of `other`. Each is the
 * server itself or an MCPGateway. A longer prefix is safe if the route or the server lists it, since that one refuses
 * such names.
 */
export function sharedNamesProblem(server: Workload, route: Workload, other: Workload): string | undefined {
  const listed = [...issuersOf(route), ...issuersOf(server)].map(({ namePrefix = "" }) => namePrefix);
  const describe = (issuer: string, workload: Workload): string =>
    `issuer ${quote(issuer)} of ${workload.kind} ${quote(serverId(workload))}`;
  for (const { issuer, namePrefix: own = "" } of issuersOf(route)) {
    for (const { issuer: rival, namePrefix: theirs = "" } of issuersOf(other)) {
      if (issuer === rival || !theirs.startsWith(own)) continue;
      if (listed.some((prefix) => prefix.length > own.length && theirs.startsWith(prefix))) continue;
      return `${describe(issuer, route)} could claim the names of ${describe(rival, other)}; give each a namePrefix that does not begin the other's, such as "corp:" and "partner:", or list both with different prefixes in each auth`;
    }
  }
  return undefined;
}
