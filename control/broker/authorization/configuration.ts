import Provider, { type Configuration, errors, type JWKS, type KoaContextWithOIDC } from "oidc-provider";
import type { SignInClaims } from "../../../lib/broker/access-token.ts";
import { messageOf } from "../../../lib/logger.ts";
import { stringOrEmpty } from "../../../lib/mcp/json.ts";
import type { SignInProvider, SignInResource } from "../entry.ts";
import type { BrokerParts } from "../parts.ts";
import type { Identity } from "../providers.ts";
import { accessTokenLifeMs } from "../token-life.ts";
import { adapterFor, ClientAdapter, GRACE_MS, SCOPE, unavailable } from "./adapter.ts";
import { type ClientIdentity, findClientGrant, freshIdentityOf } from "./client-grants.ts";
import { documentFetcher, EVERY_CLIENT } from "./clients.ts";
import { issuerOf, PageContext } from "../pages/context.ts";
import { RequestLimit } from "../pages/request-limit.ts";

export const ROUTES = {
  authorization: "/authorize",
  jwks: "/jwks",
  registration: "/register",
  revocation: "/revoke",
  token: "/token",
};
export const CONSENT_PATH = "/consent";
export const RESUME_COOKIE = "resume";

/** @limit An unused refresh token. The person then signs in again. */
const REFRESH_TOKEN_SECONDS = 30 * 86_400;
const CONSENT_SECONDS = 20 * 60;

type TokenSource = { kind: string; jti: string; grantId?: string; consumed?: unknown };
type Person = { identity: ClientIdentity; provider: SignInProvider };

function tokenLifeMsOf({ spec }: SignInProvider): number {
  return accessTokenLifeMs(spec);
}

/** Whom a code or a refresh token is for. Only the first use of a refresh token must ask the provider. */
async function personOf(
  parts: BrokerParts,
  resource: SignInResource,
  { kind, jti, grantId = "" }: TokenSource,
): Promise<Person | undefined> {
  const { providerId, data } = (await findClientGrant(parts, resource.uid, grantId)) ?? {};
  const provider = resource.providers.find(({ id }) => id === providerId);
  const isCode = kind === "AuthorizationCode";
  const mayReuse = isCode || (await parts.objects.get({ resourceUid: resource.uid, kind, id: jti }))?.usedAt;
  const lifeMs = provider ? tokenLifeMsOf(provider) : 0;
  const maxAgeMs = data?.tokens.refreshToken ? Math.min(GRACE_MS, lifeMs / 2) : lifeMs;
  const isFresh = ({ tokens }: Identity): boolean => Boolean(mayReuse) && Date.now() - tokens.issuedAt < maxAgeMs;
  return freshIdentityOf(parts, resource, grantId, isFresh).catch((error: unknown) => {
    parts.logger.warn({ resource: resource.id, error: messageOf(error) }, "a sign-in could not be refreshed");
    throw unavailable(503, "the identity provider did not answer; try again");
  });
}

/** An OAuth authorization server for one resource, with none of OpenID Connect. */
export function configurationOf(parts: BrokerParts, resource: SignInResource): Configuration {
  const clients = new ClientAdapter(parts, resource);
  const limit = new RequestLimit();
  const people = new WeakMap<object, Person>();
  const personIn = (context: KoaContextWithOIDC): Person => {
    const person = people.get(context);
    if (!person) throw new errors.InvalidGrant("the grant has ended");
    return person;
  };
  return {
    adapter: (model: string) => adapterFor(parts, resource, model),
    jwks: { keys: parts.settings.keys.privateKeysOf(resource.uid) } as JWKS,
    routes: ROUTES,
    scopes: [],
    responseTypes: ["code"],
    pkce: { required: () => true },
    clientDefaults: EVERY_CLIENT,
    clientAuthMethods: ["none", "client_secret_basic", "client_secret_post", "private_key_jwt"],
    cookies: { names: { resume: RESUME_COOKIE } },
    fetch: documentFetcher(parts.dialer, {
      isInUse: (url) => clients.isInUse(url),
      // Outside the library's own requests, it is for a consent page whose request has been counted.
      mayFetchNew: () =>
        !Provider.ctx || limit.allows(PageContext.of(Provider.ctx.res as PageContext["response"]), "newDocument"),
    }),
    interactions: { url: (_context, { uid }) => `${issuerOf(resource)}${CONSENT_PATH}/${uid}` },
    features: {
      devInteractions: { enabled: false },
      dPoP: { enabled: false },
      pushedAuthorizationRequests: { enabled: false },
      rpInitiatedLogout: { enabled: false },
      userinfo: { enabled: false },
      registration: { enabled: true, issueRegistrationAccessToken: false },
      revocation: { enabled: true, allowedPolicy: (_context, client, token) => token.clientId === client.clientId },
      clientIdMetadataDocument: {
        enabled: true,
        ack: "draft-03",
        // A document may offer both `none` and `private_key_jwt`. Each request gets a client of its own to change.
        allowClient: (context, client) => {
          if (context?.oidc.params?.client_assertion)
            Object.assign(client, { tokenEndpointAuthMethod: "private_key_jwt" });
          return true;
        },
      },
      resourceIndicators: {
        defaultResource: () => resource.url,
        useGrantedResource: () => true,
        getResourceServerInfo: (_context, indicator) => {
          if (indicator !== resource.url) throw new errors.InvalidTarget(`the only resource here is ${resource.url}`);
          return { scope: SCOPE, audience: resource.url, accessTokenFormat: "jwt" };
        },
      },
    },
    findAccount: async (context, accountId, token) => {
      const source = token as TokenSource | undefined;
      // A replay goes on to end the grant, whether or not the provider is up.
      if (source && !source.consumed) {
        const person = await personOf(parts, resource, source);
        if (!person) return undefined;
        people.set(context, person);
        if (context.oidc.client) await clients.keep(context.oidc.client);
      }
      return { accountId, claims: () => ({ sub: accountId }) };
    },
    extraTokenClaims: (context): SignInClaims => {
      const { caller, idClaims, issuerEntry } = personIn(context).identity;
      const email = stringOrEmpty(idClaims.email).slice(0, 256) || undefined;
      return { caller, email, grant_id: context.oidc.entities.Grant?.jti ?? "", issuer_entry: issuerEntry };
    },
    expiresWithSession: () => false,
    issueRefreshToken: (context) => Boolean(personIn(context).identity.tokens.refreshToken),
    rotateRefreshToken: true,
    ttl: {
      // It runs from the provider's last answer.
      AccessToken: (context) => {
        const { identity, provider } = personIn(context);
        const expiresAt = identity.tokens.issuedAt + tokenLifeMsOf(provider);
        return Math.max(1, Math.floor(expiresAt / 1000) - Math.floor(Date.now() / 1000));
      },
      AuthorizationCode: 120,
      Interaction: CONSENT_SECONDS,
      RefreshToken: REFRESH_TOKEN_SECONDS,
      Session: CONSENT_SECONDS,
    },
    renderError: (context, { error, error_description: description }) => {
      context.state.refusal = description ?? error;
    },
  };
}
