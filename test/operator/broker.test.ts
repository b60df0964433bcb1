import assert from "node:assert/strict";
import { test } from "node:test";
import { decodeProtectedHeader } from "jose";
import { BrokerKeys } from "../../control/broker/keys.ts";
import { BROKER_NAME } from "../../lib/broker/protocol.ts";
import { TYPES } from "../../operator/kube/objects.ts";
import { CLIENT, startProvider } from "../support/broker/provider.ts";
import { FormBrowser } from "../support/broker/form-browser.ts";
import { signIn } from "../support/broker/sign-in.ts";
import { startService, startGateway, untilOk } from "../support/cluster/programs.ts";
import { chartObjects } from "../support/operator/approval-scene.ts";
import { installBroker } from "../support/operator/broker-install.ts";
import { rotateAt, rotatorIn } from "../support/operator/rotation.ts";
import { call, eventually, scene, startStage, until } from "../support/operator/scene.ts";
import { RawClient, stateless, toolCall } from "../support/raw-client.ts";
import { freePort } from "../support/wait.ts";

const SYSTEM = "hangar-system";
const stage = (await startStage({ "trust-network": "127.0.0.0/8" }))!;
const secret = (namespace: string, name: string, stringData: object) => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { namespace, name },
  stringData,
});

test("the broker is made for the first signIn, and status follows it", { skip: !stage }, async (t) => {
  const { cluster, channelPort } = stage;
  const s = await scene(t, cluster);
  const idp = await startProvider(t, { audience: "https://tools.corp.example" });
  const [port, mcpPort] = [await freePort(), await freePort()];
  const url = `http://127.0.0.1:${mcpPort}/mcp`;
  const own = (type: keyof typeof TYPES, name = BROKER_NAME) =>
    cluster.admin.get<any>(TYPES[type], { namespace: SYSTEM, name });
  const says = (message: RegExp, status = "False") =>
    eventually(async () => {
      const found = (await s.get("server")).status.conditions.find(({ type }) => type === "SignInReady");
      assert.match(found.message, message);
      assert.equal(found.status, status);
    });
  const issuer = { issuer: idp.issuer, audiences: ["https://tools.corp.example"] };
  const server = (more: object) =>
    s.server({ listener: { publicURL: url }, auth: { issuers: [{ ...issuer, ...more }] } });
  const withSignIn = server({ signIn: { secretRef: { name: "idp" } } });

  await cluster.apply(withSignIn, s.policy());
  await says(/not installed; set the chart's broker.enabled/);
  await cluster.apply(server({}));

  const flags = await installBroker(cluster, SYSTEM, port);
  await stage.operator.stop("SIGTERM");
  stage.operator = await stage.launch(flags);
  await s.reaches("server", "Ready=False/Unschedulable");
  const made = [own("deployment"), own("volumeClaim"), own("secret", `${BROKER_NAME}-keys`)];
  assert.deepEqual(await Promise.all(made), [undefined, undefined, undefined]);

  await cluster.apply(withSignIn);
  await says(/there is no Secret 'idp'/);
  await cluster.apply(secret(s.namespace, "idp", CLIENT));
  await says(new RegExp(`no replica of the broker has its settings yet; .* ${url}/oauth/callback$`));
  const pod = await until(async () => (await cluster.admin.list<any>(TYPES.pod, { namespace: SYSTEM })).items[0]);
  assert.equal((await own("volumeClaim")).metadata.ownerReferences, undefined);
  assert.equal((await own("deployment")).metadata.ownerReferences[0].uid, (await own("service")).metadata.uid);

  let broker = await startService(cluster, pod, channelPort, port);
  await says(/^the broker has its settings/, "True");
  await startGateway(cluster, await s.nextPod(), s.mock.port, mcpPort);
  const [ann, bob] = [await signIn(`${url}/oauth`, "ann"), await signIn(`${url}/oauth`, "bob")];
  const statusWith = async (token: string) =>
    (await call(url, "read_file", { authorization: `Bearer ${token}` })).status;
  assert.equal(await statusWith(ann.token), 200);

  await t.test("an administrator's query crosses the channel", async () => {
    await cluster.apply(...(await chartObjects("hangar-gate-edit", "hangar-gate-grants")));
    const bind = (role: string) =>
      s.kubectl("create", "rolebinding", role, `--clusterrole=${role}`, `--serviceaccount=${s.namespace}:default`);
    const headers = { authorization: `Bearer ${(await s.kubectl("create", "token", "default")).trim()}` };
    const ask = (path: string) => fetch(`${stage.operator.adminUrl}/api/${path}`, { headers });
    await bind("hangar-gate-edit");
    await until(async () => (await ask("mcp_servers")).ok);
    assert.equal((await ask("grants")).status, 403);
    await bind("hangar-gate-grants");
    await until(async () => (await ask("grants")).ok);
    assert.equal((await ask("grants/keys")).status, 403);
    const text = await (await ask("grants?user=bob")).text();
    assert.ok(text.includes(bob.clientId) && !text.includes(ann.clientId), text);
  });

  await t.test("a person's confirmation of their own call crosses the channel", async () => {
    const upstreams = [{ name: "main", tools: { allow: ["*"], requireApproval: ["write_file"] } }];
    await cluster.apply(s.policy(undefined, { upstreams, approvals: { allowSelf: true, hold: "1s" } }));
    await s.reaches("policy", "Ready=True/Enforcing");
    const sent = () => stateless(toolCall("write_file", {}), { authorization: `Bearer ${ann.token}` });
    const write = async () => (await new RawClient(url).send(...sent())).message.result;
    const written = () => s.mock.toolCalls.filter(({ name }) => name === "write_file").length;
    const { approval_id: id, confirm_url: link } = (await write())._meta["mcp-hangar.io/verdict"];
    assert.equal((await new FormBrowser("bob").open(link)).status, 404);
    assert.equal(written(), 0);
    const browser = new FormBrowser("ann");
    assert.match((await browser.press(await browser.open(link), /Approve/)).text, /This call was approved/);
    assert.ok(!(await write()).isError);
    assert.equal(written(), 1);
    await eventually(async () => assert.deepEqual((await s.get("approval", id)).status.used.ending, {}));
  });

  await t.test("a new key reaches the broker and the sidecar, and a damaged one is left as it is", async () => {
    const name = `${BROKER_NAME}-keys`;
    const keys = BrokerKeys.newKey() + atob((await own("secret", name)).data.keys);
    await cluster.apply(secret(SYSTEM, name, { keys: "damaged" }));
    await says(/hangar-gate-broker-keys is damaged/);
    assert.equal(atob((await own("secret", name)).data.keys), "damaged");
    assert.equal(await statusWith(ann.token), 200);
    await cluster.apply(secret(SYSTEM, name, { keys }));
    await eventually(async () => {
      const { token } = await signIn(`${url}/oauth`, "ann");
      assert.equal(decodeProtectedHeader(token).kid, new BrokerKeys(keys).currentId);
      assert.equal(await statusWith(token), 200);
    });
    assert.equal(await statusWith(bob.token), 200);
  });

  await t.test("it serves while the operator is down, and a new process waits for its settings", async () => {
    await says(/^the broker has its settings/, "True");
    const { snapshotId } = (await s.get("server")).status;
    await stage.operator.stop("SIGTERM");
    await untilOk(broker, `${broker.adminUrl}/metrics`, "mcp_hangar_broker_stale 1");
    assert.equal((await ann.refresh()).status, 200);
    const metrics = await (await fetch(`${broker.adminUrl}/metrics`)).text();
    assert.match(metrics, /^mcp_hangar_broker_grants_total\{kind="client"\} [3-9]/m);
    assert.match(metrics, /^mcp_hangar_broker_refreshes_total\{kind="client",outcome="renewed"\} 1$/m);
    await broker.stop("SIGTERM");
    assert.equal(broker.child.exitCode, 0, broker.stderr);
    const { stderr } = broker;
    for (const text of [CLIENT.client_secret, ann.refreshToken, "PRIVATE KEY"]) assert.ok(!stderr.includes(text));

    broker = await startService(cluster, pod, channelPort, port);
    assert.equal((await fetch(`${broker.adminUrl}/health/ready`)).status, 503);
    stage.operator = await stage.launch(flags);
    await untilOk(broker, `${broker.adminUrl}/health/ready`);
    assert.equal((await bob.refresh()).status, 200);
    assert.equal((await s.get("server")).status.snapshotId, snapshotId);
  });

  await t.test("a rotation keeps tokens until they expire, or ends them at once, and loses no grant", async () => {
    const token = await rotatorIn(cluster, s.namespace, true);
    const rotate = (...args: string[]) => rotateAt(stage.operator.adminUrl, token, ...args);
    const before = await signIn(`${url}/oauth`, "ann");
    assert.equal((await rotate("--no-wait", "broker")).status, 0);
    await eventually(async () => {
      assert.equal(await statusWith(before.token), 200);
      assert.match((await rotate()).stdout, /^broker +Retiring .* last tokens to expire/m);
    });
    const during = await signIn(`${url}/oauth`, "bob");
    assert.notEqual(decodeProtectedHeader(during.token).kid, decodeProtectedHeader(before.token).kid);
    assert.deepEqual([await statusWith(before.token), await statusWith(during.token)], [200, 200]);

    for (const key of ["broker", "ca"]) assert.equal((await rotate("--now", key)).status, 0);
    assert.deepEqual([await statusWith(before.token), await statusWith(during.token)], [401, 401]);
    await eventually(async () => assert.match(atob((await own("secret", `${BROKER_NAME}-keys`)).data.keys), /^\S+\n$/));
    for (const client of [before, during]) assert.equal((await client.refresh()).status, 200);
  });

  await t.test("under default deny the pod may reach the broker", async () => {
    await cluster.kubectl(["label", "namespace", s.namespace, "mcp-hangar.io/enforce-egress=true"]);
    await eventually(async () => {
      const { egress } = (await s.get("networkPolicy", "mcp-files-egress")).spec;
      assert.match(JSON.stringify(egress), /"mcp-hangar.io\/service":"broker"/);
    });
  });

  await broker.stop();
  await says(/no replica of the broker/);
});
