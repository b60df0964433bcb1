// Sign-in and each person's own credentials, with the broker as the chart installs it.
import assert from "node:assert/strict";
import { once } from "node:events";
import { type AddressInfo, connect as dial, createServer } from "node:net";
import { pipeline } from "node:stream";
import type { TestContext } from "node:test";
import { API_VERSION } from "../../crds/common.ts";
import { GATEWAY_PORTS } from "../../crds/transport.ts";
import { BROKER_NAME } from "../../lib/broker/protocol.ts";
import { FormBrowser } from "../support/broker/form-browser.ts";
import { CLIENT, startProvider } from "../support/broker/provider.ts";
import { connectAccount, startSaas } from "../support/broker/saas.ts";
import { signIn } from "../support/broker/sign-in.ts";
import { HOST_IP } from "./enforcer.ts";
import { NAMESPACE, SERVERS } from "./manifests.ts";
import { connect, get, kubectl, LONG, ready, serverOutput, step, system } from "./steps.ts";
import { apply, eventually, testcluster, until } from "./tools.ts";

const AUDIENCE = "https://tools.corp.example";
const VOLUME_PATH = "/tmp/broker-volume";

const resource = (kind: string, name: string, spec: object) => ({
  apiVersion: API_VERSION,
  kind,
  metadata: { name, namespace: NAMESPACE },
  spec,
});

/** The node has no provisioner. Only root may write to this, as to a new disk. */
async function provideVolume() {
  await testcluster(["node-sh", `rm -rf ${VOLUME_PATH} && mkdir -m 755 ${VOLUME_PATH}`]);
  await kubectl("delete", "persistentvolume", "broker", "--ignore-not-found");
  const anyNode = { matchExpressions: [{ key: "kubernetes.io/hostname", operator: "Exists" }] };
  await apply({
    apiVersion: "v1",
    kind: "PersistentVolume",
    metadata: { name: "broker" },
    spec: {
      capacity: { storage: "1Gi" },
      accessModes: ["ReadWriteOnce"],
      local: { path: VOLUME_PATH },
      nodeAffinity: { required: { nodeSelectorTerms: [anyNode] } },
    },
  });
}

/** Stands in for an Ingress: a port on loopback that leads to the MCPGateway's Service. */
async function startIngress(t: TestContext) {
  const ingress = { url: "", target: "" };
  const server = createServer((socket) => pipeline(socket, dial(GATEWAY_PORTS.mcp, ingress.target), socket, () => {}));
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  t.after(() => server.close());
  return Object.assign(ingress, { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/mcp` });
}

const brokerPods = async () =>
  JSON.parse(await system("get", "pods", "-o", "json", "-l", `app.kubernetes.io/name=${BROKER_NAME}`)).items;
const hasReadyBroker = async () =>
  (await brokerPods()).some(({ status }) => status.containerStatuses?.[0].ready === true);

export function brokerStep() {
  step("the broker signs people in, and their connected accounts outlast its pod", LONG, async (t) => {
    assert.doesNotMatch(await system("get", "pods,persistentvolumeclaims"), /broker/);
    await provideVolume();
    FormBrowser.hosts.add(HOST_IP);
    const idp = await startProvider(t, { audience: AUDIENCE, host: HOST_IP });
    const [saas, ingress] = [await startSaas(t, { host: HOST_IP }), await startIngress(t)];
    const issuer = {
      issuer: idp.issuer,
      audiences: [AUDIENCE],
      tenant: "corp",
      signIn: { secretRef: { name: "idp" } },
    };
    const gatewayRefs = [{ name: "people" }];
    const { requiredPolicies: _, ...shell } = SERVERS.shell.spec as any;
    await apply(
      { apiVersion: "v1", kind: "Secret", metadata: { name: "idp", namespace: NAMESPACE }, stringData: CLIENT },
      resource("MCPGateway", "people", {
        listener: { publicURL: ingress.url },
        auth: { issuers: [issuer] },
        toolAccess: { mode: "front_door" },
        toolProjection: { flat: ["*"] },
      }),
      resource("MCPServer", "crm", { ...saas.spec, gatewayRefs }),
      resource("MCPServer", "own", {
        ...shell,
        shutdownGracePeriod: "5s",
        userSecrets: [{ env: "TOKEN" }],
        gatewayRefs,
      }),
    );
    await ready("crm");
    const [ownPod] = await ready("own");
    assert.match(await serverOutput(ownPod), /processes are kept apart/);
    ingress.target = (await get("service", "mcpgw-people")).spec.clusterIP;
    await until(async () => (await fetch(`${ingress.url}/oauth/none`)).status === 404);

    const clientWith = async (token: string) => {
      const requestInit = { headers: { authorization: `Bearer ${token}` } };
      const client = await until(() => connect(new URL(ingress.url), { requestInit }));
      t.after(client.close);
      const call = async (mcp_server: string, tool: string) => {
        const calls = [{ mcp_server: `${mcp_server}.${NAMESPACE}`, tool, arguments: {} }];
        return JSON.parse((await client.call("hangar_call", { calls, timeout: 300 })).content[0].text).results[0];
      };
      return {
        text: async (server: string, tool: string) => {
          const outcome = await call(server, tool);
          assert.ok(outcome.success, JSON.stringify(outcome));
          return outcome.result.content[0].text;
        },
        link: async (server: string, tool: string) => {
          const outcome = JSON.stringify(await call(server, tool));
          return /http:[^\s"\\]+\/oauth\/connect[^\s"\\]+/.exec(outcome)?.[0] ?? assert.fail(outcome);
        },
      };
    };
    const [ann, bob] = [await signIn(`${ingress.url}/oauth`, "ann"), await signIn(`${ingress.url}/oauth`, "bob")];
    for (const [name, { token, browser }] of Object.entries({ ann, bob })) {
      const client = await clientWith(token);
      await connectAccount(browser, await client.link("crm", "whoami"));
      assert.equal(await client.text("crm", "whoami"), name);
      const form = await browser.open(await client.link("own", "token"));
      await browser.press(form, /Save/, { "secret.TOKEN": `of-${name}` });
      assert.equal(await client.text("own", "token"), `of-${name}`);
      assert.equal(await client.text("own", "readable"), `TOKEN=of-${name}`);
    }

    // The server's pod goes too, since its sidecar has the tokens in its cache.
    await kubectl("delete", "pod", "-l", "mcp-hangar.io/provider=crm", "--wait=false");
    await system("delete", "pod", (await brokerPods())[0].metadata.name);
    await until(hasReadyBroker);
    await ready("crm");
    const refreshed = await until(async () => (await ann.refresh()).access_token);
    const later = await clientWith(refreshed);
    await eventually(async () => assert.equal(await later.text("crm", "whoami"), "ann"));

    await kubectl("delete", "mcpserver/crm", "mcpserver/own", "mcpgateway/people", "secret/idp");
  });
}
