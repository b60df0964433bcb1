import { contentId } from "../../../policy/hash.ts";
import type { SignInProvider, SignInResource } from "../entry.ts";
import type { Grant } from "../grant.ts";
import type { BrokerParts } from "../parts.ts";
import { type Identity, SignInRefused } from "../providers.ts";

/** @limit Sign-ins of one person. The one that was used longest ago ends. */
const MAX_GRANTS_OF_PERSON = 100;
const EXPIRY_MARGIN_MS = 60_000;

/** What a grant of kind `client` holds. */
export interface ClientIdentity extends Identity {
  /** The content id of the issuer's entry by which the caller was read. Empty if the last answer could not be read. */
  issuerEntry: string;
}

export type ClientGrant = Grant<ClientIdentity>;

/** Stores a person's sign-in with one client, and gives the grant's id. Their oldest ends if they have too many. */
export async function addClientGrant(
  { grants }: BrokerParts,
  resourceUid: string,
  provider: SignInProvider,
  client: { id: string; name: string },
  identity: Identity,
): Promise<string> {
  const [providerId, person] = [provider.id, identity.caller.id];
  const earlier = await grants.list({ kind: "client", resource_uid: resourceUid, provider_id: providerId, person });
  const lastUsedFirst = earlier.toSorted((a, b) => b.expiresAt - a.expiresAt);
  for (const { id } of lastUsedFirst.slice(MAX_GRANTS_OF_PERSON - 1)) await grants.remove(id);
  const data: ClientIdentity = { ...identity, issuerEntry: contentId(provider.spec) };
  return grants.add(
    { kind: "client", resourceUid, providerId, person, target: client.id, destination: "" },
    { label: client.name, data },
  );
}

/** Nothing if it has ended, or is another resource's. */
export async function findClientGrant(
  { grants }: BrokerParts,
  resourceUid: string,
  grantId: string,
): Promise<ClientGrant | undefined> {
  const grant = await grants.get<ClientIdentity>(grantId);
  return grant?.kind === "client" && grant.resourceUid === resourceUid ? grant : undefined;
}

function hasUsableAccessToken({
  tokens: { issuedAt, expiresAt = issuedAt + 5 * EXPIRY_MARGIN_MS },
}: Identity): boolean {
  return Date.now() < expiresAt - Math.min(EXPIRY_MARGIN_MS, (expiresAt - issuedAt) / 2);
}

async function askProvider(
  { providers }: BrokerParts,
  provider: SignInProvider,
  earlier: ClientIdentity,
): Promise<ClientIdentity | undefined> {
  const { refreshToken } = earlier.tokens;
  if (!refreshToken) return undefined;
  const response = await providers.refresh(provider, refreshToken);
  if (!response) return undefined;
  try {
    return { ...(await providers.identify(provider, response, earlier)), issuerEntry: contentId(provider.spec) };
  } catch (error) {
    if (error instanceof SignInRefused) return undefined;
    const { refresh_token: rotated } = response;
    if (typeof rotated !== "string" || !rotated) throw error;
    // The provider's keys or UserInfo could not be read, but the old refresh token is spent.
    return { ...earlier, tokens: { ...earlier.tokens, refreshToken: rotated }, issuerEntry: "" };
  }
}

/**
 * Gives the person of a client's grant, and asks their provider again unless what is stored `isFresh`: by default, while
 * the provider's access token has time left. Gives nothing if the grant has ended, and throws if the provider is down.
 */
export async function freshIdentityOf(
  parts: BrokerParts,
  resource: SignInResource,
  grantId: string,
  isFresh: (identity: Identity) => boolean = hasUsableAccessToken,
): Promise<{ identity: ClientIdentity; provider: SignInProvider } | undefined> {
  const askedAt = Date.now();
  const grant = await findClientGrant(parts, resource.uid, grantId);
  if (grant && resource.providers.length === 0) throw new Error("the Secret of signIn cannot be read");
  const provider = resource.providers.find(({ id }) => id === grant?.providerId);
  if (!provider) return undefined;
  const refresh = {
    isFresh: (data: ClientIdentity): boolean =>
      data.issuerEntry === contentId(provider.spec) && (data.tokens.issuedAt >= askedAt || isFresh(data)),
    renew: (data: ClientIdentity) => askProvider(parts, provider, data),
  };
  // The first attempt may join a refresh that was content with less.
  for (let attempt = 0; attempt < 2; attempt++) {
    const identity = (await parts.grants.refreshed(grantId, refresh))?.data;
    if (!identity) return undefined;
    if (refresh.isFresh(identity)) return { identity, provider };
  }
  throw new Error("the provider's answer could not be checked against its keys and UserInfo");
}
