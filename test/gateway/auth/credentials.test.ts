import assert from "node:assert/strict";
import { once } from "node:events";
import { request } from "node:http";
import { test } from "node:test";
import { SignJWT, UnsecuredJWT } from "jose";
import { GATEWAY_PORTS } from "../../../crds/transport.ts";
import { sha256 } from "../../../policy/hash.ts";
import { Verifier } from "../../../lib/auth/verifier.ts";
import { server as serverOf, snapshotOf } from "../../support/manifests.ts";
import { stateless, rpc, toolCall } from "../../support/raw-client.ts";
import { eventually } from "../../support/wait.ts";
import { bearer, inSeconds, ISSUER, newApiKey, newSigner, withAuth } from "../../support/tokens.ts";

const signer = newSigner();
const KEYS = { issuers: [signer.keySet] };
const issuer = { issuer: ISSUER, audiences: ["mcp"] };
const OIDC = { auth: { issuers: [issuer] } };
const ECHO = toolCall("echo");

function verifierOf(spec: object, tokenKeys: any, hostNames: string[] = []) {
  const verifier = Verifier.of(snapshotOf({ servers: [serverOf("files", spec)], tokenKeys }), hostNames)!;
  return async (token: string | Promise<string>): Promise<any> => verifier.verify({ token: await token });
}

