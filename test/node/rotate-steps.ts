// Keys are rotated on the real node, under traffic.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { join } from "node:path";
import type { TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { createLocalJWKSet, jwtVerify } from "jose";
import { API_VERSION } from "../../crds/common.ts";
import { GATEWAY_PORTS } from "../../crds/transport.ts";
import { CallerTokens } from "../../gateway/upstream/caller-tokens.ts";
import { type PeerCredentials, PeerIdentity } from "../../lib/auth/peer-identity.ts";
import { SIDECAR_KEY_FILE } from "../../operator/manifests/sidecar-key.ts";
import { ROOT } from "../../scripts/bundle.ts";
import { peerClient } from "../support/peers.ts";
import { INITIALIZE, RawClient, type Reply, stateless, toolCall } from "../support/raw-client.ts";
import { mountedCredentialsOf } from "./link-step.ts";
import { CONTAINED, containedServer, NAMESPACE } from "./manifests.ts";
import { addAdministrator, containerRuns, get, kubectl, LONG, ready, step, system } from "./steps.ts";
import { apply, eventually, until } from "./tools.ts";

const [SERVER, GATEWAY] = ["keyed", "keys"];
const [OF_SERVER, OF_GATEWAY] = [`mcp-${SERVER}`, `mcpgw-${GATEWAY}`];
const WORKLOAD_KEYS = [`servers/${SERVER}.${NAMESPACE}`, `gateways/${GATEWAY}.${NAMESPACE}`];

function manifests() {
  const { spec }: any = containedServer();
  const joined = { gatewayRefs: [{ name: GATEWAY, prefix: "a_" }], upstream: { forwardIdentity: true } };
  const auth = { apiKeys: [{ ...spec.auth.apiKeys[0], tenant: "acme" }] };
  const front = { toolAccess: { mode: "front_door" }, toolProjection: { flat: ["*"] }, auth };
  return [
    ["MCPServer", SERVER, { ...spec, ...joined, requiredPolicies: undefined, shutdownGracePeriod: "30s" }],
    ["MCPGateway", GATEWAY, front],
  ].map(([kind, name, spec]) => ({ apiVersion: API_VERSION, kind, metadata: { name, namespace: NAMESPACE }, spec }));
}

const addressOf = async (service: string) => (await get("service", service)).spec.clusterIP;
const urlOf = async (service: string) => `http://${await addressOf(service)}:${GATEWAY_PORTS.mcp}/mcp`;
const clientOf = async (service: string) => new RawClient(await urlOf(service), { "x-api-key": CONTAINED.apiKey });
const secretOf = (workload: string) => get("secret", `${workload}-gateway-key`);

async function rotate(...args: string[]) {
  const { spec } = JSON.parse(await system("get", "service", "hangar-gate", "-o", "json"));
  const env = { HANGAR_API: `http://${spec.clusterIP}:8080`, HANGAR_TOKEN: await system("create", "token", "admin") };
  const command = [join(ROOT, "cli/hangar.ts"), "rotate", "--output=json", "--timeout=900", ...args];
  const { stdout } = await promisify(execFile)(process.execPath, command, { env });
  const keys: any[] = JSON.parse(stdout);
  assert.ok(keys.length > 0 && keys.every(({ phase, generation }) => phase === "Complete" && generation > 0), stdout);
}

type Calls = Record<string, () => Promise<Reply>>;

/** These need no session, and so do not end with a pod. */
async function sessionlessCalls(): Promise<Calls> {
  const [direct, front] = [await clientOf(OF_SERVER), await clientOf(OF_GATEWAY)];
  return {
    direct: () => direct.send(toolCall("count")),
    "through the MCPGateway": () => front.send(...stateless(toolCall("a_count"))),
  };
}

const assertServed = ({ message, text }: Reply) => assert.equal(message?.result?.content?.[0].text, "1", text);

/** Repeats each call from before `act` until after it, and retries none. */
async function underTraffic(t: TestContext, calls: Calls, act: () => Promise<unknown>) {
  for (const call of Object.values(calls)) await eventually(() => call().then(assertServed));
  const failures: string[] = [];
  let isOver = false;
  const callers = Object.entries(calls).map(async ([name, call]) => {
    let count = 0;
    for (let isLast = false; !isLast; count++) {
      isLast = isOver;
      await call()
        .then(assertServed)
        .catch((error) => failures.push(`${new Date().toISOString()} ${name}: ${error.message}`));
      await sleep(500);
    }
    t.diagnostic(`${count} calls ${name}`);
  });
  await act().finally(() => ((isOver = true), Promise.all(callers)));
  assert.deepEqual(failures, []);
}

export function rotateSteps() {
  step("rotate: a server's keys, an MCPGateway's and the CA, with no failed call and no restart", LONG, async (t) => {
    await apply(...manifests());
    await addAdministrator();
    await ready(SERVER);
    const session = await until(async () => (await clientOf(OF_GATEWAY)).session());
    const runs = await containerRuns(SERVER);
    const calls = { ...(await sessionlessCalls()), "in a session": () => session.send(toolCall("a_count")) };
    await underTraffic(t, calls, async () => {
      await Promise.all(WORKLOAD_KEYS.map((key) => rotate(key)));
      await rotate("ca");
    });
    assert.deepEqual(await containerRuns(SERVER), runs);
  });

  step("rotate: after --now, the old certificate, key and CA are refused", LONG, async () => {
    const [server, gateway] = [await secretOf(OF_SERVER), await secretOf(OF_GATEWAY)];
    const [serverUid, gatewayUid] = [server, gateway].map(({ metadata }) => metadata.ownerReferences[0].uid);
    const url = `https://${await addressOf(OF_SERVER)}:${GATEWAY_PORTS.peer}/mcp`;
    const present = async () => (await mountedCredentialsOf(NAMESPACE, OF_GATEWAY)).credentials;
    /** It trusts the present CA too, so that a refusal is the sidecar's. */
    const statusWith = async ({ pem, authorities }: PeerCredentials) => {
      const identity = new PeerIdentity(gatewayUid);
      identity.use({ pem, authorities: [...authorities, ...(await present()).authorities] });
      return (await peerClient(url, identity, serverUid).send(INITIALIZE)).status;
    };
    const admitted = () =>
      until(async () => {
        const credentials = await present();
        return (await statusWith(credentials)) === 200 && credentials;
      });
    const tokens = new CallerTokens(
      { id: SERVER, uid: serverUid },
      Buffer.from(server.data[SIDECAR_KEY_FILE], "base64"),
    );
    const [[, forged]] = tokens.addTo(undefined, { id: "anyone", type: "user", groups: [] } as any).headers!;
    const verified = async () =>
      jwtVerify(forged, createLocalJWKSet((await (await fetch(`${await urlOf(OF_SERVER)}/jwks.json`)).json()) as any));

    await verified();
    let leaked = await admitted();
    await Promise.all(WORKLOAD_KEYS.map((key) => rotate("--now", key)));
    await assert.rejects(verified(), { code: "ERR_JWKS_NO_MATCHING_KEY" });
    await assert.rejects(statusWith(leaked), { code: /ECONNRESET|EPIPE/ });

    leaked = await admitted();
    await rotate("--now", "ca");
    await admitted();
    await assert.rejects(statusWith(leaked), { code: /ECONNRESET|EPIPE|ERR_SSL/ });
    for (const call of Object.values(await sessionlessCalls())) await eventually(() => call().then(assertServed));
  });

  step("rotate: all keys of the fleet, whose pods are replaced, with no failed call", LONG, async (t) => {
    const runs = await containerRuns(SERVER);
    await underTraffic(t, await sessionlessCalls(), () => rotate("all"));
    assert.notDeepEqual(await containerRuns(SERVER), runs);
    await kubectl("delete", `mcpserver/${SERVER}`, `mcpgateway/${GATEWAY}`);
  });
}
