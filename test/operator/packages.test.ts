import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { get } from "node:http";
import { join } from "node:path";
import { after, test, type TestContext } from "node:test";
import { generateIdentity, identityToRecipient } from "age-encryption";
import { API_VERSION } from "../../crds/common.ts";
import { packageRefOf } from "../../crds/package-ref.ts";
import { packLock } from "../../lib/channel/package-installer.ts";
import { PROXY_NAME } from "../../lib/channel/routes.ts";
import { GATEWAY_TOKEN_AUDIENCE } from "../../lib/channel/sidecar-config.ts";
import { STORED_LOCK_LABEL } from "../../operator/kube/backup-label.ts";
import { TYPES } from "../../operator/kube/objects.ts";
import { RESTRICTED } from "../../operator/manifests/container-parts.ts";
import { MANAGED_LABELS } from "../../operator/manifests/metadata.ts";
import { lockNameOf } from "../../operator/packages/stored-locks.ts";
import { folderOf, hangarAsync } from "../support/cli/hangar.ts";
import { ROOT } from "../support/cluster/cluster.ts";
import { runPackageKubelet } from "../support/cluster/package-kubelet.ts";
import { podsOf, podToken, setPodStatus, untilOk } from "../support/cluster/programs.ts";
import { entryOf } from "../support/entries.ts";
import { forgetWrites } from "../support/operator/at-rest.ts";
import { rulesOf } from "../support/operator/containment-plans.ts";
import { call, eventually, scene, startStage, until } from "../support/operator/scene.ts";
import { startPackageRegistry, uv } from "../support/package-registry.ts";
import { npmSample, pypiSample } from "../support/sample-packages.ts";
import { freePort } from "../support/wait.ts";

const SYSTEM = "hangar-system";
const registry = await startPackageRegistry();
const { PATH } = registry.env(uv.skip ? undefined : await uv.install());
const PACKAGES = {
  npm: { registry: registry.npm, baseImage: "registry.example/node:24" },
  pypi: { registry: registry.pypi, baseImage: "registry.example/uv:1" },
  runAsUser: 1000,
};
const proxyPort = await freePort();
// Before the stage's own hook, which stops the cluster.
after(() => kubelet?.stop().then(registry.close) ?? registry.close());
const stage = (await startStage({ packages: JSON.stringify(PACKAGES), "egress-proxy": `127.0.0.1:${proxyPort}` }))!;
const kubelet = stage && runPackageKubelet(stage.cluster, stage.proxy, PATH);
const options = { skip: !stage && "no Kubernetes" };
await stage?.cluster.createNamespace(SYSTEM);
npmSample.helper(registry, "1.0.0");
npmSample.server(registry);

async function packageScene(t: TestContext) {
  const s = await scene(t, stage.cluster);
  t.after(() => s.kubectl("delete", "mcpservers", "--all"));
  return {
    ...s,
    npm: (version = "1.0.0", spec = {}) => s.resource("MCPServer", { package: { npm: `sample@${version}` }, ...spec }),
    lockId: () => until(async () => (await s.get("server")).status.lockId as string),
    secrets: async (part: string) =>
      (await stage.cluster.admin.list<any>(TYPES.secret, { namespace: s.namespace })).items.filter(({ metadata }) =>
        metadata.name.includes(part),
      ),
  };
}

const storedLock = (npm: string) => ({ namespace: SYSTEM, name: lockNameOf(packageRefOf({ npm })) });
const locksRun = (text: string) => kubelet.ran.filter(({ spec }) => spec.containers[0].args[1].includes(text));

/** Installs as the pod would, and asks the installed server what it is. */
async function about(pod: any) {
  const { folder, failure } = await kubelet.install(pod);
  assert.equal(failure, undefined);
  const input = `${JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "about" } })}\n`;
  const { stdout } = spawnSync(join(folder, "start"), { input, env: { PATH }, encoding: "utf8" });
  return JSON.parse(JSON.parse(stdout).result.content[0].text);
}

async function restart(flags = {}) {
  await stage.operator.stop("SIGTERM");
  stage.operator = await stage.launch(flags);
}

