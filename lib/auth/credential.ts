import type { IncomingMessage } from "node:http";
import { isAssertion } from "./assertion.ts";
import type { Refused } from "./result.ts";

export type Credential = { token: string } | { apiKey: string };

function malformed(reason: string): Refused {
  return { rule: "malformed-credential", reason };
}

/** The `Authorization` header, if it holds an MCPGateway's assertion and the request has no other credential. */
export function assertionOf({ headers: { authorization, "x-api-key": apiKey } }: IncomingMessage): string | undefined {
  return authorization !== undefined && apiKey === undefined && isAssertion(authorization) ? authorization : undefined;
}

/** The one credential of a request, if it has one. No other header has a say in who the caller is. */
export function credentialOf({ headersDistinct }: IncomingMessage): Credential | Refused | undefined {
  const { authorization: authorizations = [], "x-api-key": apiKeys = [] } = headersDistinct;
  if (authorizations.length + apiKeys.length > 1)
    return malformed("send one credential: one Authorization header or one X-API-Key");
  const [apiKey] = apiKeys;
  if (apiKey !== undefined) return { apiKey };
  const [authorization] = authorizations;
  if (authorization === undefined) return undefined;
  if (!/^Bearer( |$)/i.test(authorization))
    return { rule: "no-credential", reason: "the Authorization header must use the Bearer scheme" };
  const token = /^Bearer +([!-~]+)$/i.exec(authorization)?.[1];
  return token ? { token } : malformed("the Authorization header must be 'Bearer TOKEN'");
}
