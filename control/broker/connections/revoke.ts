import { messageOf } from "../../../lib/logger.ts";
import { revokeToken } from "../../../lib/net/oauth.ts";
import type { Grant } from "../grant.ts";
import type { BrokerParts } from "../parts.ts";
import { clientOf, type Connection, dialerFor } from "./connection.ts";

/** Asks a connected account's issuer to end its tokens (RFC 7009). It never rejects, and ignores other kinds of grant. */
export async function revokeAtIssuer(parts: BrokerParts, grant: Grant<unknown>): Promise<void> {
  if (grant.kind !== "oauth") return;
  try {
    const connection = grant.data as Connection;
    const { issuer, tokens } = connection;
    const server = parts.settings.server(grant.target);
    const client = clientOf(connection, server);
    if (!client || !issuer.revocation_endpoint) return;
    // Ending a refresh token ends the access tokens of its grant.
    const token = tokens.refreshToken ?? tokens.accessToken;
    await revokeToken(issuer, client, token, dialerFor(parts, server, issuer.revocation_endpoint));
  } catch (error) {
    parts.logger.warn({ server: grant.label, error: messageOf(error) }, "an issuer did not revoke a token");
  }
}
