import assert from "node:assert/strict";
import { text } from "node:stream/consumers";
import { type TestContext, test } from "node:test";
import { OwnToken } from "../../gateway/upstream/own-token.ts";
import { discover, redeemCode } from "../../lib/net/oauth.ts";
import { originOf } from "../support/api-scene.ts";

const LOOPBACK = { trustedNetworks: ["127.0.0.0/8"] };

/** A provider that gives every request `answer`, with no content type. */
async function providerOf(t: TestContext, answer: (origin: string) => object) {
  const seen: { url?: string; authorization?: string; form: object }[] = [];
  const origin: string = await originOf(t, async (request, response) => {
    const form = Object.fromEntries(new URLSearchParams(await text(request)));
    seen.push({ url: request.url, authorization: request.headers.authorization, form });
    response.end(JSON.stringify(answer(origin)));
  });
  return { origin, seen };
}

test("a client's id and secret keep the characters that need no escape", async (t) => {
  const { origin, seen } = await providerOf(t, () => ({ access_token: "t", token_type: "Bearer" }));
  const grant = { tokenURL: `${origin}/token?p=1`, clientId: "a-b.c", clientSecret: "d_e~f:g h", scopes: ["x", "y"] };
  await new OwnToken(grant, LOOPBACK).header();
  assert.deepEqual(seen, [
    {
      url: "/token?p=1",
      authorization: `Basic ${btoa("a-b.c:d_e~f%3Ag%20h")}`,
      form: { grant_type: "client_credentials", scope: "x y" },
    },
  ]);
});

test("a token is taken whatever the members beside it hold", async (t) => {
  const odd = { expires_in: null, refresh_token: "", scope: ["x"], id_token: "opaque" };
  const { origin } = await providerOf(t, () => ({ access_token: "t", token_type: "BEARER", ...odd }));
  const token = new OwnToken({ tokenURL: origin, clientId: "a", clientSecret: "" }, LOOPBACK);
  assert.equal(await token.header(), "Bearer t");
});

test("a code is redeemed as a public client, and only where the dialer allows", async (t) => {
  const { origin, seen } = await providerOf(t, () => ({ id_token: "t" }));
  const server = { issuer: origin, token_endpoint: origin };
  const fields = { code: "c", code_verifier: "v", redirect_uri: "https://console.example/", resource: "https://api" };
  const grant = { ...fields, clientId: "console" };
  await assert.rejects(redeemCode(server, grant, { trustedNetworks: [] }), /--trust-network/);
  assert.deepEqual(await redeemCode(server, grant, LOOPBACK), { id_token: "t" });
  const form = { ...fields, grant_type: "authorization_code", client_id: "console" };
  assert.deepEqual(seen, [{ url: "/", authorization: undefined, form }]);
});

test("discovery compares issuers as text, a final slash included", async (t) => {
  const { origin, seen } = await providerOf(t, (own) => ({ issuer: `${own}/` }));
  assert.equal((await discover(`${origin}/`, LOOPBACK)).issuer, `${origin}/`);
  await assert.rejects(discover(origin, LOOPBACK), /names another issuer/);
  assert.deepEqual(new Set(seen.map(({ url }) => url)), new Set(["/.well-known/openid-configuration"]));
});