test("a package is locked once for the cluster, and every pod installs the same bytes", options, async (t) => {
  const { cluster } = stage;
  const [a, b] = [await packageScene(t), await packageScene(t)];
  const hard = { "requests.cpu": "4", "requests.memory": "4Gi" };
  const metadata = { name: "quota", namespace: a.namespace };
  await cluster.apply({ apiVersion: "v1", kind: "ResourceQuota", metadata, spec: { hard } });
  await cluster.apply(a.npm("1.0.0", { replicas: 2 }));
  const lockId = await a.lockId();
  assert.match(lockId, /^sha256:[0-9a-f]{64}$/);

  npmSample.helper(registry, "1.1.0");
  await cluster.apply(b.npm("1.0.0", { transport: { type: "HTTP" } }));
  assert.equal(await b.lockId(), lockId);
  const [lockPod, another] = locksRun("sample@1.0.0");
  assert.deepEqual([lockPod.spec.automountServiceAccountToken, another], [false, undefined]);
  assert.doesNotMatch(JSON.stringify(lockPod.spec), /secret/i);
  await until(async () => (await kubelet.lockPods()).length === 0);
  await forgetWrites(stage);

  const pods = [...(await podsOf(cluster, a.namespace, "files", 2)), await b.nextPod()];
  await stage.operator.stop("SIGTERM");
  for (const pod of pods) assert.equal((await about(pod)).helper, "1.0.0");
  stage.operator = await stage.launch();

  const mayReadLogs = (namespace: string) =>
    cluster.kubectl([
      "auth",
      "can-i",
      "get",
      "pods",
      "--subresource=log",
      "-n",
      namespace,
      `--as=system:serviceaccount:${SYSTEM}:hangar-gate`,
    ]);
  assert.match(await mayReadLogs(SYSTEM), /yes/);
  await assert.rejects(mayReadLogs(a.namespace), { stdout: "no\n" });
});

test("a PyPI wheel is locked and installed", { skip: options.skip || uv.skip }, async (t) => {
  const s = await packageScene(t);
  pypiSample.helper(registry, "1.0.0");
  pypiSample.server(registry);
  await stage.cluster.apply(s.resource("MCPServer", { package: { pypi: "Sample_Server==1.0.0" } }));
  const pod = await s.nextPod();
  pypiSample.helper(registry, "2.0.0");
  assert.equal(pod.spec.containers[0].image, PACKAGES.pypi.baseImage);
  assert.equal((await about(pod)).helper, "1.0.0");
});

test("a missing version is named and tried again, while the old pods serve and keep their lock", options, async (t) => {
  const { cluster } = stage;
  const s = await packageScene(t);
  await cluster.apply(s.npm("1.0.0", { transport: { type: "HTTP" } }));
  const [old, oldId] = [(await s.sidecars())[0]!, await s.lockId()];
  await cluster.apply(s.npm("2.0.0", { transport: { type: "HTTP" } }));
  const said = /sample@2\.0\.0 cannot be locked: .*npm says: .*No matching version found/;
  assert.match(await s.looks("server", "InProgress", "LockFailed"), said);
  assert.match((await until(async () => (await s.events("MCPServer", "LockFailed"))[0])).note, said);
  assert.equal(await s.lockId(), oldId);
  assert.ok(!(await call(old.url, "read_file")).message.result.isError);

  npmSample.server(registry, { version: "2.0.0" });
  const fresh = await s.nextPod(old.pod);
  assert.equal((await about(fresh)).version, "2.0.0");
  assert.equal((await about(old.pod)).version, "1.0.0");
  await s.sidecarIn(fresh);
  await eventually(async () => {
    const ids = (await s.secrets("-lock-")).map(({ metadata }) => metadata.annotations["mcp-hangar.io/package-lock"]);
    assert.deepEqual(ids, [await s.lockId()]);
    assert.notEqual(ids[0], oldId);
  });

  await cluster.apply(s.server());
  await s.sidecarIn(await s.nextPod(old.pod, fresh));
  await eventually(async () => assert.deepEqual([await s.secrets("-lock-"), await s.secrets("installer")], [[], []]));
});

