import { createHmac } from "node:crypto";
import type { CredentialAnswer, CredentialQuery } from "../../lib/broker/protocol.ts";
import type { CredentialServer, SignInResource } from "./entry.ts";
import type { Grant, GrantKey, GrantOwner } from "./grant.ts";
import type { BrokerKeys } from "./keys.ts";
import { issuerOf } from "./pages/context.ts";
import type { BrokerParts } from "./parts.ts";
import { connectPathOf } from "./paths.ts";

/** Turns a stored grant of one kind into an answer. Gives nothing if the person must supply it again. */
export type CredentialSource = (
  grant: Grant<unknown>,
  server: CredentialServer,
  query: CredentialQuery,
) => Promise<CredentialAnswer | undefined>;

export function grantKeyOf(owner: GrantOwner, { uid, kind, destination }: CredentialServer): GrantKey {
  return { ...owner, kind, target: uid, destination };
}

/** One for each key. They say whom a link was made for, to someone who already knows that person's id. */
export function linkTagsOf(
  keys: BrokerKeys,
  { resourceUid, providerId, person }: GrantOwner,
  server: CredentialServer,
): string[] {
  const text = JSON.stringify([providerId, person, server.uid]);
  return keys
    .secretsFor("links", resourceUid)
    .map((key) => createHmac("sha256", key).update(text).digest("base64url").slice(0, 22));
}

/** It holds nothing personal and grants nothing: the grant goes to whoever signs in, and only if the link is theirs. */
function linkFor(keys: BrokerKeys, resource: SignInResource, owner: GrantOwner, server: CredentialServer): string {
  const query = new URLSearchParams({ for: linkTagsOf(keys, owner, server)[0] ?? "" });
  if (resource.providers.length > 1) query.set("provider", owner.providerId);
  return `${issuerOf(resource)}${connectPathOf(server)}?${query.toString()}`;
}

/** Answers a sidecar, which is known by the uid in its certificate and so gets only its own server's credentials. */
export async function answerCredentialQuery(
  { settings, grants }: BrokerParts,
  sources: Partial<Record<CredentialServer["kind"], CredentialSource>>,
  serverUid: string,
  query: CredentialQuery,
): Promise<CredentialAnswer> {
  const refused = (reason: string): CredentialAnswer => ({ state: "refused", reason });
  const server = settings.server(serverUid);
  if (!server) return refused("the broker has no settings for this server; its status may say why");
  if (server.destination !== query.destination) return refused("the server is being replaced; try again shortly");
  const resource = server.routes.includes(query.route) ? settings.resource(query.route) : undefined;
  const provider = resource?.providers.find(({ spec }) => spec.issuer === query.caller.issuer);
  if (!resource || !provider)
    return refused(
      "this server acts as each person, and the caller's credential is not from an issuer that has signIn",
    );
  const owner = { resourceUid: resource.uid, providerId: provider.id, person: query.caller.id };
  const grant = await grants.find(grantKeyOf(owner, server));
  const answer = grant && (await sources[server.kind]?.(grant, server, query));
  return answer ?? { state: "missing", url: linkFor(settings.keys, resource, owner, server) };
}
