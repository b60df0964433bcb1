import assert from "node:assert/strict";
import { test } from "node:test";
import { admitsAnyCaller } from "../../operator/manifests/network-policy.ts";
import { rulesOf } from "../support/operator/containment-plans.ts";
import { assertAtRest, forgetWrites } from "../support/operator/at-rest.ts";
import { call, eventually, scene, startStage, until } from "../support/operator/scene.ts";

const stage = (await startStage({ "egress-proxy": "hangar-gate-proxy.hangar-system.svc:3128" }))!;
const options = { skip: !stage && "no Kubernetes" };
const base = () => ["kube-dns UDP/53,TCP/53", `hangar-gate TCP/${stage.channelPort}`, "files TCP/8933"];
const PROXY = "hangar-gate-proxy TCP/3128";

async function contained(t) {
  const s = await scene(t, stage.cluster);
  return {
    ...s,
    reaching: (matches: object[], spec = {}) =>
      s.policy([], { upstreams: matches.map((match, index) => ({ name: `u${index}`, match })), ...spec }),
    allows: (rules: string[], name = "mcp-files-egress") =>
      eventually(async () => assert.deepEqual(rulesOf(await s.get("networkPolicy", name)), rules)),
    lacks: (type: "networkPolicy" | "ciliumPolicy", name = "mcp-files-egress") =>
      until(async () => (await s.get(type, name)) === undefined),
    template: async () => (await s.get("deployment", "mcp-files")).spec.template,
    object: (apiVersion: string, kind: string, name: string, spec: object) => ({
      apiVersion,
      kind,
      metadata: { name, namespace: s.namespace },
      spec,
    }),
  };
}

test("a server enters containment with one rollout, and its policy follows what it names", options, async (t) => {
  const { cluster, proxy } = stage;
  const s = await contained(t);
  await cluster.apply(s.server());
  await s.nextPod();
  await forgetWrites(stage);
  await cluster.apply(s.reaching([{ host: "api.example.com" }]));
  await s.reaches("server", "BackstopApplied=True/BackstopApplied");
  await s.reaches("policy", "BackstopApplied=True/BackstopApplied");
  await s.allows([...base(), PROXY]);
  await until(async () => (await s.template()).metadata.annotations["mcp-hangar.io/contained"] === "true");
  const order = proxy.writes.flatMap((write) => /(egress|credential|deployments)\b/.exec(write)?.[1] ?? []);
  assert.deepEqual([...new Set(order)], ["egress", "credential", "deployments"]);
  const template = await s.template();
  const env = Object.fromEntries(template.spec.containers[0].env.map((each) => [each.name, each]));
  assert.match(env.https_proxy.value, /^http:\/\/files\.scene-\d+:\$\(HANGAR_PROXY_PASSWORD\)@hangar-gate-proxy\./);
  const { name, key } = env.HANGAR_PROXY_PASSWORD.valueFrom.secretKeyRef;
  assert.match(atob((await s.get("secret", name)).data[key]), /^[0-9a-f]{64}$/);

  const wide = [{ host: "0.0.0.0/0" }, { host: "::/0" }];
  const open = [...base(), PROXY, "0.0.0.0/0 TCP/80,TCP/443", "::/0 TCP/80,TCP/443"];
  await cluster.apply(s.reaching([...wide, { service: { name: "db" } }]));
  await s.reaches("policy", "Degraded=True/DestinationUnresolved");
  await s.allows(open);
  for (const [app, targetPort] of [
    ["db", 15432],
    ["next", "sql"],
  ]) {
    await cluster.apply(s.object("v1", "Service", "db", { selector: { app }, ports: [{ port: 5432, targetPort }] }));
    await s.allows([...open, `${app} TCP/${targetPort}`]);
  }
  await s.reaches("policy", "Degraded=False/NotDegraded");
  await s.kubectl("patch", "networkpolicy", "mcp-files-egress", "--type=merge", "-p", '{"spec":{"egress":[{}]}}');
  await s.allows([...open, "next TCP/sql"]);

  const everything = { podSelector: {}, policyTypes: ["Egress"], egress: [{}] };
  await cluster.apply(s.object("networking.k8s.io/v1", "NetworkPolicy", "open", everything));
  for (const type of ["server", "policy"] as const) await s.reaches(type, "Degraded=True/WidenedByForeignPolicy");
  await s.kubectl("delete", "networkpolicy", "open");
  for (const type of ["server", "policy"] as const) await s.reaches(type, "Degraded=False/NotDegraded");
  assert.deepEqual(await s.template(), template);
  await eventually(async () => {
    const { metadata, status } = await s.get("deployment", "mcp-files");
    assert.equal(status.observedGeneration, metadata.generation);
    assert.equal(metadata.annotations["deployment.kubernetes.io/revision"], "2");
  });
  await assertAtRest(stage, s.namespace);

  await cluster.apply(s.server({ requiredPolicies: ["files"] }));
  await s.reaches("server", "Degraded=False/NotDegraded");
  await s.kubectl("delete", "mcpegresspolicy", "files");
  await s.reaches("server", "Degraded=True/Closed");
  await s.allows([...base(), PROXY]);
  await s.kubectl("delete", "networkpolicy", "mcp-files-egress");
  await s.allows([...base(), PROXY]);
  assert.deepEqual(await s.template(), template);

  await cluster.apply(s.reaching([{ host: "api.example.com" }], { mode: "Audit" }));
  await s.reaches("server", "BackstopApplied=False/AuditOnly");
  await s.lacks("networkPolicy");
  assert.deepEqual((await s.template()).spec, template.spec);
});

