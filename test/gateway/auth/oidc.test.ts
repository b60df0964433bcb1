import assert from "node:assert/strict";
import { createServer } from "node:http";
import { test, type TestContext } from "node:test";
import { UnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { decodeJwt } from "jose";
import Provider from "oidc-provider";
import { OwnToken } from "../../../gateway/upstream/own-token.ts";
import { editorAuth } from "../../support/broker/editor-auth.ts";
import { folderOf, serverYaml, startRun } from "../../support/cli/hangar.ts";
import { guardedMock, SERVER, startGateway } from "../../support/gateway.ts";
import { listenOnLoopback } from "../../support/listen.ts";
import { server as serverOf } from "../../support/manifests.ts";
import { RawClient, toolCall } from "../../support/raw-client.ts";
import { startRecordingServer } from "../../support/recording-server.ts";
import { until } from "../../support/wait.ts";
import { bearer, controlOver, LOOPBACK, newSigner } from "../../support/tokens.ts";

const CLIENT = { clientId: "vendor:app", clientSecret: ["open", "sesame +/%"].join("-") };
/** Never dialled: the test reads the code from the redirect. */
const REDIRECT = "http://127.0.0.1/callback";
const ECHO = toolCall("echo");

/** A real provider whose one user signs in and consents to everything. */
async function startProvider(t: TestContext) {
  let handle: any;
  const listening = await listenOnLoopback(createServer((request, response) => void handle(request, response)));
  t.after(() => listening.close());
  const issuer = new URL(listening.url).origin;
  const rotate = () => {
    const provider = new Provider(issuer, {
      jwks: { keys: [newSigner().privateJwk] },
      scopes: ["openid", "tools"],
      clientDefaults: { id_token_signed_response_alg: "ES256" },
      clients: [
        {
          client_id: CLIENT.clientId,
          client_secret: CLIENT.clientSecret,
          grant_types: ["client_credentials"],
          response_types: [],
        },
      ],
      extraTokenClaims: () => ({ tenant_id: "acme" }),
      findAccount: (_context, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
      ttl: { AccessToken: 600, ClientCredentials: 600, Grant: 600, Interaction: 600, Session: 600 },
      features: {
        devInteractions: { enabled: false },
        registration: { enabled: true },
        clientCredentials: { enabled: true },
        resourceIndicators: {
          getResourceServerInfo: (_context, audience) => ({
            audience,
            scope: "tools",
            accessTokenFormat: "jwt",
            jwt: { sign: { alg: "ES256" } },
          }),
        },
      },
    });
    const serve = provider.callback();
    handle = async (request, response) => {
      if (!request.url.startsWith("/interaction/")) return serve(request, response);
      const { params } = await provider.interactionDetails(request, response);
      const grant = new provider.Grant({ accountId: "user-1", clientId: params.client_id });
      grant.addOIDCScope(params.scope);
      grant.addResourceScope(params.resource, params.scope);
      await provider.interactionFinished(request, response, {
        login: { accountId: "user-1" },
        consent: { grantId: await grant.save() },
      });
    };
  };
  rotate();
  const grant = { ...CLIENT, tokenURL: `${issuer}/token`, scopes: ["tools"] };
  const tokenFor = async (resource: string) =>
    (await new OwnToken({ ...grant, resource }, { trustedNetworks: LOOPBACK }).header()).slice("Bearer ".length);
  return { issuer, rotate, grant, tokenFor };
}

/** A sidecar whose keys come from a control plane that discovers them. */
async function behindProvider(t: TestContext) {
  const provider = await startProvider(t);
  const scene = await guardedMock(t, { bare: true });
  const auth = { issuers: [{ issuer: provider.issuer, audiences: [scene.sidecar.url], scopes: ["tools"] }] };
  const { control, published } = controlOver(t, { servers: [serverOf("files", { auth })] });
  await control.compiler.refresh();
  await until(() => published.at(-1).snapshot.tokenKeys.issuers.length === 1);
  const link = control.sidecars.attach({ serverUid: SERVER.uid, namespace: "team-a", replica: "pod" }, (push) =>
    scene.sidecar.inner.receive(push),
  );
  scene.sidecar.inner.connect((report) => queueMicrotask(() => link.receive(report)));
  await until(() => scene.sidecar.inner.unready() === undefined);
  return { ...scene, provider };
}

/** Follows redirects with cookies, as a browser does, up to the client's own address. */
async function codeFrom(start: URL): Promise<string> {
  const cookies = new Map<string, string>();
  let url = start;
  while (!url.href.startsWith(REDIRECT)) {
    const response = await fetch(url, { redirect: "manual", headers: { cookie: [...cookies.values()].join("; ") } });
    for (const cookie of response.headers.getSetCookie()) cookies.set(cookie.split("=")[0], cookie.split(";")[0]);
    url = new URL(response.headers.get("location") ?? assert.fail(await response.text()), url);
  }
  return url.searchParams.get("code") ?? assert.fail(url.search);
}

test("the official client goes from a 401 through a real provider's OAuth flow to a tool call", async (t) => {
  const { sidecar, server } = await behindProvider(t);
  const { saved, authProvider: editor } = editorAuth(REDIRECT, "test");
  const authProvider = { ...editor, clientMetadata: { redirect_uris: [REDIRECT], token_endpoint_auth_method: "none" } };
  const transport = () => new StreamableHTTPClientTransport(new URL(sidecar.url), { authProvider });
  const first = transport();
  await assert.rejects(new Client({ name: "test", version: "1" }).connect(first), UnauthorizedError);
  assert.deepEqual(server.relayed, []);
  await first.finishAuth(await codeFrom(saved.link));

  const client = new Client({ name: "test", version: "1" });
  t.after(() => client.close());
  await client.connect(transport());
  await client.callTool({ name: "echo", arguments: { n: 1 } });
  assert.deepEqual(server.toolCalls, [{ name: "echo", arguments: { n: 1 } }]);
  const { identity_context: who } = sidecar.verdicts().find(({ tool }) => tool === "echo");
  assert.deepEqual([who.user_id, who.tenant_id], ["user-1", "acme"]);
  assert.ok(!JSON.stringify(server.requests).includes(saved.tokens.access_token));
});

test("after a real provider rotates its key, new tokens are accepted and old ones are not", async (t) => {
  const { sidecar, client, provider } = await behindProvider(t);
  const statusOf = async (token: string) => (await client.send(ECHO, bearer(token))).status;
  const old = await provider.tokenFor(sidecar.url);
  assert.deepEqual([await statusOf(old), await statusOf(await provider.tokenFor("https://other.example"))], [200, 401]);
  provider.rotate();
  const fresh = await provider.tokenFor(sidecar.url);
  await until(async () => (await statusOf(fresh)) === 200, { intervalMs: 100 });
  assert.equal(await statusOf(old), 401);
});

function remoteWith(url: string, { clientId, clientSecret, ...grant }: any, trustedNetworks = LOOPBACK) {
  const clientCredentials = {
    ...grant,
    trustedNetworks,
    clientId: { value: clientId },
    clientSecret: { value: clientSecret },
  };
  return { upstream: { type: "remote", url, trustedNetworks: LOOPBACK, clientCredentials } as const };
}

test("the sidecar's own token is reused, and replaced after a 401 with no call repeated", async (t) => {
  const { grant } = await startProvider(t);
  let isRefusing = false;
  const server = await startRecordingServer({
    script: (_request, response) => isRefusing && !!response.writeHead(401).end(),
  });
  const { client } = await startGateway(t, remoteWith(server.url, grant));
  t.after(() => server.close());
  const statuses: number[] = [];
  for (isRefusing of [false, false, true, false])
    statuses.push((await client.send(ECHO, bearer("the-callers"))).status);
  assert.deepEqual(statuses, [200, 200, 502, 200]);
  const sent = server.relayed.map(({ headers }) => headers.authorization!.slice("Bearer ".length));
  assert.deepEqual(
    sent.map((token) => sent.indexOf(token)),
    [0, 0, 0, 3],
  );
  const { aud, scope, client_id } = decodeJwt(sent[0]);
  assert.deepEqual([aud, scope, client_id], [server.url, "tools", CLIENT.clientId]);
});

test("the sidecar's own token is renewed before it expires, and never used after", async (t) => {
  const { grant } = await startProvider(t);
  t.mock.timers.enable({ apis: ["Date"], now: Date.now() });
  const token = new OwnToken({ ...grant, resource: "https://mcp.example" }, { trustedNetworks: LOOPBACK });
  const first = await token.header();
  t.mock.timers.tick(500_000);
  assert.equal(token.header(), first);
  const second = await until(() => token.header() !== first && token.header());
  t.mock.timers.tick(600_000);
  assert.notEqual(await token.header(), second);
});

test("with a wrong secret or an untrusted token URL, no call goes out", async (t) => {
  const { grant } = await startProvider(t);
  const server = await startRecordingServer();
  t.after(() => server.close());
  for (const [options, why] of [
    [remoteWith(server.url, { ...grant, clientSecret: "mistyped" }), /HTTP 401/],
    [remoteWith(server.url, grant, []), /--trust-network/],
  ] as const) {
    const sidecar = await startGateway(t, options);
    assert.equal((await sidecar.client.send(ECHO)).status, 502);
    assert.match(JSON.stringify(sidecar.diagnostics), why);
    assert.doesNotMatch(JSON.stringify(sidecar.diagnostics), /sesame|mistyped/);
  }
  assert.deepEqual(server.requests, []);
});

test("hangar run checks callers against an issuer and calls the server with its own token", async (t) => {
  const { issuer, grant, tokenFor } = await startProvider(t);
  const server = await startRecordingServer();
  t.after(() => server.close());
  const stringData = { client_id: CLIENT.clientId, client_secret: `${CLIENT.clientSecret}\n` };
  const folder = folderOf({
    "server.yaml": serverYaml("files", {
      mode: "remote",
      endpoint: server.url,
      auth: { issuers: [{ issuer, audiences: ["https://mcp.example"] }] },
      upstream: { clientCredentials: { tokenURL: grant.tokenURL, secretRef: { name: "vendor" } } },
    }),
    "secret.yaml": JSON.stringify({ apiVersion: "v1", kind: "Secret", metadata: { name: "vendor" }, stringData }),
  });
  const url = `${(await startRun(t, ["-f", folder, "--trust-network", LOOPBACK[0]])).origin}/servers/files/mcp`;
  const client = new RawClient(url);
  const [, metadataUrl] = /resource_metadata="(.*?)"/.exec((await client.send(ECHO)).headers["www-authenticate"]!)!;
  assert.equal(((await (await fetch(metadataUrl)).json()) as any).resource, url);
  const sent = bearer(await tokenFor("https://mcp.example"));
  await until(async () => (await client.send(ECHO, sent)).status === 200);
  assert.deepEqual(
    server.relayed.map(({ headers }) => decodeJwt(headers.authorization!.slice("Bearer ".length)).aud),
    [server.url],
  );
});
