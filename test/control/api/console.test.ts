import assert from "node:assert/strict";
import { hash } from "node:crypto";
import { test, type TestContext } from "node:test";
import { decodeJwt } from "jose";
import { authUsers } from "../../../control/api/auth-users.ts";
import { consoleApp } from "../../../control/console/console.ts";
import { LOOPBACK, logger } from "../../support/tokens.ts";
import { AUDIENCE, answerOf, authFor, CLIENT_ID, consoleProvider, mounted, originOf } from "../../support/api-scene.ts";

const VERIFIER = "v".repeat(43);
const dialer = { trustedNetworks: LOOPBACK, logger };

async function consoleFor(t: TestContext, auth: any, options: object = {}) {
  const origin = await mounted(t, "/", consoleApp({ auth, clientId: CLIENT_ID, ...dialer, ...options }));
  const config = async () => (await answerOf(`${origin}/console/config`)).body;
  const redeem = (fields: object, type = "application/json") =>
    answerOf(`${origin}/console/token`, {
      method: "POST",
      headers: { "content-type": type },
      body: JSON.stringify({ code: "unknown", code_verifier: VERIFIER, redirect_uri: `${origin}/`, ...fields }),
    });
  /** Follows the provider's redirects with cookies, as a browser does. */
  const newCode = async () => {
    const { issuer: _, authorization_endpoint: endpoint, ...asked } = (await config()).oidc;
    const pkce = { code_challenge: hash("sha256", VERIFIER, "base64url"), code_challenge_method: "S256" };
    const query = new URLSearchParams({ ...asked, ...pkce, response_type: "code", redirect_uri: `${origin}/` });
    const cookies = new Map<string, string>();
    let url = new URL(`${endpoint}?${query}`);
    while (url.origin !== origin) {
      const response = await fetch(url, { redirect: "manual", headers: { cookie: [...cookies.values()].join("; ") } });
      for (const cookie of response.headers.getSetCookie()) cookies.set(cookie.split("=")[0], cookie.split(";")[0]);
      url = new URL(response.headers.get("location") ?? assert.fail(await response.text()), url);
    }
    return url.searchParams.get("code") ?? assert.fail(url.search);
  };
  return { origin, config, redeem, newCode };
}

test("the page and its files come under a strict policy, and other paths are left alone", async (t) => {
  const { origin, config, redeem } = await consoleFor(t, undefined, { clientId: undefined });
  for (const [path, type] of [
    ["/?token=abc", "text/html"],
    ["/console/app.js", "text/javascript"],
    ["/console/app.css", "text/css"],
  ]) {
    const { status, headers } = await fetch(origin + path);
    assert.deepEqual([status, headers.get("content-type")!.split(";")[0]], [200, type]);
    const policy = headers.get("content-security-policy")!;
    assert.match(policy, /default-src 'none'.*frame-ancestors 'none'.*require-trusted-types-for 'script'/);
    assert.doesNotMatch(policy, /unsafe|\*|https?:/);
    assert.deepEqual([headers.get("referrer-policy"), headers.get("cache-control")], ["no-referrer", "no-store"]);
  }
  for (const path of ["/console/main.ts", "/metrics"]) assert.equal((await fetch(origin + path)).status, 404);
  assert.deepEqual(await config(), { oidc: null });
  assert.equal((await redeem({})).status, 404);
  assert.throws(() => consoleApp({ clientId: CLIENT_ID, ...dialer }), /auth\.issuers/);
});

for (const [kind, audience] of [
  ["an access token", AUDIENCE],
  ["an ID token", CLIENT_ID],
]) {
  test(`a real provider's code buys ${kind} that the API takes, once and only with its verifier`, async (t) => {
    const auth = authFor((await consoleProvider(t)).issuer, { audiences: [audience] });
    const { redeem, newCode } = await consoleFor(t, auth);
    assert.equal((await redeem({ code: await newCode(), code_verifier: "w".repeat(43) })).status, 502);
    const code = await newCode();
    const { body } = await redeem({ code });
    assert.deepEqual(Object.keys(body), ["access_token", "expires_in"]);
    assert.equal(decodeJwt(body.access_token).aud, audience);
    const users = authUsers(auth, dialer);
    t.after(() => users.stop());
    const user = await users.authenticate(body.access_token);
    assert.deepEqual([user?.id, user?.groups], ["user-1", ["managers"]]);
    assert.equal((await redeem({ code })).body.error.code, "SignInError");
  });
}

test("tokens that are not meant for the API never reach the page", async (t) => {
  const { redeem, newCode } = await consoleFor(t, authFor((await consoleProvider(t)).issuer, { audiences: ["api"] }));
  const { status, body } = await redeem({ code: await newCode() });
  assert.deepEqual([status, Object.keys(body)], [502, ["error"]]);
});

test("malformed and excess requests never reach the provider", async (t) => {
  const provider = await consoleProvider(t);
  const { redeem } = await consoleFor(t, authFor(provider.issuer));
  assert.equal((await redeem({}, "text/plain")).status, 415);
  for (const fields of [{ code: 1 }, { code_verifier: "short" }, { redirect_uri: "file:///" }, { client_id: "x" }]) {
    assert.equal((await redeem(fields)).status, 422);
  }
  await Promise.all(Array.from({ length: 56 }, () => redeem({ code: "" })));
  assert.equal((await redeem({})).status, 429);
  assert.equal(provider.tokenRequests, 0);
});

test("a provider that is untrusted or describes itself wrongly is not offered", async (t) => {
  let fault: object = {};
  let requests = 0;
  const issuer = await originOf(t, (_request, response) => {
    requests++;
    response.end(JSON.stringify({ issuer, authorization_endpoint: issuer, token_endpoint: issuer, ...fault }));
  });
  const offered = async (options = {}) => (await (await consoleFor(t, authFor(issuer), options)).config()).oidc;
  assert.deepEqual([await offered({ trustedNetworks: [] }), requests], [null, 0]);
  assert.equal((await offered()).resource, AUDIENCE);
  for (fault of [
    { authorization_endpoint: "javascript:void 0" },
    { issuer: `${issuer}/other` },
    { token_endpoint: 1 },
  ]) {
    assert.equal(await offered(), null);
  }
});
