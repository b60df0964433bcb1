import { LRUCache } from "lru-cache";
import type { ClientMetadata } from "oidc-provider";
import type { JsonObject } from "../../../lib/mcp/json.ts";
import type { DialerOptions } from "../../../lib/net/checked-dialer.ts";
import { fetchJsonReply, StatusError } from "../../../lib/net/fetch-json.ts";
import type { SignInProvider, SignInResource } from "../entry.ts";

const MAX_NAME_LENGTH = 200;
/** @limit How long the last copy of a client's metadata document serves while its site is down. */
const STALE_DOCUMENT_MS = 86_400_000;

/** Whatever a client says of these. As a native application it may use any loopback port, or a scheme of its own. */
export const EVERY_CLIENT = {
  application_type: "native",
  grant_types: ["authorization_code", "refresh_token"],
  response_types: ["code"],
  id_token_signed_response_alg: "EdDSA",
} satisfies Partial<ClientMetadata>;

/** The library refuses a client for a scope or a grant that it does not know, and would fetch some other URLs. */
export function usedMetadataOf(metadata: JsonObject): JsonObject {
  const { client_name: name, redirect_uris, token_endpoint_auth_method, jwks, jwks_uri } = metadata;
  return {
    client_name: typeof name === "string" && name ? name.slice(0, MAX_NAME_LENGTH).toWellFormed() : undefined,
    redirect_uris,
    token_endpoint_auth_method: token_endpoint_auth_method ?? undefined,
    jwks: jwks ?? undefined,
    jwks_uri: jwks_uri ?? undefined,
  };
}

export function listedClientsOf({ providers }: SignInResource): ClientMetadata[] {
  const listed = providers.flatMap(({ spec }) => spec.signIn?.clients ?? []);
  return listed.map(({ id, name, redirectURIs }) => ({
    client_id: id,
    client_name: name,
    redirect_uris: redirectURIs,
    token_endpoint_auth_method: "none",
  }));
}

export function providersListing({ providers }: SignInResource, clientId: string): SignInProvider[] {
  return providers.filter(({ spec }) => spec.signIn?.clients?.some(({ id }) => id === clientId));
}

function usedDocumentOf(document: JsonObject): JsonObject {
  const { client_id, client_secret, token_endpoint_auth_methods_supported: methods } = document;
  const used = { ...usedMetadataOf(document), client_id, client_secret };
  if (!Array.isArray(methods)) return used;
  return { ...used, token_endpoint_auth_method: methods.includes("none") ? "none" : "private_key_jwt" };
}

function documentCache(): LRUCache<string, string> {
  return new LRUCache<string, string>({
    maxSize: 1024 * 1024,
    sizeCalculation: (text, url) => text.length + url.length,
    ttl: STALE_DOCUMENT_MS,
  });
}

/**
 * Fetches clients' metadata documents and keys for the library, which follows their cache headers.
 * Anyone can name a URL, so those that are in use are kept apart, and count towards no limit.
 */
export function documentFetcher(
  dialer: DialerOptions,
  { isInUse, mayFetchNew }: { isInUse: (url: string) => Promise<boolean>; mayFetchNew: () => boolean },
): (url: string | URL | Request) => Promise<Response> {
  const [inUse, others] = [documentCache(), documentCache()];
  return async (target) => {
    const url = target instanceof Request ? target.url : target.toString();
    const lastRead = (await isInUse(url)) ? inUse : others;
    try {
      if (!url.startsWith("https:")) throw new Error("a client's keys must be at an https URL");
      if (lastRead === others && !others.has(url) && !mayFetchNew()) throw new Error("too many new clients");
      const { json, headers } = await fetchJsonReply(url, dialer);
      const text = JSON.stringify("client_id" in json ? usedDocumentOf(json) : json);
      lastRead.set(url, text);
      const caching = ["cache-control", "expires"].flatMap((name): [string, string][] =>
        headers[name] ? [[name, String(headers[name])]] : [],
      );
      return new Response(text, { headers: caching });
    } catch (error) {
      // A client takes invalid_client for a sign-out, which an outage of its maker's site must not cause.
      if (error instanceof StatusError && [404, 410].includes(error.status))
        for (const cache of [inUse, others]) cache.delete(url);
      const stale = inUse.get(url) ?? others.get(url);
      if (stale === undefined) throw error;
      return new Response(stale);
    }
  };
}