test("a labelled namespace gets default deny, and our pods what they need", options, async (t) => {
  const s = await contained(t);
  const remote = s.object("mcp-hangar.io/v1alpha2", "MCPServer", "far", {
    mode: "remote",
    endpoint: "https://127.0.0.2/mcp",
  });
  await stage.cluster.apply(s.server(), remote, s.resource("MCPGateway", {}));
  await s.kubectl("label", "namespace", s.namespace, "mcp-hangar.io/enforce-egress=true");
  const denies = () =>
    eventually(async () => {
      const { spec } = await s.get("networkPolicy", "hangar-gate-default-deny");
      assert.deepEqual(spec, { podSelector: {}, policyTypes: ["Egress"] });
    });
  await denies();
  await s.allows(base());
  for (const name of ["mcp-far-egress", "mcpgw-files-egress"]) await s.allows(["all all"], name);
  await s.kubectl(
    "patch",
    "networkpolicy",
    "hangar-gate-default-deny",
    "--type=merge",
    "-p",
    '{"spec":{"egress":[{}]}}',
  );
  await denies();
  await s.kubectl("delete", "networkpolicy", "hangar-gate-default-deny");
  await denies();
  await s.kubectl("label", "namespace", s.namespace, "mcp-hangar.io/enforce-egress-");
  for (const name of ["hangar-gate-default-deny", "mcp-files-egress", "mcp-far-egress", "mcpgw-files-egress"])
    await s.lacks("networkPolicy", name);
});

test("default deny holds where someone else's NetworkPolicy has its name", options, async (t) => {
  const s = await contained(t);
  const [first, second] = ["hangar-gate-default-deny", "hangar-gate-default-deny-2"];
  const theirs = { podSelector: {}, policyTypes: ["Ingress"] };
  await stage.cluster.apply(s.object("networking.k8s.io/v1", "NetworkPolicy", first, theirs));
  await s.kubectl("label", "namespace", s.namespace, "mcp-hangar.io/enforce-egress=true");
  const denies = (name: string) =>
    eventually(async () =>
      assert.deepEqual((await s.get("networkPolicy", name))?.spec, { podSelector: {}, policyTypes: ["Egress"] }),
    );
  await denies(second);
  assert.deepEqual((await s.get("networkPolicy", first)).spec, theirs);
  await s.kubectl("delete", "networkpolicy", first);
  await denies(first);
  await s.lacks("networkPolicy", second);
});

test("host names go to Cilium once its CRD is there", options, async (t) => {
  const { cluster } = stage;
  const s = await contained(t);
  const networkBackstop = { flavor: "Cilium" };
  await cluster.apply(s.reaching([{ host: "api.example.com" }], { networkBackstop }), s.server());
  await s.reaches("policy", "Degraded=True/CiliumUnavailable");
  await s.allows(base());
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  await cluster.apply({
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: "ciliumnetworkpolicies.cilium.io" },
    spec: {
      group: "cilium.io",
      scope: "Namespaced",
      names: { kind: "CiliumNetworkPolicy", plural: "ciliumnetworkpolicies" },
      versions: [{ name: "v2", served: true, storage: true, schema }],
    },
  });
  await s.reaches("policy", "Degraded=False/NotDegraded");
  await s.reaches("policy", "BackstopApplied=True/BackstopApplied");
  const { spec } = await s.get("ciliumPolicy", "mcp-files-egress");
  assert.deepEqual(spec.egress.at(-1).toFQDNs, [{ matchName: "api.example.com" }]);
  await cluster.apply(s.reaching([{ host: "192.0.2.1", ports: [22] }], { networkBackstop }));
  await s.lacks("ciliumPolicy");
  await s.allows([...base(), "192.0.2.1/32 TCP/22"]);
});

