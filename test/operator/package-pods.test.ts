import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { test } from "node:test";
import { RESERVED } from "../../crds/pod/reserved.ts";
import { deploymentFor } from "../../operator/manifests/deployment.ts";
import { packagesOf } from "../../operator/packages/flags.ts";
import { planDeployment } from "../../operator/upgrade/plan.ts";
import { planned, reaching, rulesOf } from "../support/operator/containment-plans.ts";
import { INPUTS, INSTALLATION, serverOf, VALID } from "../support/operator/pod-specs.ts";

const PACKAGE = { package: { npm: "sample@1.0.0" } };
const lockId = `sha256:${"a".repeat(64)}`;
const onImage = (npm: string) => ({ ...INSTALLATION, packages: { baseImages: { npm }, runAsUser: 1000 } });
const wire = (value: unknown) => JSON.parse(JSON.stringify(value));
const podOf = (spec: object) =>
  wire(deploymentFor(serverOf(spec), onImage("node:24"), { ...INPUTS, lockId })).spec.template.spec;
const mountsOf = ({ volumeMounts }: any) => volumeMounts.map(({ name, readOnly }) => name + (readOnly ? "" : " rw"));

test("the installer and the scripts get nothing of the server's, and only the installer has its credential", () => {
  const { image: _, command: __, ...everything } = VALID.everything as any;
  const envFrom = [{ secretRef: { name: "all" } }];
  const pod = podOf({ ...everything, envFrom, package: { npm: "sample@1.0.0", allowScripts: true } });
  const [, installer, scripts, sidecar] = pod.initContainers;
  const [server] = pod.containers;
  assert.deepEqual(mountsOf(installer), [
    "hangar-host",
    "hangar-install-package-tmp rw",
    "hangar-installer",
    "hangar-package rw",
  ]);
  assert.deepEqual(mountsOf(scripts), ["hangar-host", "hangar-run-install-scripts-tmp rw", "hangar-package rw"]);
  assert.ok(mountsOf(server).includes("hangar-package"));
  for (const container of [sidecar, server]) assert.doesNotMatch(mountsOf(container).join(), /install/);
  for (const { env = [], envFrom: from, resources, securityContext } of [installer, scripts]) {
    assert.deepEqual([env, from, securityContext.runAsUser], [[], undefined, 1000]);
    assert.deepEqual(resources, { requests: { cpu: "0.5" }, limits: { cpu: 2, memory: "1Gi" } });
  }
  const [, credential] = pod.volumes.find(({ name }) => name === "hangar-installer").projected.sources;
  assert.match(credential.secret.name, new RegExp(RESERVED.secret.pattern));
  assert.partialDeepStrictEqual(JSON.parse(sidecar.env[0].value).server, {
    package: { name: "sample" },
    baseImage: "node:24",
  });
});

test("a package's server has a user and a HOME, unless its spec gives them", () => {
  const given = (spec: object) => {
    const [{ env, securityContext }] = podOf({ ...PACKAGE, ...spec }).containers;
    return [securityContext.runAsUser, ...env.filter(({ name }) => name === "HOME").map(({ value }) => value)];
  };
  assert.deepEqual(given({}), [1000, "/tmp"]);
  assert.deepEqual(given({ podSecurityContext: { runAsUser: 7 }, env: [{ name: "HOME", value: "/data" }] }), [
    7,
    "/data",
  ]);
});

test("turning packages on changes no pod of an image or a remote server", () => {
  for (const server of Object.values(VALID).map(serverOf))
    assert.deepEqual(
      wire(deploymentFor(server, onImage("node:24"), INPUTS)),
      wire(deploymentFor(server, INSTALLATION, INPUTS)),
    );
});

test("a new base image waits for its turn, and a new lock or a first package does not", () => {
  const keyring: any = { seals: (_, __, text) => [createHash("sha256").update(text).digest("hex")] };
  const plan = (live, installation, more = {}) =>
    wire(
      planDeployment(
        { workload: serverOf(PACKAGE), live, ...INPUTS, lockId, hasTurn: false, ...more },
        installation,
        keyring,
      ),
    );
  const runs = ({ manifest }) => {
    const { metadata, spec } = manifest.spec.template;
    return [spec.containers[0].image, metadata.annotations["mcp-hangar.io/package-lock"]];
  };
  const { manifest: live } = plan(undefined, onImage("old"));
  assert.deepEqual(runs(plan(live, onImage("new"))), ["old", lockId]);
  assert.deepEqual(runs(plan(live, onImage("new"), { hasTurn: true })), ["new", lockId]);
  assert.deepEqual(runs(plan(live, onImage("new"), { lockId: "another" })), ["old", "another"]);
  const earlier = plan(undefined, INSTALLATION, { workload: serverOf(VALID.stdio), lockId: undefined }).manifest;
  assert.deepEqual(runs(plan(earlier, onImage("new"))), ["new", lockId]);
});

test("each kind of closed pod can reach the proxy for its install, and no other pod does", () => {
  const spec = { ...PACKAGE, image: undefined };
  const hosts = (flavor: string) => [reaching("hosts", [{ host: "api.example.com" }], flavor)];
  const services = { "hangar-system/hangar-gate-proxy": { clusterIP: "10.96.0.7" } };
  const noDns = { spec: { ...spec, capabilities: { network: { dnsAllowed: false } } }, services };
  const closed: [any[], object][] = [
    [hosts("Proxy"), {}],
    [hosts("Vanilla"), {}],
    [hosts("Cilium"), { hasCilium: true }],
    [hosts("Vanilla"), noDns],
    [[], { isDefaultDeny: true }],
  ];
  for (const [policies, more] of closed) {
    const plan = planned(policies, { spec, ...more });
    assert.ok(plan.installerProxy && rulesOf(plan.policy).includes("hangar-gate-proxy TCP/3128"));
    const off = planned(policies, { spec, ...more, settings: { egressProxy: undefined } });
    assert.ok(off.gaps.some(({ reason }) => reason === "RegistryClosed"));
    assert.doesNotMatch(rulesOf(off.policy).join(), /proxy/);
  }
  const { pod } = planned(hosts("Vanilla"), noDns);
  assert.deepEqual([pod.proxy, pod.hostAliases.map(({ ip }) => ip)], [undefined, ["10.96.0.7"]]);
  assert.equal(planned([], { spec }).installerProxy, undefined);
  assert.doesNotMatch(rulesOf(planned(hosts("Vanilla")).policy).join(), /proxy/);
});

test("--packages refuses a credential in a URL, a wildcard and a typo", () => {
  const npm = { registry: "https://npm.example/", baseImage: "node" };
  for (const [settings, why] of [
    [
      { npm: { ...npm, registry: "https://me:pw@npm.example/" } },
      /npm\/registry must match format "url-without-credentials"/,
    ],
    [{ npm: { ...npm, downloadHosts: ["*"] } }, /downloadHosts\/0/],
    [{ nmp: npm }, /additional properties/],
    [{ ca: "text" }, /CERTIFICATE/],
  ] as const)
    assert.throws(() => packagesOf(JSON.stringify(settings)), why);
  assert.deepEqual(packagesOf(undefined).settings.registries, {});
});
