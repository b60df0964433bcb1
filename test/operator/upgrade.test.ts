import assert from "node:assert/strict";
import { test } from "node:test";
import { dialOperator } from "../../lib/channel/dial.ts";
import { openWire } from "../../lib/channel/wire.ts";
import { readTrust } from "../../gateway/sidecar/stored-snapshots.ts";
import { podsOf, preparePod, setPodStatus } from "../support/cluster/programs.ts";
import { eventually, scene, startStage, until } from "../support/operator/scene.ts";

const stage = (await startStage())!;

/** Speaks for a pod's sidecar that is too old for its snapshot. */
async function rejectIn(t, pod: any) {
  const { config } = await preparePod(stage.cluster, pod, 1);
  const socket = await dialOperator(config.operator, (await readTrust(config)).authorities);
  const wire = openWire(
    socket,
    () => {},
    () => {},
  );
  t.after(wire.close);
  const rejected = { revision: 1, reason: "it has an unknown field" };
  wire.send({ type: "report", bootId: "boot", rejected, upstream: { state: "up" } });
}

test("an upgrade rolls in batches, halts at a failed one, and goes on after a restart", {
  skip: !stage && "no Kubernetes",
}, async (t) => {
  const { cluster } = stage;
  const [sick, cold, first, second, late, old] = [
    await scene(t, cluster),
    await scene(t, cluster),
    await scene(t, cluster),
    await scene(t, cluster),
    await scene(t, cluster),
    await scene(t, cluster),
  ];
  const imageOf = async (s: typeof sick) =>
    (await s.get("deployment", "mcp-files")).spec.template.spec.initContainers[0].image;
  const halted = async () =>
    /^mcp_operator_upgrade_halted (\d)/m.exec(await (await fetch(`${stage.operator.adminUrl}/metrics`)).text())![1];
  const install = async (image: string) => {
    await stage.operator.stop("SIGTERM");
    stage.operator = await stage.launch({ "gateway-image": image, "upgrade-batch-size": 1 });
  };
  await cluster.apply(sick.server(), cold.server({ replicas: 0 }), first.server(), second.server(), old.server());
  const [[firstSidecar], [secondSidecar]] = await Promise.all([first.sidecars(), second.sidecars()]);
  for (const s of [first, second])
    await until(async () => (await s.reaches("server", "Ready=True/ProviderReady")).availableReplicas === 1);
  for (const s of [sick, cold, old]) await until(() => imageOf(s));
  const original = await imageOf(first);

  await install("localhost/broken:2");
  const broken = await first.nextPod(firstSidecar.pod);
  await second.reaches("server", "GatewayUpgraded=False/AwaitingTurn");
  await first.looks("server", "InProgress", "Unschedulable");
  await setPodStatus(cluster, broken, {
    initContainerStatuses: [
      {
        name: "gateway",
        image: "localhost/broken:2",
        imageID: "",
        ready: false,
        restartCount: 0,
        state: { waiting: { reason: "ErrImagePull" } },
      },
    ],
  });
  await first.reaches("server", "GatewayUpgraded=False/UpgradeFailed");
  await eventually(async () =>
    assert.match((await first.events("MCPServer", "UpgradeHalted"))[0].note, /cannot pull.*broken:2/),
  );

  await install("localhost/broken:2");
  await until(async () => (await halted()) === "1");
  await cluster.apply(late.server(), cold.server({ replicas: 0, args: ["edited"] }));
  await until(async () => (await imageOf(late)) === "localhost/broken:2");
  for (const s of [second, sick, cold]) {
    await s.reaches("server", "GatewayUpgraded=False/UpgradeHalted");
    assert.equal(await imageOf(s), original);
  }
  assert.deepEqual((await cold.get("deployment", "mcp-files")).spec.template.spec.containers[0].args, ["edited"]);
  await second.looks("server", "Current", "ProviderReady");

  // A sidecar that rejects its snapshot serves nothing, so its server waits for no batch.
  await old.reaches("server", "GatewayUpgraded=False/UpgradeHalted");
  await rejectIn(t, (await podsOf(cluster, old.namespace, "files"))[0]);
  await until(async () => (await imageOf(old)) === "localhost/broken:2");
  assert.equal(await imageOf(second), original);

  await install("localhost/mended:3");
  const mended = await first.nextPod(firstSidecar.pod, broken);
  await setPodStatus(cluster, mended, {
    phase: "Running",
    conditions: [{ type: "Ready", status: "True" }],
  });
  await first.looks("server", "InProgress", "AwaitingAcknowledgement");
  await second.reaches("server", "GatewayUpgraded=False/AwaitingTurn");
  assert.equal(await imageOf(second), original);
  await rejectIn(t, mended);
  await first.reaches("server", "GatewayUpgraded=False/UpgradeFailed");
  await first.sidecarIn(mended);
  await second.sidecarIn(await second.nextPod(secondSidecar.pod));
  for (const s of [first, second, sick, cold, late]) {
    await eventually(async () => {
      assert.equal(await imageOf(s), "localhost/mended:3");
      assert.ok((await s.get("server")).status.conditions.every(({ type }) => type !== "GatewayUpgraded"));
    });
  }
  assert.equal(await halted(), "0");
});
