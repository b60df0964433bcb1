import assert from "node:assert/strict";
import { test } from "node:test";
import { setPodStatus } from "../support/cluster/programs.ts";
import { eventually, scene, startStage, until } from "../support/operator/scene.ts";

const stage = (await startStage())!;

test("a namespace's quota or LimitRange holds up only its own server, until it is lifted", {
  skip: !stage && "no Kubernetes",
}, async (t) => {
  const { cluster } = stage;
  // Batches go by name, so the two that are refused come first.
  const [full, limited, other] = [await scene(t, cluster), await scene(t, cluster), await scene(t, cluster)];
  const all = [full, limited, other];
  await cluster.apply(...all.map((s) => s.server()));
  const [[inFull], [inLimited], [inOther]] = await Promise.all(all.map((s) => s.sidecars()));
  for (const s of all)
    await until(async () => (await s.reaches("server", "Ready=True/ProviderReady")).availableReplicas === 1);
  await full.kubectl("create", "quota", "full", "--hard=pods=1");
  await until(async () => (await full.kubectl("get", "quota", "full", "-o", "jsonpath={.status.used}")) !== "");
  await cluster.apply({
    apiVersion: "v1",
    kind: "LimitRange",
    metadata: { name: "small", namespace: limited.namespace },
    spec: { limits: [{ type: "Pod", max: { memory: "1Mi" } }] },
  });
  const upgradeOf = async (s: typeof full) =>
    (await s.get("server")).status.conditions.find(({ type }) => type === "GatewayUpgraded");
  const upgraded = (s: typeof full) => eventually(async () => assert.equal(await upgradeOf(s), undefined));

  await stage.operator.stop("SIGTERM");
  stage.operator = await stage.launch({ "gateway-image": "localhost/new:2", "upgrade-batch-size": 1 });
  await other.sidecarIn(await other.nextPod(inOther.pod));
  await upgraded(other);
  for (const [s, cause] of [
    [full, /exceeded quota: full/],
    [limited, /maximum memory usage per Pod is 1Mi/],
  ] as const) {
    await s.reaches("server", "GatewayUpgraded=False/AwaitingNamespace");
    assert.match((await upgradeOf(s)).message, cause);
    assert.deepEqual(await s.events("MCPServer", "UpgradeHalted"), []);
  }

  await full.kubectl("delete", "quota", "full");
  const pod = await full.nextPod(inFull.pod);
  assert.equal(pod.spec.initContainers[0].image, "localhost/new:2");
  await full.sidecarIn(pod);
  await upgraded(full);

  // Once its pod can be made, a fault of the new sidecar counts as in any batch.
  await limited.kubectl("delete", "limitrange", "small");
  const state = { waiting: { reason: "ErrImagePull" } };
  await setPodStatus(cluster, await limited.nextPod(inLimited.pod), {
    initContainerStatuses: [
      { name: "gateway", image: "localhost/new:2", imageID: "", ready: false, restartCount: 0, state },
    ],
  });
  await limited.reaches("server", "GatewayUpgraded=False/UpgradeFailed");
});