test("other bytes at the registry, or an edited copy of the lock, install nothing", options, async (t) => {
  const s = await packageScene(t);
  await stage.cluster.apply(s.npm());
  const pod = await s.nextPod();
  const [name, bytes] = ["helper-1.0.0.tgz", registry.files.get("helper-1.0.0.tgz")!];
  registry.files.set(name, registry.files.get("helper-1.1.0.tgz")!);
  const { folder } = await kubelet.install(pod).finally(() => registry.files.set(name, bytes));
  assert.ok(!existsSync(join(folder, "start")));
  assert.match(await s.looks("server", "InProgress", "InstallFailed"), /'install-package' .*npm says: .*integrity/);

  const [copy] = await s.secrets("-lock-");
  const release = stage.proxy.hold("secrets");
  await stage.cluster.admin.patch(TYPES.secret, copy.metadata, { data: { "lock.gz": packLock('{"packages":{}}') } });
  const seen = registry.requests.length;
  assert.match((await kubelet.install(pod).finally(release)).failure!, /copy of the lock is not sha256:/);
  assert.equal(registry.requests.length, seen);
  await eventually(async () => assert.deepEqual((await s.secrets("-lock-"))[0].data, copy.data));
});

test(
  "install scripts run only with allowScripts, and nothing of theirs outlasts another install",
  options,
  async (t) => {
    const s = await packageScene(t);
    npmSample.server(registry, { version: "3.0.0", scripts: { postinstall: "echo ran >> ../../marker" } });
    await stage.cluster.apply(s.npm("3.0.0"));
    const plain = await s.nextPod();
    assert.ok(!existsSync(join((await kubelet.install(plain)).folder, "marker")));
    await stage.cluster.apply(s.resource("MCPServer", { package: { npm: "sample@3.0.0", allowScripts: true } }));
    const pod = await s.nextPod(plain);
    const { folder } = await kubelet.install(pod, (await kubelet.install(pod)).root);
    assert.equal(readFileSync(join(folder, "marker"), "utf8"), "ran\n");
  },
);

async function startEgressProxy(t: TestContext) {
  const { cluster, channelPort } = stage;
  const metadata = { name: PROXY_NAME, namespace: SYSTEM };
  const pod = { ...metadata, name: `${PROXY_NAME}-1` };
  const spec = {
    serviceAccountName: PROXY_NAME,
    containers: [{ name: "proxy", image: "proxy", securityContext: RESTRICTED }],
  };
  await cluster.apply(
    { apiVersion: "v1", kind: "ServiceAccount", metadata },
    { apiVersion: "v1", kind: "Pod", metadata: pod, spec },
  );
  const trust = await cluster.admin.get<any>(TYPES.configMap, { ...metadata, name: `${PROXY_NAME}-trust` });
  const token = await podToken(cluster, await cluster.admin.get(TYPES.pod, pod), GATEWAY_TOKEN_AUDIENCE);
  const [folder, adminPort] = [folderOf({ token, ca: trust.data["ca.crt"] }), await freePort()];
  const program = cluster.run(
    [
      entryOf("egress-proxy", "gateway/egress-proxy/main.ts"),
      `--channel-url=https://127.0.0.1:${channelPort}`,
      `--token-file=${folder}/token`,
      `--ca-file=${folder}/ca`,
      `--port=${proxyPort}`,
      `--admin-port=${adminPort}`,
      "--bind-address=127.0.0.1",
    ],
    {},
  );
  t.after(() => program.stop());
  await untilOk(program, `http://127.0.0.1:${adminPort}/health/ready`);
  return program;
}

async function statusThroughProxy(url: string, credential: string) {
  const headers = { "proxy-authorization": `Basic ${btoa(credential)}` };
  const [response] = await once(
    get({ host: "127.0.0.1", port: proxyPort, path: url, headers, agent: false }),
    "response",
  );
  return response.resume().statusCode;
}

