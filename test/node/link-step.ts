// The link from an MCPGateway to a sidecar, on the real node.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { GATEWAY_PORTS } from "../../crds/transport.ts";
import { PeerIdentity } from "../../lib/auth/peer-identity.ts";
import { callerHeader } from "../../lib/auth/forwarded-caller.ts";
import { TRUST_FILE } from "../../lib/channel/sidecar-config.ts";
import { PEER_CERTIFICATE_FILE } from "../../operator/manifests/sidecar-key.ts";
import { peerClient } from "../support/peers.ts";
import { INITIALIZE, RawClient } from "../support/raw-client.ts";
import { frontDoor, MCP_GATEWAY, NAMESPACE } from "./manifests.ts";
import { connect, kubectl, step } from "./steps.ts";
import { apply, eventually, kubectlIn, restrictedNamespace, testcluster, until } from "./tools.ts";

const [PLATFORM, TEAM_B] = [MCP_GATEWAY.platform, MCP_GATEWAY.teams[1]!];
const read = async (namespace: string, ...args: string[]) =>
  JSON.parse(await kubectlIn(namespace)("get", "-o", "json", ...args));
const addressOf = async (namespace: string, service: string) =>
  (await read(namespace, "service", service)).spec.clusterIP;
const onNode = (script: string) => testcluster(["node-sh", script]);

/** What the pods of a workload mount. */
export async function mountedCredentialsOf(namespace: string, workload: string) {
  const { metadata, data } = await read(namespace, "secret", `${workload}-gateway-key`);
  const [, trust] = (await read(namespace, "configmap", `${workload}-snapshot`)).data[TRUST_FILE].split(".");
  const credentials = {
    pem: atob(data[PEER_CERTIFICATE_FILE]),
    ...JSON.parse(Buffer.from(trust, "base64url").toString()),
  };
  return { uid: metadata.ownerReferences[0].uid, credentials };
}

async function identityOf(namespace: string, workload: string) {
  const { uid, credentials } = await mountedCredentialsOf(namespace, workload);
  const identity = new PeerIdentity(uid);
  identity.use(credentials);
  return identity;
}

/** Captures the node's packets on both of the sidecars' ports during `act`. Gives a reader of one port's, as text. */
async function capturing(act: () => Promise<unknown>) {
  const filter = `tcp port ${GATEWAY_PORTS.mcp} or tcp port ${GATEWAY_PORTS.peer}`;
  const pid = await onNode(
    `tcpdump -Z root -i any --immediate-mode -U -w /tmp/link.pcap ${filter} </dev/null >/tmp/link.log 2>&1 & echo $!`,
  );
  try {
    await eventually(async () => assert.match(await onNode("cat /tmp/link.log"), /listening on/));
    await act();
  } finally {
    await onNode(`kill ${pid.trim()}`);
  }
  return (port: number) => onNode(`tcpdump -Z root -nn -A -r /tmp/link.pcap tcp port ${port}`);
}

/** It uses the MCPGateway and the servers of the step before it, and removes them. */
export function linkStep() {
  step("the link of an MCPGateway shows no plain text, and refuses another server's certificate", {}, async (t) => {
    await apply(restrictedNamespace(PLATFORM), restrictedNamespace(TEAM_B), ...frontDoor());
    const front = await until(async () =>
      connect(new URL(`http://${await addressOf(PLATFORM, "mcpgw-main")}:${GATEWAY_PORTS.mcp}/mcp`), {
        requestInit: { headers: { "x-api-key": MCP_GATEWAY.apiKey } },
      }),
    );
    t.after(front.close);
    await until(() => front.text("b_count"));

    const note = randomUUID();
    const packetsOn = await capturing(() => front.text("b_count", { note }));
    const [plain, link] = [await packetsOn(GATEWAY_PORTS.mcp), await packetsOn(GATEWAY_PORTS.peer)];
    // The control: the same call is plain HTTP on its way to the MCPGateway.
    assert.ok(plain.includes(note) && plain.includes("jsonrpc"), plain);
    assert.match(link, /length [1-9]\d\d/);
    assert.doesNotMatch(link, new RegExp(`${note}|jsonrpc|hangar-caller|HTTP/1.1 200`, "i"));

    // The test node enforces no NetworkPolicy, so these refusals are the sidecar's own.
    const address = await addressOf(TEAM_B, "mcp-joined");
    const url = `https://${address}:${GATEWAY_PORTS.peer}/mcp`;
    const gateway = await identityOf(PLATFORM, "mcpgw-main");
    const [server, another] = [await identityOf(TEAM_B, "mcp-joined"), await identityOf(NAMESPACE, "mcp-joined")];
    const statusOf = async (client: RawClient) => (await client.send(INITIALIZE)).status;
    const direct = new RawClient(`http://${address}:${GATEWAY_PORTS.mcp}/mcp`, { authorization: callerHeader({}) });
    assert.equal(await statusOf(direct), 401);
    assert.equal(await statusOf(peerClient(url, another, server.uid)), 401);
    await assert.rejects(statusOf(peerClient(url, gateway, another.uid)), /another server's/);
    assert.equal(await statusOf(peerClient(url, gateway, server.uid)), 200);

    await front.close();
    await kubectl("delete", "mcpserver,mcpegresspolicy", "--all");
    await kubectl("delete", "namespace", PLATFORM, TEAM_B, "--wait=false");
  });
}
