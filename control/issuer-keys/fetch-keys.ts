import { publicKeysOf } from "./public-keys.ts";
import type { DialerOptions } from "../../lib/net/checked-dialer.ts";
import { fetchJson } from "../../lib/net/fetch-json.ts";
import { discover } from "../../lib/net/oauth.ts";
import type { KeySet } from "../../policy/snapshot.ts";

export type KeyAddress = Pick<KeySet, "issuer" | "jwksUri">;

async function discoverJwksUri(issuer: string, dialer: DialerOptions): Promise<string> {
  const found = await discover(issuer, dialer);
  if (typeof found.jwks_uri !== "string") throw new Error("its discovery document has no jwks_uri");
  return found.jwks_uri;
}

export async function fetchKeys({ issuer, jwksUri }: KeyAddress, dialer: DialerOptions): Promise<KeySet> {
  const keys = publicKeysOf(await fetchJson(jwksUri ?? (await discoverJwksUri(issuer, dialer)), dialer));
  return { issuer, ...(jwksUri && { jwksUri }), keys };
}