test(
  "a contained pod installs through the proxy, with a credential that opens only the registry",
  options,
  async (t) => {
    const { cluster } = stage;
    const [s, denied] = [await packageScene(t), await packageScene(t)];
    await denied.kubectl("label", "namespace", denied.namespace, "mcp-hangar.io/enforce-egress=true");
    await cluster.apply(s.policy([], { upstreams: [{ name: "api", match: { host: "api.example.com" } }] }));
    const inDenied = uv.skip
      ? denied.npm()
      : denied.resource("MCPServer", { package: { pypi: "sample-server==1.0.0" } });
    await cluster.apply(s.npm("1.0.0", { requiredPolicies: ["files"] }), inDenied);
    await s.reaches("server", "BackstopApplied=True/BackstopApplied");
    await denied.nextPod();
    const proxy = await startEgressProxy(t);
    for (const one of [s, denied]) {
      assert.equal((await about(await one.nextPod())).helper, "1.0.0");
      assert.ok(rulesOf(await one.get("networkPolicy", "mcp-files-egress")).includes("hangar-gate-proxy TCP/3128"));
      const allowed = new RegExp(`"EgressConnectionAllowed".*"files\\.${one.namespace}\\+installer"`);
      await eventually(() => assert.match(proxy.stdout, allowed));
    }

    const seen = registry.requests.length;
    const own = atob((await s.secrets("proxy-credential"))[0].data.password);
    assert.equal(await statusThroughProxy(`${registry.npm}sample`, `files.${s.namespace}:${own}`), 403);
    assert.equal(await statusThroughProxy(`${registry.npm}sample`, `files.${s.namespace}+installer:${own}`), 407);
    assert.equal(registry.requests.length, seen);

    const [secret] = await s.secrets("installer");
    const { username, password } = new URL(JSON.parse(atob(secret.data["settings.json"])).egressProxy);
    assert.equal(await statusThroughProxy(`${registry.npm}sample`, `${username}:${password}`), 200);
    assert.equal(await statusThroughProxy(`http://127.0.0.1:${s.mock.port}/`, `${username}:${password}`), 403);
    assert.deepEqual(s.mock.relayed, []);
    await assert.rejects(
      cluster.apply(s.npm("1.0.0", { envFrom: [{ secretRef: { name: secret.metadata.name } }] })),
      /owner alone/,
    );
    await cluster.apply(s.server({ requiredPolicies: ["files"] }));
    await eventually(async () => assert.equal(await statusThroughProxy(registry.npm, `${username}:${password}`), 407));
  },
);

test("a package that a guardrail refuses gets no lock and no pod", options, async (t) => {
  const { cluster } = stage;
  const s = await packageScene(t);
  const namespaceSelector = { matchLabels: { "kubernetes.io/metadata.name": s.namespace } };
  const spec = { mode: "Enforce", namespaceSelector, require: { pinnedImage: true, packages: ["npm:sample@1.0.0"] } };
  await cluster.apply({
    apiVersion: API_VERSION,
    kind: "MCPClusterEgressPolicy",
    metadata: { name: "files" },
    spec: { ...spec, defaultAction: "Allow" },
  });
  t.after(() => cluster.kubectl(["delete", "mcpclusteregresspolicy", "files"]));
  await until(async () => (await s.get("guardrail")).status.conditions);
  await cluster.apply(s.resource("MCPServer", { package: { npm: "unlisted@1.0.0" } }));
  assert.match(await s.looks("server", "Failed", "SpecRefused"), /not in require.packages/);
  assert.equal(await s.get("deployment", "mcp-files"), undefined);

  await cluster.apply(s.npm("1.0.0", { transport: { type: "HTTP" } }));
  const [sidecar] = await s.sidecars();
  assert.match(JSON.stringify((await call(sidecar!.url, "read_file")).message), /not pinned by digest/);
  assert.deepEqual([s.mock.toolCalls, locksRun("unlisted"), await kubelet.lockPods()], [[], [], []]);
});

