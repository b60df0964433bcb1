import { createServer } from "node:http";
import type { TestContext } from "node:test";
import express, { type Router } from "express";
import Provider from "oidc-provider";
import { newSigner } from "./tokens.ts";
import { listenOnLoopback } from "./listen.ts";

export async function originOf(t: TestContext, handler: any) {
  const listening = await listenOnLoopback(createServer(handler));
  t.after(() => listening.close());
  return new URL(listening.url).origin;
}

export const mounted = (t: TestContext, path: string, router: Router) => originOf(t, express().use(path, router));

export async function answerOf(url: string, init: RequestInit = {}): Promise<{ status: number; body: any }> {
  const response = await fetch(url, init);
  return { status: response.status, body: await response.json() };
}

export const CLIENT_ID = "hangar-console";
export const AUDIENCE = "https://hangar.example/api";

/** A real provider with one public client, which must use PKCE. Its one user signs in and consents, or declines. */
export async function consoleProvider(t: TestContext) {
  const state = { isDeclining: false, tokenRequests: 0, asked: [] as any[] };
  const issuer = await originOf(t, (request, response) => void handle(request, response));
  const claims = { groups: ["managers"] };
  const provider = new Provider(issuer, {
    jwks: { keys: [newSigner().privateJwk] },
    scopes: ["openid", "console"],
    claims: { openid: ["sub"], groups: ["groups"] },
    conformIdTokenClaims: false,
    clientDefaults: { id_token_signed_response_alg: "ES256" },
    // A native client may redirect to any port of loopback, and the console's is not known yet.
    clients: [
      {
        client_id: CLIENT_ID,
        application_type: "native",
        token_endpoint_auth_method: "none",
        redirect_uris: ["http://127.0.0.1/"],
      },
    ],
    pkce: { required: () => true },
    extraTokenClaims: () => claims,
    findAccount: (_context, accountId) => ({ accountId, claims: () => ({ sub: accountId, ...claims }) }),
    ttl: { AccessToken: 600, IdToken: 600, Grant: 600, Interaction: 600, Session: 600 },
    features: {
      devInteractions: { enabled: false },
      resourceIndicators: {
        getResourceServerInfo: (_context, audience) => ({
          audience,
          scope: "console",
          accessTokenFormat: "jwt",
          jwt: { sign: { alg: "ES256" } },
        }),
      },
    },
  });
  const serve = provider.callback();
  async function handle(request: any, response: any) {
    if (request.url === "/token") state.tokenRequests++;
    if (!request.url.startsWith("/interaction/")) return serve(request, response);
    const { params } = (await provider.interactionDetails(request, response)) as any;
    state.asked.push(params);
    if (state.isDeclining) return provider.interactionFinished(request, response, { error: "access_denied" });
    const grant = new provider.Grant({ accountId: "user-1", clientId: CLIENT_ID });
    grant.addOIDCScope(params.scope);
    if (params.resource) grant.addResourceScope(params.resource, params.scope);
    const result = { login: { accountId: "user-1" }, consent: { grantId: await grant.save() } };
    await provider.interactionFinished(request, response, result);
  }
  return Object.assign(state, { issuer });
}

export const authFor = (issuer: string, entry: object = {}): any => ({
  issuers: [{ issuer, audiences: [AUDIENCE], subjectClaim: "sub", groupsClaim: "groups", ...entry }],
  roleAssignments: [{ principal: "group:managers", role: "provider-admin" }],
  allowAnonymous: false,
});
