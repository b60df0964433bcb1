import { randomUUID } from "node:crypto";
import type { Revocation } from "../../lib/channel/broker.ts";
import { revokeAtIssuer } from "./connections/revoke.ts";
import type { Grant } from "./grant.ts";
import type { BrokerParts } from "./parts.ts";

/** Ends a grant at someone's request, and has the control plane record who that was. */
export async function revokeGrant(
  parts: BrokerParts,
  grant: Grant<unknown>,
  by: string,
  via: Revocation["via"],
): Promise<void> {
  const { id, kind, person, resourceUid, label } = grant;
  if (!(await parts.grants.remove(id))) return;
  const resource = parts.settings.resource(resourceUid)?.id ?? resourceUid;
  parts.logger.info({ grant: id, kind, person, resource, target: label, by }, "a grant was revoked");
  parts.reportRevocation?.({ reportId: randomUUID(), grant: id, kind, person, resource, name: label, by, via });
  void revokeAtIssuer(parts, grant);
}