test("only three packages are locked at once", options, async (t) => {
  const s = await packageScene(t);
  kubelet.isPaused = true;
  t.after(() => (kubelet.isPaused = false));
  const named = (name: string) => ({
    ...s.npm(),
    metadata: { name, namespace: s.namespace },
    spec: { package: { npm: `${name}@1.0.0` } },
  });
  const names = ["a", "b", "c", "d", "e"];
  await stage.cluster.apply(...names.map(named));
  for (const name of names) await s.reaches("server", "Ready=False/Locking", name);
  await until(async () => (await kubelet.lockPods()).length >= 3);
  await forgetWrites(stage);
  const pods = await kubelet.lockPods();
  assert.equal(pods.length, 3);
  await s.kubectl("delete", "mcpservers", "--all");
  await stage.operator.stop("SIGTERM");
  // As an operator that was killed would have left it.
  const [{ metadata, spec }] = pods;
  await stage.cluster.admin.save(TYPES.pod, {
    metadata: { namespace: SYSTEM, name: "left", labels: metadata.labels },
    spec,
  });
  stage.operator = await stage.launch();
  await until(async () => (await kubelet.lockPods()).length === 0);
});

test("a backup brings back the lock that ran, over one that was made since", options, async (t) => {
  const { cluster } = stage;
  const s = await packageScene(t);
  await cluster.apply(s.npm());
  const before = await s.lockId();
  const key = await generateIdentity();
  const folder = folderOf({ key });
  const script = `#!/bin/sh\nPATH='${process.env.PATH}' exec '${join(ROOT, "test/support/cluster/testcluster")}' kubectl "$@"\n`;
  writeFileSync(join(folder, "kubectl"), script, { mode: 0o755 });
  const hangar = async (verb: string, ...args: string[]) => {
    const { status, stderr } = await hangarAsync([verb, join(folder, "backup"), ...args], {
      PATH: folder,
      TESTCLUSTER_DIR: cluster.directory,
    });
    assert.equal(status, 0, stderr);
  };
  await cluster.kubectl(["-n", SYSTEM, "create", "role", "keys", "--verb=get", "--resource=secrets"]);
  await cluster.kubectl([
    "-n",
    SYSTEM,
    "create",
    "rolebinding",
    "keys",
    "--role=keys",
    `--serviceaccount=${s.namespace}:default`,
  ]);
  const api = ["--api", stage.operator.adminUrl, "--token", (await s.kubectl("create", "token", "default")).trim()];
  await eventually(async () => hangar("backup", "--recipient", await identityToRecipient(key), ...api));

  await cluster.kubectl(["-n", SYSTEM, "delete", "secret", storedLock("sample@1.0.0").name]);
  await until(async () => (await s.lockId()) !== before);
  await hangar("restore", "--identity", join(folder, "key"));
  await until(async () => (await s.lockId()) === before);
});

test("what is turned off is refused, and a lock that was long unused is dropped", options, async (t) => {
  const { cluster } = stage;
  const [s, other] = [await packageScene(t), await packageScene(t)];
  await cluster.apply(s.npm());
  await s.lockId();
  const annotations = { "mcp-hangar.io/unused-since": "2020-01-01T00:00:00.000Z" };
  for (const npm of ["sample@1.0.0", "sample@2.0.0"])
    await cluster.admin.patch(TYPES.secret, storedLock(npm), { metadata: { annotations } });
  await restart({ packages: JSON.stringify({ npm: PACKAGES.npm, allowScripts: false }) });
  const stateOf = async (version: string) => {
    const lock = await cluster.admin.get<any>(TYPES.secret, storedLock(`sample@${version}`));
    return lock ? ("mcp-hangar.io/unused-since" in lock.metadata.annotations ? "unused" : "used") : "dropped";
  };
  assert.deepEqual(await Promise.all(["1.0.0", "2.0.0", "3.0.0"].map(stateOf)), ["used", "dropped", "unused"]);

  await cluster.apply(other.resource("MCPServer", { package: { pypi: "sample-server==1.0.0" } }));
  assert.match(await other.looks("server", "Failed", "SpecRefused"), /runs no pypi packages/);
  await cluster.apply(other.resource("MCPServer", { package: { npm: "sample@3.0.0", allowScripts: true } }));
  assert.match(await other.looks("server", "Failed", "SpecRefused"), /runs no install scripts/);
  assert.equal(await other.get("deployment", "mcp-files"), undefined);
});

