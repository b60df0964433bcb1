import type { AuthSpec } from "../../crds/auth.ts";
import type { Caller } from "../../policy/call.ts";
import { quote } from "../../policy/quote.ts";
import { invalid, type Refused } from "./result.ts";

const KUBERNETES_PREFIX = "system:";

/** Refuses an issuer's caller whose id, group or tenant is another issuer's. The longest prefix owns a name. */
export function foreignNameRefusal({ id, groups, tenant, issuer }: Caller, auth?: AuthSpec): Refused | undefined {
  const issuers = auth?.issuers ?? [];
  const own = issuers.find((entry) => entry.issuer === issuer);
  const ownPrefix = own?.namePrefix ?? "";
  const names = [id, ...groups];
  // Only an MCPGateway that lists this issuer in another way can send these.
  if (!names.every((name) => name.startsWith(ownPrefix)))
    return invalid(`this server gives the caller's issuer the namePrefix ${quote(ownPrefix)}; the MCPGateway must too`);
  for (const other of issuers) {
    if (other === own) continue;
    const { namePrefix = "" } = other;
    if (namePrefix.length > ownPrefix.length && names.some((name) => name.startsWith(namePrefix)))
      return invalid(`names that begin with ${quote(namePrefix)} belong to another issuer`);
    if (own && !own.tenant && !own.tenantClaim && tenant !== undefined && tenant === other.tenant)
      return invalid(
        "the token's tenant belongs to another issuer; to let its issuer name any tenant, set tenantClaim",
      );
  }
  return undefined;
}

/** Refuses an issuer's caller who could be taken for a ServiceAccount or another Kubernetes user. */
export function kubernetesNameRefusal({ id, groups }: Caller): Refused | undefined {
  if (![id, ...groups].some((name) => name.startsWith(KUBERNETES_PREFIX))) return undefined;
  return invalid(
    `names that begin with '${KUBERNETES_PREFIX}' belong to this cluster; an issuer that has such names needs a namePrefix`,
  );
}
