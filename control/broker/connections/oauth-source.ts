import type { CredentialAnswer } from "../../../lib/broker/protocol.ts";
import { messageOf } from "../../../lib/logger.ts";
import { redeemRefreshToken } from "../../../lib/net/oauth.ts";
import { bearerChallengeIn } from "../../../lib/net/oauth-discovery.ts";
import { TokenEndpointError } from "../../../lib/net/token-response.ts";
import { sha256 } from "../../../policy/hash.ts";
import type { CredentialSource } from "../credentials.ts";
import type { CredentialServer } from "../entry.ts";
import type { Grant } from "../grant.ts";
import type { BrokerParts } from "../parts.ts";
import { type Tokens, tokensIn } from "../tokens.ts";
import { registrationOf } from "./clients.ts";
import { clientOf, type Connection, dialerFor, isSignInToken, scopeList, wantedScopesOf } from "./connection.ts";

const MARGIN_MS = 60_000;
/** If a replacement is refused this soon, another would be too. */
const REPLACEMENT_MS = 60_000;
/** A token that cannot be replaced is held back this long. The server may only have had a fault, so it is tried again. */
const REFUSED_MS = 60_000;
const WANTED_SCOPES_MS = 86_400_000;

function isDue({ issuedAt, expiresAt }: Tokens): boolean {
  return expiresAt !== undefined && Date.now() >= expiresAt - Math.min(MARGIN_MS, (expiresAt - issuedAt) / 2);
}

function ready({ id, data: { tokens } }: Grant<Connection>): CredentialAnswer | undefined {
  const { accessToken: token, expiresAt } = tokens;
  return Date.now() < (expiresAt ?? Infinity) ? { state: "ready", id, token, expiresAt } : undefined;
}

/** Gives nothing if the grant has ended. */
async function renew(
  parts: BrokerParts,
  server: CredentialServer,
  { resourceUid }: Grant<Connection>,
  connection: Connection,
): Promise<Tokens | undefined> {
  const { issuer, resource, tokens: earlier } = connection;
  const client = clientOf(connection, server);
  if (!client || !earlier.refreshToken) return undefined;
  const request = { clientId: client.id, clientSecret: client.secret, refreshToken: earlier.refreshToken, resource };
  try {
    const response = await redeemRefreshToken(issuer, request, dialerFor(parts, server, issuer.token_endpoint));
    const tokens = response && tokensIn(response, earlier);
    return tokens && !isSignInToken(parts.settings, server, tokens.accessToken) ? tokens : undefined;
  } catch (error) {
    // A wrong Secret can be mended, but a registration that the issuer has dropped cannot.
    const isDropped = error instanceof TokenEndpointError && error.code === "invalid_client";
    const route = parts.settings.resource(resourceUid);
    if (!isDropped || connection.client.isFromSecret || !route) throw error;
    await parts.objects.remove(registrationOf(route, server, issuer.issuer));
    return undefined;
  }
}

/** Notes the scopes for the person's next visit. False if they have been asked for all of them before. */
async function wantScopes({ objects }: BrokerParts, grant: Grant<Connection>, challenge: string): Promise<boolean> {
  const { scope = "" } = await bearerChallengeIn(challenge);
  const more = scopeList(scope.split(" ")).filter((each) => !grant.data.scopes.includes(each));
  if (more.length === 0) return false;
  const address = wantedScopesOf(grant);
  const known = (await objects.get<string[]>(address))?.value ?? [];
  await objects.put(address, scopeList([...known, ...more]), WANTED_SCOPES_MS, grant.id);
  return true;
}

/** Gives a connected account's access token. A server's refusal never deletes a grant: only its issuer's word does. */
export function oauthSource(parts: BrokerParts): CredentialSource {
  return async (found, server, { rejected }) => {
    const grant = found as Grant<Connection>;
    const { tokens, isReplacement } = grant.data;
    const isRejected = ({ accessToken }: Tokens): boolean => sha256(accessToken) === rejected?.tokenHash;
    const refusal = { resourceUid: grant.resourceUid, kind: "refused-token", id: grant.id + tokens.accessToken };
    const isLast = !tokens.refreshToken || (isReplacement && Date.now() < tokens.issuedAt + REPLACEMENT_MS);
    if (isLast && (await parts.objects.get(refusal))) return undefined;
    if (rejected && isRejected(tokens)) {
      const wantsMore = await wantScopes(parts, grant, rejected.challenge);
      if (rejected.status === 403)
        return wantsMore ? undefined : { state: "refused", reason: "the connected account may not do this" };
      if (isLast) {
        await parts.objects.put(refusal, true, REFUSED_MS, grant.id);
        return undefined;
      }
    } else if (!tokens.refreshToken || !isDue(tokens)) return ready(grant);

    try {
      const fresh = await parts.grants.refreshed<Connection>(grant.id, {
        isFresh: (data) => !isDue(data.tokens) && !isRejected(data.tokens),
        async renew(data) {
          const renewed = await renew(parts, server, grant, data);
          return renewed && { ...data, tokens: renewed, isReplacement: isRejected(data.tokens) };
        },
      });
      return fresh && !isRejected(fresh.data.tokens) ? ready(fresh) : undefined;
    } catch (error) {
      parts.logger.warn({ server: server.id, error: messageOf(error) }, "a connected account could not be refreshed");
      const said = error instanceof TokenEndpointError ? `answered ${error.code}` : "did not answer";
      const reason = `the issuer of the connected account ${said} when asked for a new token; try again shortly`;
      return (isRejected(tokens) ? undefined : ready(grant)) ?? { state: "refused", reason };
    }
  };
}