test("turning packages or scripts off ends their pods, and no later pod installs", options, async (t) => {
  const { cluster } = stage;
  await restart();
  const [plain, scripted, edited] = [await packageScene(t), await packageScene(t), await packageScene(t)];
  npmSample.server(registry, { version: "4.0.0", scripts: { postinstall: "echo ran >> ../../marker" } });
  const withScripts = { package: { npm: "sample@4.0.0", allowScripts: true } };
  await cluster.apply(plain.npm("4.0.0"), scripted.npm("4.0.0", withScripts), edited.npm("4.0.0", withScripts));
  const pods = [await plain.nextPod(), await scripted.nextPod(), await edited.nextPod()];
  for (const pod of pods) {
    const ended = { imageID: "", ready: true, restartCount: 0, state: { terminated: { exitCode: 0 } } };
    const installers = pod.spec.initContainers.filter(({ args }) => args);
    const initContainerStatuses = installers.map(({ name, image }) => ({ name, image, ...ended }));
    await setPodStatus(cluster, pod, { phase: "Running", initContainerStatuses });
  }
  // An image that never starts keeps the package's pods in the rollout.
  await cluster.apply(edited.server());
  const ofImage = await edited.nextPod(pods[2]);
  const exists = async ({ metadata }) => (await cluster.admin.get(TYPES.pod, metadata)) !== undefined;

  await restart({ packages: JSON.stringify({ ...PACKAGES, allowScripts: false }) });
  await eventually(async () => assert.deepEqual(await Promise.all(pods.map(exists)), [true, false, false]));
  for (const pod of [await scripted.nextPod(pods[1]), await edited.nextPod(pods[2], ofImage)]) {
    const { folder, failure } = await kubelet.install(pod);
    assert.match(failure!, /runs no install scripts/);
    assert.ok(!existsSync(join(folder, "marker")));
  }

  await restart({ packages: "{}" });
  await until(async () => !(await exists(pods[0])));
  assert.match((await kubelet.install(await plain.nextPod(pods[0]))).failure!, /runs no npm packages/);
});

test("namespaces take turns to lock, and each new lock drops those that are overdue", options, async (t) => {
  const { cluster } = stage;
  await restart();
  const [busy, other] = [await packageScene(t), await packageScene(t)];
  const overdue = {
    ...storedLock("overdue@1.0.0"),
    labels: { ...MANAGED_LABELS, [STORED_LOCK_LABEL]: "npm" },
    annotations: { "mcp-hangar.io/unused-since": "2020-01-01T00:00:00.000Z" },
  };
  kubelet.isPaused = true;
  t.after(() => (kubelet.isPaused = false));
  const names = ["a", "b", "c", "d", "e", "f", "g", "h"];
  const named = (name: string) => ({
    ...busy.npm("", { package: { npm: `${name}@1.0.0` } }),
    metadata: { name, namespace: busy.namespace },
  });
  await cluster.apply(...names.map(named));
  await until(async () => (await kubelet.lockPods()).length === 3);
  for (const name of names) await busy.reaches("server", "Ready=False/Locking", name);
  npmSample.server(registry, { version: "5.0.0" });
  await cluster.apply(other.npm("5.0.0"));
  await other.reaches("server", "Ready=False/Locking");
  await cluster.admin.save(TYPES.secret, { metadata: overdue });

  const first = await kubelet.lockPods();
  await setPodStatus(cluster, first[0], { phase: "Failed" });
  const isNew = ({ metadata }) => first.every((pod) => pod.metadata.uid !== metadata.uid);
  const next = await until(async () => (await kubelet.lockPods()).find(isNew));
  assert.match(next.spec.containers[0].args[1], /sample@5\.0\.0/);

  await busy.kubectl("delete", "mcpservers", "--all");
  kubelet.isPaused = false;
  await other.lockId();
  await until(async () => !(await cluster.admin.get(TYPES.secret, overdue)));
});
