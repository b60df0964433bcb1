import assert from "node:assert/strict";
import { test } from "node:test";
import { restoreObjects } from "../../cli/backup/objects.ts";
import { BrokerKeys } from "../../control/broker/keys.ts";
import { BROKER_NAME } from "../../lib/broker/protocol.ts";
import { BrokerKeysSecret } from "../../operator/broker/keys-secret.ts";
import { Children } from "../../operator/controllers/workload/children.ts";
import { Keyring } from "../../operator/identity/keyring.ts";
import { Rotations } from "../../operator/rotation/rotations.ts";
import { server } from "../support/manifests.ts";

/** Holds one Secret. */
function clientWith(secret?: object): any {
  return { get: async () => secret, save: async (_, saved) => (secret = saved) };
}

test("asking again for a rotation that is under way does not lower the fleet's revision", async () => {
  const keyring = await Keyring.load(clientWith(), "hangar-system");
  const workload: any = server();
  let workloads = [workload];
  const parts = { keyring, caches: { workloads: () => workloads }, recordAction() {}, recorder: { record() {} } };
  const rotations = new Rotations(parts as any);
  await rotations.start("ca", false, "ann");
  await rotations.start(workload, true, "bob");
  const pushed = keyring.revision;
  workloads = [];
  await rotations.start("ca", false, "ann");
  assert.equal(keyring.revision, pushed);

  await rotations.start("arguments", false, "ann");
  await rotations.start("checkpoints", false, "ann");
  assert.deepEqual(keyring.rotatedNames.toSorted(), ["arguments", "ca", "checkpoints"]);
});

test("a restore of a rotated broker key keeps the key that the new cluster already uses", async () => {
  const [liveKey, savedKey] = [BrokerKeys.newKey(), BrokerKeys.newKey()];
  const namespace = "hangar-system";
  const secret = (uid: string, data: object) => ({
    apiVersion: "v1",
    kind: "Secret",
    metadata: { namespace, name: `${BROKER_NAME}-keys`, uid },
    data,
  });
  let live = secret("new", { keys: btoa(liveKey) });
  const kubectl: any = { find: async () => [live], write: async (_, [written = live]) => (live = written) };
  const objects = [secret("old", { keys: btoa(savedKey), revision: btoa("7") })];
  await restoreObjects(kubectl, { objects, namespace } as any);

  const read = new BrokerKeysSecret(clientWith(live), namespace);
  await read.read(false, { current: { generation: 1, secret: savedKey }, revision: 7 });
  assert.equal(read.keys?.text, liveKey + savedKey);
});

test("a workload that gets no new Deployment still gets its keys, if it has pods", async () => {
  const applied: string[] = [];
  for (const deployment of [undefined, {}]) {
    const children = new Children({
      caches: { deploymentOf: () => deployment },
      store: { snapshotMaps: { checkName() {} } },
      networkPolicies: { apply() {} },
      packages: { refusal() {} },
      deployments: {
        removeOrphans() {},
        scale() {},
        applyKeys: () => applied.push(deployment ? "with pods" : "with none"),
      },
      trustedNetworks: [],
    } as any);
    await children.apply({ resource: server(), wanted: { snapshot: { policies: [] } } } as any);
  }
  assert.deepEqual(applied, ["with pods"]);
});