test("a server that denies every call from its start reaches nothing until its policy says", options, async (t) => {
  const s = await contained(t);
  await stage.cluster.apply(s.server({ requiredPolicies: ["files"] }));
  await s.nextPod();
  assert.deepEqual(rulesOf(await s.get("networkPolicy", "mcp-files-egress")), base());
  await s.kubectl("delete", "networkpolicy", "mcp-files-egress", "--wait=false");
  await s.allows(base());
  const template = await s.template();
  await stage.cluster.apply(s.policy());
  await s.lacks("networkPolicy");
  assert.deepEqual(await s.template(), template);
});

test("rules that are too large for a snapshot close a running server's egress", options, async (t) => {
  const s = await contained(t);
  await stage.cluster.apply(s.server());
  await s.nextPod();
  const large = (index: number) => {
    const deny = Array.from({ length: 128 }, (_, at) => `${index}_${at}_`.padEnd(250, "x"));
    const policy = s.policy(deny, { mode: "Audit" });
    return { ...policy, metadata: { ...policy.metadata, name: `large-${index}` } };
  };
  await stage.cluster.apply(...Array.from({ length: 24 }, (_, index) => large(index)));
  await s.allows(base());
});

test("the ingress policy narrows although the egress policy cannot be made", options, async (t) => {
  const s = await contained(t);
  const auth = { apiKeys: [{ principal: "ci", sha256: "0".repeat(64) }] };
  const isOpenToAll = async () => admitsAnyCaller(await s.get("networkPolicy", "mcp-files-ingress"));
  const foreign = { podSelector: {}, policyTypes: ["Egress"] };
  await stage.cluster.apply(
    s.server({ auth }),
    s.object("networking.k8s.io/v1", "NetworkPolicy", "mcp-files-egress", foreign),
  );
  await s.sidecars();
  await until(isOpenToAll);
  await stage.cluster.apply(s.reaching([{ host: "api.example.com" }]));
  await s.reaches("server", "Stalled=True/NameTaken");
  await stage.cluster.apply(s.server());
  await until(async () => !(await isOpenToAll()));
});

test("a snapshot's ConfigMap that is made immutable does not keep a block out", options, async (t) => {
  const s = await contained(t);
  await stage.cluster.apply(s.server());
  const [sidecar] = await s.sidecars();
  const frozen = JSON.stringify({ immutable: true, metadata: { finalizers: ["example.com/keep"] } });
  await s.kubectl("patch", "configmap", "mcp-files-snapshot", "--type=merge", "-p", frozen);
  await stage.cluster.apply(s.resource("MCPBlock", { tools: ["echo"], reason: "a drill" }));
  await until(async () => (await call(sidecar.url, "echo")).message.error?.code === -32601);
  const calls = s.mock.toolCalls.length;
  await call(sidecar.url, "echo");
  assert.equal(s.mock.toolCalls.length, calls);
  assert.equal((await s.get("configMap", "mcp-files-snapshot")).immutable, undefined);
});

test("deleted NetworkPolicies come back while a quota refuses the snapshot's ConfigMap", options, async (t) => {
  const s = await contained(t);
  await stage.cluster.apply(s.server(), s.reaching([{ host: "192.0.2.1" }]));
  await s.reaches("server", "BackstopApplied=True/BackstopApplied");
  await s.nextPod();
  const full = JSON.stringify({ status: { hard: { configmaps: "0" }, used: { configmaps: "1" } } });
  await s.kubectl("create", "quota", "full", "--hard=configmaps=0");
  await s.kubectl("patch", "quota", "full", "--subresource=status", "--type=merge", "-p", full);
  await s.kubectl("delete", "configmap", "mcp-files-snapshot", "--wait=false");
  await s.reaches("server", "Ready=False/ApplyFailed");
  const policies = ["mcp-files-egress", "mcp-files-ingress"];
  const specs = () => Promise.all(policies.map(async (name) => (await s.get("networkPolicy", name))?.spec));
  const before = await specs();
  const comeBack = async () => {
    await s.kubectl("delete", "networkpolicy", ...policies, "--wait=false");
    await eventually(async () => assert.deepEqual(await specs(), before));
    assert.equal(await s.get("configMap", "mcp-files-snapshot"), undefined);
  };
  await comeBack();
  await stage.operator.stop("SIGTERM");
  stage.operator = await stage.launch();
  await comeBack();
});
