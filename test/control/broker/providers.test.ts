import assert from "node:assert/strict";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { type TestContext, test } from "node:test";
import { Providers } from "../../../control/broker/providers.ts";
import { listenOnLoopback } from "../../support/listen.ts";
import { sendJson } from "../../support/recording-server.ts";
import { LOOPBACK, newSigner } from "../../support/tokens.ts";

// Mocks in the shapes that the providers document, under the settings of docs/guides/sign-in.md and docs/authentication.md.

const CLIENT_ID = "client-1";
const OIDC_SCOPES = ["openid", "profile", "email", "offline_access"];
type Answer = [status: number, body: object];

interface Shape {
  spec: object;
  listedScopes?: string[];
  id: object;
  /** Claims, or an opaque token. */
  access: object | string;
  scope: string;
  userInfo?: Answer;
  /** Gives nothing to answer with new tokens. */
  onRefresh?(form: URLSearchParams): Answer | undefined;
}

async function signedIn(t: TestContext, shape: Shape) {
  const tokens = async (more: object) => ({
    access_token: typeof shape.access === "string" ? shape.access : await signer.sign(shape.access),
    id_token: await signer.sign({ aud: CLIENT_ID, ...shape.id, ...more }),
    scope: shape.scope,
    expires_in: 3599,
  });
  const answer = async (path: string, body: string): Promise<Answer> => {
    if (path === "/keys") return [200, { keys: [signer.jwk] }];
    if (path === "/userinfo") return shape.userInfo ?? [401, {}];
    if (path === "/token") return shape.onRefresh?.(new URLSearchParams(body)) ?? [200, await tokens({})];
    const endpoints = { token_endpoint: `${issuer}/token`, userinfo_endpoint: `${issuer}/userinfo` };
    const scopes = shape.listedScopes ?? OIDC_SCOPES;
    return [200, { issuer, jwks_uri: `${issuer}/keys`, ...endpoints, scopes_supported: scopes }];
  };
  const listening = await listenOnLoopback(
    createServer((request, response) => {
      void text(request)
        .then((form) => answer(request.url!, form))
        .then(([status, body]) => sendJson(response, body, status));
    }),
  );
  t.after(() => listening.close());
  const issuer = new URL(listening.url).origin;
  const signer = newSigner(issuer);
  const spec: any = { issuer, subjectClaim: "sub", groupsClaim: "groups", ...shape.spec };
  const provider = { id: "provider", spec, client: { id: CLIENT_ID, secret: "secret" } };
  const providers = new Providers({ trustedNetworks: LOOPBACK });
  const first = { ...(await tokens({ nonce: "n" })), refresh_token: "first" };
  const identity = await providers.identify(provider, first, { nonce: "n" });
  const refresh = async () => {
    const response = await providers.refresh(provider, "first");
    return response && providers.identify(provider, response, identity);
  };
  return { ...identity, refresh, scopes: await providers.scopesOf(provider) };
}

test("Entra ID: one application is client and API, so a refresh must name its scopes", async (t) => {
  const person = { sub: "pairwise", oid: "object-1", tid: "directory-1", preferred_username: "ann@corp.example" };
  const shape: Shape = {
    spec: { audiences: [CLIENT_ID], subjectClaim: "oid", scopes: ["tools"], requestScopes: ["api://gate/tools"] },
    id: person,
    access: { ...person, aud: CLIENT_ID, scp: "tools", groups: ["group-1"] },
    scope: "api://gate/tools",
    onRefresh: (form) =>
      form.get("scope")?.includes("api://gate/tools")
        ? undefined
        : [400, { error: "invalid_request", error_description: "AADSTS90009" }],
  };
  const { caller, scopes, shownName, refresh } = await signedIn(t, shape);
  assert.deepEqual(scopes, [...OIDC_SCOPES, "api://gate/tools"]);
  assert.deepEqual([caller.id, caller.groups, shownName], ["object-1", ["group-1"], "ann@corp.example"]);
  assert.deepEqual((await refresh())?.caller, caller);

  shape.onRefresh = () => [400, { error: "interaction_required", error_description: "AADSTS50076" }];
  assert.equal(await refresh(), undefined, "Conditional Access ends the grant, and so asks for a sign-in");
  shape.onRefresh = () => [503, { error: "temporarily_unavailable" }];
  await assert.rejects(refresh());
  const overage = { ...person, aud: CLIENT_ID, scp: "tools", _claim_names: { groups: "src1" } };
  await assert.rejects(signedIn(t, { ...shape, access: overage }), /leaves out its groups/);
});

test("Okta: the access token's sub names the caller, though the ID token has another", async (t) => {
  const { caller, refresh } = await signedIn(t, {
    spec: { audiences: ["api://default"] },
    id: { sub: "00u1" },
    access: { aud: "api://default", sub: "ann@corp.example", uid: "00u1", scp: OIDC_SCOPES, groups: ["Sales"] },
    scope: OIDC_SCOPES.join(" "),
  });
  assert.deepEqual([caller.id, caller.groups], ["ann@corp.example", ["Sales"]]);
  assert.deepEqual((await refresh())?.caller, caller);
});

for (const aud of [["gate", "account"], "account"]) {
  test(`Keycloak: roles that only the access token has are read, with the audience ${String(aud)}`, async (t) => {
    const access = { aud, sub: "uuid-1", azp: CLIENT_ID, realm_access: { roles: ["intern"] } };
    const { caller, refresh } = await signedIn(t, {
      spec: { audiences: ["gate"], groupsClaim: "realm_access.roles" },
      id: { sub: "uuid-1" },
      access,
      scope: OIDC_SCOPES.join(" "),
      userInfo: [200, { sub: "uuid-1" }],
    });
    assert.deepEqual([caller.id, caller.groups], ["uuid-1", ["intern"]]);
    access.realm_access.roles = ["staff"];
    assert.deepEqual((await refresh())?.caller.groups, ["staff"]);
  });
}

test("Google: it is not asked for offline_access, and its refresh token is kept", async (t) => {
  const person = { sub: "1089", email: "ann@corp.example", email_verified: true, hd: "corp.example" };
  const { caller, scopes, refresh } = await signedIn(t, {
    spec: { audiences: [CLIENT_ID], tenantClaim: "hd" },
    listedScopes: ["openid", "email", "profile"],
    id: person,
    access: "opaque.token",
    scope: "openid https://www.googleapis.com/auth/userinfo.email",
    userInfo: [200, person],
  });
  assert.deepEqual(scopes, ["openid", "profile", "email"]);
  assert.deepEqual([caller.id, caller.tenant, caller.groups], ["1089", "corp.example", []]);
  const renewed = await refresh();
  assert.deepEqual([renewed?.caller, renewed?.tokens.refreshToken], [caller, "first"]);
});
