import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { describe, test } from "node:test";
import { TYPES } from "../../operator/kube/objects.ts";
import { setPodStatus, startGateway, startOperator } from "../support/cluster/programs.ts";
import { listenOnLoopback } from "../support/listen.ts";
import { kstatus } from "../support/operator/kstatus.ts";
import { eventually, scene, startStage, until } from "../support/operator/scene.ts";
import { scratchDirectory } from "../support/scratch.ts";

const stage = (await startStage())!;
const { cluster, proxy } = stage ?? {};

const serverContainer = (status: object) => ({
  containerStatuses: [
    { name: "server", image: "registry.example/files:1", imageID: "", ready: false, restartCount: 0, ...status },
  ],
});

describe("under GitOps", { skip: !stage && "no Kubernetes" }, () => {
  test("kstatus is right from a backwards apply to zero replicas, and the namespace then goes", async (t) => {
    const s = await scene(t, cluster);
    const group = s.resource("MCPServerGroup", { selector: { matchLabels: { team: "a" } } });
    const server = (replicas: number) => {
      const made = s.server({ replicas, resources: { requests: { cpu: "0.05" } } });
      return { ...made, metadata: { ...made.metadata, labels: { team: "a" } } };
    };
    const release = proxy.hold("mcpegresspolicies");
    await cluster.apply(s.policy(), group);
    assert.equal(kstatus(await s.get("policy")), "InProgress");
    release();
    await s.looks("policy", "InProgress", "TargetNotFound");
    await s.looks("group", "InProgress", "NoProviders");
    await cluster.apply(server(2));
    await s.looks("server", "InProgress", "Unschedulable");
    await s.looks("policy", "InProgress", "AwaitingAcknowledgement");
    await s.sidecars(2);
    await s.looks("server", "Current", "ProviderReady");
    await s.looks("policy", "Current", "Enforcing");
    await s.looks("group", "Current", "HealthyThresholdMet");
    assert.equal((await s.get("disruptionBudget", "mcp-files")).spec.maxUnavailable, 1);
    assert.equal(Buffer.from((await s.get("secret", "mcp-files-gateway-key")).data.key, "base64").length, 32);
    assert.match(
      await s.kubectl("get", "--raw", `/apis/mcp-hangar.io/v1alpha2/namespaces/${s.namespace}/mcpservers/files/scale`),
      /provider=files/,
    );
    assert.doesNotMatch(await cluster.apply(server(2), s.policy(), group), /configured|created/);

    await s.kubectl("scale", "mcpserver", "files", "--replicas=0");
    for (const type of ["server", "policy", "group"] as const) await s.looks(type, "Current", "Cold");
    await s.reaches("policy", "L7Delivered=False/NoGateways");
    await until(async () => (await s.get("disruptionBudget", "mcp-files")) === undefined);
    await cluster.kubectl(["delete", "namespace", s.namespace, "--timeout=90s"]);
  });

  test("a changed value makes one rollout, and nothing else about a Secret makes any", async (t) => {
    const s = await scene(t, cluster);
    const secret = (stringData: object, labels = {}) =>
      cluster.apply({
        apiVersion: "v1",
        kind: "Secret",
        metadata: { name: "vendor", namespace: s.namespace, labels },
        stringData,
      });
    const rollouts = async () => (await cluster.admin.list(TYPES.replicaSet, { namespace: s.namespace })).items.length;
    await cluster.apply(
      s.server({ env: [{ name: "KEY", valueFrom: { secretKeyRef: { name: "vendor", key: "key" } } }] }),
    );
    assert.match(
      await s.looks("server", "InProgress", "ReferenceNotFound"),
      /spec\.env\[0\]\.valueFrom\.secretKeyRef: there is no Secret 'vendor'/,
    );
    await secret({ other: "a" });
    await until(async () => (await s.looks("server", "InProgress", "ReferenceNotFound")).includes("has no key 'key'"));
    assert.equal(await rollouts(), 0);
    await secret({ key: "one" });
    const first = await s.nextPod();
    await s.sidecarIn(first);
    await s.looks("server", "Current", "ProviderReady");
    const { generation } = (await s.get("deployment", "mcp-files")).metadata;

    await s.kubectl("delete", "secret", "vendor");
    await s.looks("server", "InProgress", "ReferenceNotFound");
    await secret({ key: "one", other: "b" }, { edited: "yes" });
    await s.looks("server", "Current", "ProviderReady");
    await stage.operator.stop("SIGTERM");
    stage.operator = await stage.launch();
    await until(async () =>
      /reconcile_total\{controller="mcpserver"/.test(await (await fetch(`${stage.operator.adminUrl}/metrics`)).text()),
    );
    await s.looks("server", "Current", "ProviderReady");
    assert.equal((await s.get("deployment", "mcp-files")).metadata.generation, generation);

    await secret({ key: "two" });
    const second = await s.nextPod(first);
    await s.looks("server", "InProgress", "Unschedulable");
    await s.sidecarIn(second);
    await s.looks("server", "Current", "ProviderReady");
    assert.equal(await rollouts(), 2);
  });

  test("status names what keeps a pod from running, and forgets it after an edit", async (t) => {
    const s = await scene(t, cluster);
    await cluster.apply(s.server());
    const pod = await s.nextPod();
    assert.match(await s.looks("server", "InProgress", "Unschedulable"), /no nodes available/);
    const report = (status: object) => setPodStatus(cluster, pod, serverContainer(status));
    await report({ state: { waiting: { reason: "ImagePullBackOff" } } });
    assert.match(
      await s.looks("server", "InProgress", "ImagePullFailed"),
      /registry\.example\/files:1.*imagePullSecrets/,
    );
    await report({
      state: {
        waiting: {
          reason: "CreateContainerConfigError",
          message: "container has runAsNonRoot and image will run as root",
        },
      },
    });
    assert.match(await s.looks("server", "Failed", "ImageRunsAsRoot"), /runAsUser/);
    await report({
      restartCount: 2,
      state: { waiting: { reason: "CrashLoopBackOff" } },
      lastState: { terminated: { exitCode: 3 } },
    });
    assert.match(await s.looks("server", "Failed", "CrashLoop"), /code 3.*kubectl logs/);
    assert.match(await s.kubectl("get", "mcpservers"), /keeps exiting with code 3/);
    await cluster.apply(s.server({ image: "registry.example/files:2" }));
    await s.looks("server", "InProgress", "Unschedulable");
  });

  test("a pod refused by Pod Security fails, and one refused by a quota waits", async (t) => {
    const [unsafe, limited] = [await scene(t, cluster), await scene(t, cluster)];
    await cluster.apply(unsafe.server({ containerSecurityContext: { runAsNonRoot: false } }));
    await limited.kubectl("create", "quota", "none", "--hard=pods=0");
    await until(async () => (await limited.kubectl("get", "quota", "none", "-o", "jsonpath={.status.used}")) !== "");
    await cluster.apply(limited.server());
    assert.match(
      await unsafe.looks("server", "Failed", "PodSecurityRefused"),
      /^the pod violates PodSecurity.*runAsNonRoot/,
    );
    assert.match(await limited.looks("server", "InProgress", "QuotaExceeded"), /exceeded quota: none/);
  });

  test("a server that does not speak MCP is named though its pod is unready, and fails at the deadline", async (t) => {
    const s = await scene(t, cluster);
    const web = await listenOnLoopback(createServer((_, response) => response.end("<html>")));
    t.after(web.close);
    await cluster.apply(s.server());
    const pod = await s.nextPod();
    await s.looks("server", "InProgress", "Unschedulable");
    const sidecar = await startGateway(cluster, pod, web.port, undefined, { isReady: false });
    t.after(() => sidecar.stop());
    assert.match(await s.looks("server", "InProgress", "ToolsFetchFailed"), /speaks MCP/);
    await web.close();
    await eventually(async () =>
      assert.match(await s.looks("server", "InProgress", "ToolsFetchFailed"), /write transport: \{type: Stdio\}/),
    );
    await cluster.apply(s.server({ startupTimeout: "1s" }));
    await s.looks("server", "Failed", "ToolsFetchFailed");
  });

  test("with an older CRD the operator says which fields, stays unready and writes nothing", async (t) => {
    await stage.operator.stop("SIGTERM");
    // The whole schema is longer than an argument may be.
    const file = join(scratchDirectory(t), "patch.json");
    const patch = (operation: object) => {
      writeFileSync(file, JSON.stringify([operation]));
      return cluster.kubectl(["patch", "crd", "mcpservers.mcp-hangar.io", "--type=json", "--patch-file", file]);
    };
    const gateway = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/gateway";
    const { spec } = await cluster.admin.get<any>(TYPES.definition, { name: "mcpservers.mcp-hangar.io" });
    // The rules go first, since they name the field.
    for (const part of ["x-kubernetes-validations", "properties/maxSessions"])
      await patch({ op: "remove", path: `${gateway}/${part}` });
    await cluster.kubectl(["delete", "crd", "mcpservergroups.mcp-hangar.io"]);
    const asked: string[] = [];
    proxy.intercept = (url) => !asked.push(url.pathname);
    const operator = await startOperator(cluster, stage.channelPort, { apiUrl: proxy.url });
    const says = (words: RegExp) =>
      eventually(async () => {
        const response = await fetch(`${operator.adminUrl}/health/ready`);
        assert.match(await response.text(), words);
        assert.equal(response.status, 503);
      });
    await says(/lacks spec\.gateway\.maxSessions; mcpservergroups\.mcp-hangar\.io is not installed/);
    await cluster.kubectl([
      "apply",
      "--server-side",
      "-f",
      `${import.meta.dirname}/../../crds/generated/mcpservergroups.yaml`,
    ]);
    await says(/lacks spec\.gateway\.maxSessions\. Install/);
    assert.deepEqual(
      asked.filter((found) => !found.includes("customresourcedefinitions")),
      [],
    );
    await patch({ op: "replace", path: "/spec/versions", value: spec.versions });
    await operator.ready();
  });
});
