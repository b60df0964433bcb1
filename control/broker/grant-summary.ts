import type { GrantSummary } from "./admin-query.ts";
import type { Grant } from "./grant.ts";
import type { BrokerSettings } from "./settings.ts";

const MAX_TEXT_LENGTH = 512;

function voidReasonOf(grant: Grant<unknown>, settings: BrokerSettings): string | undefined {
  const resource = settings.resource(grant.resourceUid);
  if (!resource) return "its MCPGateway or server no longer signs people in";
  if (!resource.providers.some(({ id }) => id === grant.providerId)) return "the sign-in provider has changed";
  if (grant.kind === "client") return undefined;
  const server = settings.server(grant.target);
  if (!server?.routes.includes(resource.uid)) return "the server is gone";
  return server.destination === grant.destination ? undefined : "the server's destination has changed";
}

/** All that a person or an administrator is shown of a grant. */
export function summaryOf(grant: Grant<unknown>, settings: BrokerSettings): GrantSummary {
  const { id, kind, resourceUid, person, createdAt, label, target } = grant;
  const server = settings.server(target);
  const isCurrent = server?.destination === grant.destination;
  const destination = kind === "client" ? target : isCurrent ? server.shownDestination : undefined;
  return {
    id,
    kind,
    resourceUid,
    person,
    name: label.slice(0, MAX_TEXT_LENGTH),
    destination: destination?.slice(0, MAX_TEXT_LENGTH),
    createdAt,
    voidReason: voidReasonOf(grant, settings),
  };
}
