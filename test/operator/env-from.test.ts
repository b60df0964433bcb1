import assert from "node:assert/strict";
import { test } from "node:test";
import { TYPES } from "../../operator/kube/objects.ts";
import { serverContainer } from "../../operator/manifests/server-container.ts";
import { container, INSTALLATION, manifestOf, serverOf } from "../support/operator/pod-specs.ts";
import { eventually, scene, startStage } from "../support/operator/scene.ts";

const stage = (await startStage({ "reserved-secret": "database" }))!;
const options = { skip: !stage && "no Kubernetes" };
const envFrom = [{ secretRef: { name: "vendor" }, prefix: "V_" }, { configMapRef: { name: "absent", optional: true } }];

test("a contained server's proxy variables stay in env, which wins over envFrom", () => {
  const built = (spec: object) => serverContainer(serverOf(container(spec)), INSTALLATION, "proxy.hangar.svc:3128");
  assert.ok(built({}).env!.some(({ name }) => name === "HTTPS_PROXY"));
  assert.deepEqual(built({ envFrom }), { ...built({}), envFrom });
});

test("only the server's container gets envFrom, and any changed key rolls the pod", options, async (t) => {
  const { cluster } = stage;
  const s = await scene(t, cluster);
  const secret = (stringData: object) =>
    cluster.apply({
      apiVersion: "v1",
      kind: "Secret",
      metadata: { name: "vendor", namespace: s.namespace },
      stringData,
    });
  await cluster.apply(s.server({ envFrom }));
  assert.match(
    await s.looks("server", "InProgress", "ReferenceNotFound"),
    /spec\.envFrom\[0\]\.secretRef: there is no Secret 'vendor'/,
  );
  await secret({ TOKEN: "one" });
  const first = await s.nextPod();
  const holders = [...first.spec.initContainers, ...first.spec.containers].filter((one) => one.envFrom);
  assert.deepEqual(
    holders.map((one) => [one.name, one.envFrom]),
    [["server", envFrom]],
  );
  await secret({ TOKEN: "one", ADDED: "two" });
  await s.nextPod(first);

  const stdio = {
    command: ["serve"],
    transport: { type: "Stdio" },
    auth: { apiKeys: [{ principal: "ann", sha256: "0".repeat(64) }] },
  };
  await cluster.apply(s.server({ envFrom, ...stdio, userSecrets: [{ env: "V_TOKEN" }] }));
  assert.match(await s.looks("server", "Failed", "VariableConflict"), /sets V_TOKEN, which userSecrets names too/);
});

test("a server in the operator's namespace gets no pod with the database's Secret", options, async () => {
  const { cluster } = stage;
  const namespace = "hangar-system";
  const metadata = (name: string) => ({ name, namespace });
  await cluster.apply(
    {
      apiVersion: "v1",
      kind: "Secret",
      metadata: metadata("database"),
      stringData: { url: "postgresql://db.example" },
    },
    { ...manifestOf(container({ envFrom: [{ secretRef: { name: "database" } }] })), metadata: metadata("files") },
  );
  await eventually(async () => {
    const { status } = await cluster.admin.get<any>(TYPES.server, metadata("files"));
    assert.match(
      JSON.stringify(status.conditions),
      /spec\.envFrom\[0\]\.secretRef: the chart's values name that Secret/,
    );
  });
  assert.equal(await cluster.admin.get(TYPES.deployment, metadata("mcp-files")), undefined);
});
