import { decodeJwt, decodeProtectedHeader } from "jose";
import type { AuthorizationServer } from "oauth4webapi";
import { claimedIssuer } from "../../../lib/auth/verifier.ts";
import type { DialerOptions } from "../../../lib/net/checked-dialer.ts";
import type { CredentialServer, OAuthClient } from "../entry.ts";
import type { Grant } from "../grant.ts";
import type { ObjectAddress } from "../object-store.ts";
import type { BrokerParts } from "../parts.ts";
import type { BrokerSettings } from "../settings.ts";
import type { Tokens } from "../tokens.ts";

/** @limit Scopes that a person is asked to grant to one server. */
const MAX_SCOPES = 64;

/** What a grant of the kind `oauth` holds. */
export interface Connection {
  /** As it was when the person connected, so that the refresh token goes nowhere else. */
  issuer: Pick<
    AuthorizationServer,
    "issuer" | "token_endpoint" | "revocation_endpoint" | "token_endpoint_auth_methods_supported"
  >;
  /** The secret of a `secretRef` is not kept here, since it may be rotated. */
  client: OAuthClient & { isFromSecret?: boolean };
  resource?: string;
  /** Those that were asked for. */
  scopes: string[];
  tokens: Tokens;
  /** These tokens replace one that the server refused. */
  isReplacement?: boolean;
}

/** Each once, and only those that RFC 6749, section 3.3, allows. */
export function scopeList(scopes: string[]): string[] {
  return [...new Set(scopes)].filter((scope) => /^[!#-[\]-~]{1,256}$/.test(scope)).slice(0, MAX_SCOPES);
}

/** Where the scopes are kept that a server has asked for since this grant was made. */
export function wantedScopesOf({ resourceUid, id }: Grant<unknown>): ObjectAddress {
  return { resourceUid, kind: "wanted-scopes", id };
}

/** Nothing if the Secret no longer holds the client that the grant was given to. */
export function clientOf({ client }: Connection, server: CredentialServer | undefined): OAuthClient | undefined {
  if (!client.isFromSecret) return client;
  return server?.client?.id === client.id ? server.client : undefined;
}

/** A server's own CA is trusted for its endpoint's origin alone. */
export function dialerFor({ dialer }: BrokerParts, server: CredentialServer | undefined, url = ""): DialerOptions {
  const isOwn = server?.ca && URL.parse(url)?.origin === URL.parse(server.endpoint ?? "")?.origin;
  return isOwn ? { ...dialer, ca: server.ca } : dialer;
}

/** Whether the server could call as the person with it. An issuer may ignore `resource`, so the token itself is read. */
export function isSignInToken(settings: BrokerSettings, { routes }: CredentialServer, token: string): boolean {
  const issuer = claimedIssuer(token);
  if (!issuer) return false;
  const { kid } = decodeProtectedHeader(token);
  if (kid && [settings.keys.currentId, ...settings.keys.olderIds].includes(kid)) return true;
  const audiences = [decodeJwt(token).aud].flat();
  return routes
    .flatMap((uid) => settings.resource(uid)?.providers ?? [])
    .some(({ spec }) => spec.issuer === issuer && spec.audiences.some((each) => audiences.includes(each)));
}
