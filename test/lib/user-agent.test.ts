import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { createServer } from "node:https";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { KubeConfig } from "@kubernetes/client-node";
import { dialOperator } from "../../lib/channel/dial.ts";
import { otlpSink } from "../../lib/export/otlp-sink.ts";
import { fetchJson } from "../../lib/net/fetch-json.ts";
import { requestClientToken } from "../../lib/net/oauth.ts";
import { clusterKeys } from "../../operator/identity/cluster-keys.ts";
import { KubeClient } from "../../operator/kube/client.ts";
import { TYPES } from "../../operator/kube/objects.ts";
import project from "../../package.json" with { type: "json" };
import { startAggregator } from "../support/aggregator.ts";
import { originOf } from "../support/api-scene.ts";
import { heldCall, startApprovalService } from "../support/approval-service.ts";
import { certificateFor } from "../support/certificate.ts";
import { hangarAsync } from "../support/cli/hangar.ts";
import { startGateway } from "../support/gateway.ts";
import { listenOnLoopback } from "../support/listen.ts";
import { policy } from "../support/manifests.ts";
import { credentialsOf } from "../support/peers.ts";
import { stateless, toolCall } from "../support/raw-client.ts";
import { startRecordingServer } from "../support/recording-server.ts";
import { scratchDirectory } from "../support/scratch.ts";
import { LOOPBACK, logger } from "../support/tokens.ts";
import { until } from "../support/wait.ts";

const OURS = `hangar-gate/${project.version}`;

/** Answers 403 to a request with no User-Agent. */
async function firewalled(t: TestContext) {
  const agents: string[] = [];
  const origin = await originOf(t, (request, response) => {
    const sent = request.headersDistinct["user-agent"];
    agents.push(...(sent ?? []));
    response.writeHead(sent ? 200 : 403).end("{}");
  });
  return { origin, agents };
}

test("requests to an issuer say who sends them", async (t) => {
  const { origin, agents } = await firewalled(t);
  const dialer = { trustedNetworks: LOOPBACK };
  await fetchJson(`${origin}/keys`, dialer);
  await requestClientToken({ tokenURL: origin, clientId: "a", clientSecret: "b" }, dialer);
  assert.deepEqual(agents, [OURS, OURS]);
});

test("a collector gets our User-Agent", async (t) => {
  const { origin, agents } = await firewalled(t);
  const sink = otlpSink({ url: `${origin}/v1/traces` }, "pod", logger);
  t.after(() => sink.close());
  assert.equal(await sink.send(["{}"]), 0);
  assert.deepEqual(agents, [OURS]);
});

test("a webhook gets our User-Agent", async (t) => {
  const { origin, agents } = await firewalled(t);
  const notify = [{ webhook: { secretRef: { name: "chat" }, format: "JSON" } }];
  const policies = [policy("chat", { approvals: { notify } })];
  const service = await startApprovalService(t, { resources: { policies }, trustedNetworks: LOOPBACK });
  service.webhookUrls.set("team-a/chat", origin);
  await service.open(heldCall("one", { sources: ["MCPEgressPolicy/team-a/chat"] }));
  await until(async () => (await service.count("deliveries")) === 1);
  assert.deepEqual(agents, [OURS]);
});

test("the CLI's requests to the API say who sends them", async (t) => {
  const { origin, agents } = await firewalled(t);
  await hangarAsync(["approvals", "list", "--api", origin, "--token", "t"]);
  assert.deepEqual(agents, [OURS]);
});

test("the channel's handshake says who sends it", async (t) => {
  const agents: unknown[] = [];
  const { cert, key } = certificateFor(t, "IP:127.0.0.1");
  const { port, close } = await listenOnLoopback(
    createServer({ cert, key }, (request, response) => {
      agents.push(request.headers["user-agent"]);
      response.writeHead(403).end();
    }),
  );
  t.after(close);
  const tokenFile = join(scratchDirectory(t), "token");
  writeFileSync(tokenFile, "t");
  await assert.rejects(dialOperator({ url: `https://127.0.0.1:${port}`, tokenFile }, [cert]), /HTTP 403/);
  assert.deepEqual(agents, [OURS]);
});

test("requests to the API server say who sends them", async (t) => {
  const agents: unknown[] = [];
  const { pem } = await credentialsOf("api");
  const listening = await listenOnLoopback(
    createServer({ cert: pem, key: pem }, (request, response) => {
      agents.push(request.headers["user-agent"]);
      response.writeHead(403).end();
    }),
  );
  t.after(() => listening.close());
  const config = new KubeConfig();
  const server = `https://${new URL(listening.url).host}`;
  config.loadFromClusterAndUser({ name: "mock", server, skipTLSVerify: true }, { name: "operator", token: "t" });
  const client = new KubeClient(config);
  await assert.rejects(client.review(TYPES.tokenReview, {}), /HTTP 403/);
  await assert.rejects(clusterKeys(client), /HTTP 403/);
  assert.deepEqual(new Set(agents), new Set([OURS]));
});

test("a server gets our User-Agent and never a caller's, unless upstream.headers sets one", async (t) => {
  for (const [headers, expected] of [
    [[], OURS],
    [[{ name: "User-Agent", value: "acme/1" }], "acme/1"],
  ] as const) {
    const server = await startRecordingServer();
    const { client } = await startGateway(t, {
      upstream: { type: "remote", url: server.url, trustedNetworks: LOOPBACK, headers: [...headers] },
    });
    t.after(() => server.close());
    for (const agent of ["editor/1", "browser/2"])
      assert.equal((await client.send(...stateless(toolCall("echo"), { "user-agent": agent }))).status, 200);
    assert.deepEqual(new Set(server.requests.map((request) => request.headers["user-agent"])), new Set([expected]));
  }
});

test("a call through an MCPGateway reaches the server with our User-Agent", async (t) => {
  const door = await startAggregator(t, { members: { files: {} } });
  const calls = [{ mcp_server: "files", tool: "echo", arguments: {} }];
  await door.client.send(...stateless(toolCall("hangar_call", { calls })));
  const { requests, toolCalls } = door.members.files.server;
  assert.equal(toolCalls.length, 1);
  assert.deepEqual(new Set(requests.map(({ headers }) => headers["user-agent"])), new Set([OURS]));
});
