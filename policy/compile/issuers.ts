import type { AuthSpec } from "../../crds/auth.ts";
import { namePrefixProblem } from "../name-prefixes.ts";
import { serverId } from "../names.ts";
import { quote } from "../quote.ts";
import type { Workload } from "./resources.ts";

type Issuer = NonNullable<AuthSpec["issuers"]>[number];

/** The issuers whose tokens are accepted. */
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