test("a forged, foreign or expired token is refused with 401, recorded without its text, and never reaches the server", async (t) => {
  const other = newSigner("https://other.example");
  const issuers = [
    { ...issuer, namePrefix: "" },
    { issuer: other.keySet.issuer, audiences: ["mcp"], namePrefix: "other:" },
  ];
  const auth = { issuers, allowAnonymous: true };
  const { client, server, sidecar } = await withAuth(t, { auth }, { issuers: [signer.keySet, other.keySet] });
  const claims = { iss: ISSUER, aud: "mcp", sub: "user-1", exp: inSeconds(3600) };
  const publicPem = Buffer.from(signer.publicKey.export({ type: "spki", format: "pem" }));
  const cases: [string | Promise<string>, RegExp][] = [
    [new UnsecuredJWT(claims).encode(), /asymmetric/],
    [new SignJWT(claims).setProtectedHeader({ alg: "HS256", kid: signer.jwk.kid }).sign(publicPem), /asymmetric/],
    [signer.sign({ aud: "another" }), /another audience/],
    [signer.sign({ aud: undefined }), /another audience/],
    [signer.sign({ iss: "https://stranger.example" }), /issuer that this server trusts/],
    [other.sign({ iss: ISSUER }), /known key/],
    [other.sign({ iss: ISSUER }, { kid: signer.jwk.kid, jwk: other.jwk }), /known key/],
    [signer.sign({ exp: inSeconds(-1) }), /expired/],
    [signer.sign({ exp: undefined }), /exp claim/],
    [signer.sign({ nbf: inSeconds(3000) }), /nbf claim/],
    [signer.sign({ sub: undefined }), /sub claim/],
    [signer.sign({ tenant_id: ["acme"] }), /tenant_id claim/],
    [signer.sign({ groups: [{}] }), /groups claim/],
    ["not-a-jwt", /not a JWT/],
  ];
  for (const [pending, why] of cases) {
    const token = await pending;
    const { status, headers, message } = await client.send(ECHO, bearer(token));
    assert.deepEqual([status, message.error], [401, "authentication_failed"], String(why));
    assert.match(message.message, why);
    assert.match(headers["www-authenticate"]!, /^Bearer error="invalid_token", resource_metadata="http/);
    assert.ok(!sidecar.logText().includes(token));
  }
  assert.deepEqual(
    sidecar.verdicts().map(({ outcome, gate }) => `${outcome} ${gate}`),
    cases.map(() => "deny auth"),
  );
  assert.deepEqual(server.relayed, []);
  for (const options of [bearer(await signer.sign()), bearer(await other.sign()), {}]) {
    assert.equal((await client.send(ECHO, options)).status, 200);
  }
});

test("the caller's credential never goes upstream, and no header supplies a tenant", async (t) => {
  const { key, entry } = newApiKey({ tenant: "acme" });
  const { client, server, sidecar } = await withAuth(t, { auth: { issuers: [issuer], apiKeys: [entry] } }, KEYS);
  const token = await signer.sign();
  const claimed = { "x-tenant-id": "other", "x-forwarded-user": "root", tenant_id: "other" };
  await client.send(ECHO, { headers: { ...claimed, authorization: `Bearer ${token}` } });
  await client.send(ECHO, { headers: { ...claimed, "x-api-key": key } });
  assert.deepEqual(
    sidecar.verdicts().map(({ identity_context: who }) => [who.user_id, who.tenant_id ?? null]),
    [
      ["user-1", null],
      ["ci", "acme"],
    ],
  );
  assert.equal(server.toolCalls.length, 2);
  for (const secret of [token, key]) assert.ok(!(JSON.stringify(server.requests) + sidecar.logText()).includes(secret));
});

test("a missing, unknown, expired or doubled credential is refused, and a missing scope is 403", async (t) => {
  const [good, old] = [newApiKey(), newApiKey({ expiresAt: "2020-01-01T00:00:00Z" })];
  const auth = { issuers: [{ ...issuer, scopes: ["read", "call"] }], apiKeys: [good.entry, old.entry] };
  const { client, server, sidecar } = await withAuth(t, { auth }, KEYS);
  const token = await signer.sign({ scope: "call read more" });
  const cases: [object, number][] = [
    [{}, 401],
    [newApiKey().sent.headers, 401],
    [old.sent.headers, 401],
    [{ "x-api-key": good.entry.sha256 }, 401],
    [{ authorization: "Basic e30=" }, 401],
    [{ authorization: "Bearer a b" }, 400],
    [{ "x-api-key": [good.key, good.key] }, 400],
    [{ "x-api-key": good.key, ...bearer(token).headers }, 400],
  ];
  for (const [headers, status] of cases)
    assert.equal((await client.send(ECHO, { headers } as any)).status, status, JSON.stringify(headers));
  const narrow = await client.send(ECHO, bearer(await signer.sign({ scope: "read" })));
  const metadata = sidecar.url.replace("/mcp", "/.well-known/oauth-protected-resource/mcp");
  assert.deepEqual(
    [narrow.status, narrow.message.error.code, narrow.headers["www-authenticate"]],
    [
      403,
      "AccessDeniedError",
      `Bearer error="insufficient_scope", resource_metadata="${metadata}", scope="read call", ApiKey`,
    ],
  );
  assert.deepEqual(server.relayed, []);
  for (const options of [good.sent, bearer(token), bearer(await signer.sign({ scp: ["read", "call"] }))]) {
    assert.equal((await client.send(ECHO, options)).status, 200);
  }
});

test("claims are mapped as the issuer's entry says, and a constant tenant outranks any claim", async () => {
  const claims = { email: "a@corp.example", roles: "sre", org: "acme", tenant_id: "other" };
  const mapped = { ...issuer, subjectClaim: "email", groupsClaim: "roles" };
  const callerWith = async (more: object) =>
    (await verifierOf({ auth: { issuers: [{ ...mapped, ...more }] } }, KEYS)(signer.sign(claims))).caller;
  const { credential, ...caller } = await callerWith({ tenantClaim: "org" });
  assert.match(credential, /^[0-9a-f]{12}$/);
  assert.deepEqual(caller, {
    email: "a@corp.example",
    id: "a@corp.example",
    issuer: ISSUER,
    type: "user",
    groups: ["sre"],
    tenant: "acme",
    aliases: [`${ISSUER}#a@corp.example`, `${ISSUER}#user-1`],
  });
  assert.equal((await callerWith({ tenant: "fixed" })).tenant, "fixed");
});

test("a token that names no key is tried against each of its issuer's", async () => {
  const verify = verifierOf(OIDC, { issuers: [{ issuer: ISSUER, keys: [newSigner().jwk, signer.jwk] }] });
  assert.equal((await verify(signer.sign({}, { kid: undefined }))).caller.id, "user-1");
  assert.equal((await verify(newSigner().sign({}, { kid: undefined }))).isKeyUnknown, true);
});

test("a ServiceAccount token must be for this server and from a listed namespace", async () => {
  const cluster = newSigner("https://kubernetes.default.svc");
  const host = "mcp-files.team-a.svc.cluster.local";
  const publicURL = "https://mcp.example/files";
  const auth = { issuers: [issuer], serviceAccounts: { namespaces: ["agents"] } };
  const keys = { ...KEYS, cluster: cluster.keySet };
  const verify = verifierOf({ auth, listener: { publicURL } }, keys, [host]);
  const sub = "system:serviceaccount:agents:bot";
  for (const aud of ["files.team-a", publicURL, `http://${host}:${GATEWAY_PORTS.mcp}/mcp`]) {
    const token = await cluster.sign({ sub, aud, tenant_id: "other" });
    assert.deepEqual((await verify(token)).caller, {
      credential: sha256(token).slice(0, 12),
      id: sub,
      issuer: cluster.keySet.issuer,
      type: "service",
      tenant: "agents",
      groups: ["system:serviceaccounts", "system:serviceaccounts:agents", "system:authenticated"],
    });
  }
  for (const aud of [cluster.keySet.issuer, "files.team-b", "files"]) {
    assert.match((await verify(cluster.sign({ sub, aud }))).reason, /another audience/);
  }
  assert.equal(
    (await verify(cluster.sign({ sub: "system:serviceaccount:other:bot", aud: "files.team-a" }))).rule,
    "namespace-not-listed",
  );
  assert.match((await verify(signer.sign({ sub }))).reason, /belong to this cluster/);
});

test("a verified token is forgotten when its key or its audience is withdrawn", async (t) => {
  const { client, server, apply } = await withAuth(t, OIDC, KEYS);
  const sent = bearer(await signer.sign());
  for (const withdraw of [
    () => apply(OIDC, { issuers: [newSigner().keySet] }),
    () => apply({ auth: { issuers: [{ ...issuer, audiences: ["new"] }] } }),
  ]) {
    apply(OIDC);
    assert.equal((await client.send(ECHO, sent)).status, 200);
    withdraw();
    assert.equal((await client.send(ECHO, sent)).status, 401);
  }
  assert.equal(server.toolCalls.length, 2);
});

test("a caller is refused before its body is read, and judged by the auth in force when the body ends", async (t) => {
  const { sidecar, server, apply } = await withAuth(t, OIDC, KEYS);
  const begin = () => {
    const headers = { "content-type": "application/json", expect: "100-continue" };
    const sending = request(sidecar.url, { method: "POST", headers, agent: false }).on("error", () => {});
    t.after(() => sending.destroy());
    return sending;
  };
  assert.equal((await once(begin(), "response"))[0].statusCode, 401);

  apply({});
  const straddling = begin();
  await once(straddling, "continue");
  apply(OIDC);
  assert.equal((await once(straddling.end(JSON.stringify(ECHO)), "response"))[0].statusCode, 401);
  assert.deepEqual(server.relayed, []);
});

test("a long stream ends when its token expires or its credential is withdrawn, and not before", async (t) => {
  const script = (_request, response) => {
    response.writeHead(200, { "content-type": "text/event-stream" }).write(": open\n\n");
    return true;
  };
  const [kept, withdrawn] = [newApiKey(), newApiKey()];
  const specWith = (...apiKeys: object[]) => ({ auth: { issuers: [issuer], apiKeys } });
  const { client, server, sidecar, apply } = await withAuth(t, {}, KEYS, { mock: { script } });
  const listen = async ({ headers }: any) => {
    const reply = await client.open(...stateless(rpc("subscriptions/listen", { notifications: {} }), headers));
    assert.equal(reply.status, 200);
    return reply;
  };

  const anonymous = await client.open("", { verb: "GET" });
  assert.equal(anonymous.status, 200);
  apply(specWith(kept.entry, withdrawn.entry));
  await anonymous.ended;
  await listen(kept.sent);
  const revoked = await listen(withdrawn.sent);
  apply(specWith(kept.entry));
  await revoked.ended;
  await (await listen(bearer(await signer.sign({ exp: inSeconds(5) })))).ended;

  await eventually(() =>
    assert.deepEqual(
      server.relayed.map(({ abandoned }) => abandoned),
      [true, false, true, true],
    ),
  );
  await eventually(() => assert.match(sidecar.verdicts().at(-1).reasons[0], /expired/));
});

test("resource metadata is served at both well-known paths, under a checked name", async (t) => {
  const { client, sidecar, apply } = await withAuth(t, OIDC, KEYS);
  const base = "/.well-known/oauth-protected-resource";
  const get = (path: string, headers = {}) => client.send("", { verb: "GET", path, headers });
  for (const path of [base, `${base}/mcp`]) {
    assert.deepEqual((await get(path)).message, {
      resource: sidecar.url,
      authorization_servers: [ISSUER],
      bearer_methods_supported: ["header"],
    });
  }
  assert.equal((await get(base, { host: "other.example" })).status, 403);

  apply({ ...OIDC, listener: { publicURL: "https://mcp.example/files/mcp" } });
  assert.equal(
    (await client.send(ECHO)).headers["www-authenticate"],
    `Bearer resource_metadata="https://mcp.example${base}/files/mcp"`,
  );
  assert.equal((await get(`${base}/files/mcp`)).message.resource, "https://mcp.example/files/mcp");
  apply({});
  assert.equal((await get(base)).status, 404);
});
