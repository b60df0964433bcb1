import { hash } from "node:crypto";
import type { Refused } from "./result.ts";

export type Credential = ({ token: string } | { apiKey: string }) & {
  /** Of the token or key, once it has been verified: a request is authenticated before its body, and again after. */
  sha256?: string;
};

export type Bearer = Extract<Credential, { token: string }>;

/** Hashed once, however many ask. */
export function digestOf(credential: Credential): string {
  return (credential.sha256 ??= hash("sha256", "apiKey" in credential ? credential.apiKey : credential.token));
}

function malformed(reason: string): Refused {
  return { rule: "malformed-credential", reason };
}

/** The one credential of a request, if it has one. No other header has a say in who the caller is. */
export function credentialOf(
  authorization: string | undefined,
  apiKeys: readonly string[],
): Credential | Refused | undefined {
  const [apiKey] = apiKeys;
  if (apiKeys.length > 1 || (apiKey !== undefined && authorization !== undefined))
    return malformed("send one credential: one Authorization header or one X-API-Key");
  if (apiKey !== undefined) return { apiKey };
  if (authorization === undefined) return undefined;
  if (!/^Bearer( |$)/i.test(authorization))
    return { rule: "no-credential", reason: "the Authorization header must use the Bearer scheme" };
  const token = /^Bearer +([!-~]+)$/i.exec(authorization)?.[1];
  return token ? { token } : malformed("the Authorization header must be 'Bearer TOKEN'");
}
