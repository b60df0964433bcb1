import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { pino } from "pino";
import { controlPlaneOver, type TestControlPlane } from "../support/control-plane.ts";
import { summarizeServer } from "../../control/summarize/server.ts";
import { contentId } from "../../policy/hash.ts";
import { memoryStore } from "../support/aggregator.ts";
import { guardedMock, SERVER } from "../support/gateway.ts";
import { policy, server } from "../support/manifests.ts";
import { stateless, toolCall } from "../support/raw-client.ts";
import { eventually, until } from "../support/wait.ts";

const TOOLS = ["echo", "read_file", "write_file"];

const blockOn = (tool: string, spec = {}): any => ({
  kind: "MCPBlock",
  metadata: { name: tool, namespace: "team-a", uid: `uid-${tool}`, generation: 1 },
  spec: { tools: [tool], ...spec },
});
const denying = (deny: string[], generation = 1) => policy("guard", { tools: { allow: ["*"], deny } }, { generation });

/** A sidecar under a control plane whose store has begun to refuse every write. */
async function failingStore(t: TestContext, spec = {}) {
  const { store, world } = memoryStore({ servers: [server("files", spec)], policies: [denying([])], blocks: [] });
  const { sidecar, server: upstream, client } = await guardedMock(t, { bare: true, mock: { tools: TOOLS } });
  const { publish, published, isCurrent } = store;
  let control: TestControlPlane;
  let report: any;
  /** Waits for a pass, and until the sidecar has reported what it holds. */
  const settle = async () => {
    await control.compiler.refresh();
    await until(() => report === undefined || report.applied?.snapshotId === contentId(sidecar.inner.snapshot!));
  };
  /** Starts a control plane that knows only the store. As in a cluster, sidecars connect after its first pass. */
  const lead = async (beforeConnecting = async () => {}) => {
    await control?.stop();
    control = controlPlaneOver(store, pino({ enabled: false }));
    await control.compiler.refresh();
    await beforeConnecting();
    const link = control.sidecars.attach({ serverUid: SERVER.uid, namespace: "team-a", replica: "pod" }, (push) =>
      sidecar.inner.receive(structuredClone(push)),
    );
    sidecar.inner.connect((message) => link.receive((report = structuredClone(message))));
    await settle();
  };
  t.after(() => control.stop());
  await lead();
  store.publish = () => Promise.reject(new Error("exceeded quota"));

  const change = async (next: object) => {
    Object.assign(world, next);
    await settle();
  };
  /** Calls every tool, and gives those that the server saw. */
  const served = async () => {
    const before = upstream.toolCalls.length;
    for (const tool of TOOLS) await client.send(...stateless(toolCall(tool)));
    return upstream.toolCalls.slice(before).map(({ name }) => name);
  };
  const condition = (type: string) => {
    const sidecars = [{ name: "pod", ready: true, report }];
    const facts = { view: control.compiler.servers()[0], sidecars, availableReplicas: 1, workloadProblems: [] };
    const found = summarizeServer(facts, new Date()).conditions?.find((each) => each.type === type);
    return `${found?.status}/${found?.reason}`;
  };
  /** Mends the store, and checks that it and the sidecar then agree on what the resources call for. */
  const recover = async () => {
    Object.assign(store, { publish, published, isCurrent });
    await settle();
    const { snapshotId, revision } = (await published(world.servers[0]))!;
    assert.equal(snapshotId, control.compiler.servers()[0].wanted.snapshotId);
    await eventually(() => assert.partialDeepStrictEqual(report.applied, { snapshotId, revision }));
  };
  return { store, world, sidecar, lead, change, served, condition, recover, publish };
}

test("a block arrives and is lifted while nothing can be stored", async (t) => {
  const s = await failingStore(t);
  await s.change({ blocks: [blockOn("echo")] });
  assert.deepEqual(await s.served(), ["read_file", "write_file"]);
  assert.equal(s.condition("Ready"), "False/SnapshotNotStored");

  s.store.isCurrent = async () => false;
  await s.change({ blocks: [] });
  assert.deepEqual(await s.served(), ["read_file", "write_file"], "a lagging watch lifts nothing");
  s.store.isCurrent = async () => true;
  await s.change({});
  assert.deepEqual(await s.served(), TOOLS);
  await s.recover();
});

test("a block arrives while the store cannot be read, or does not answer", async (t) => {
  const s = await failingStore(t);
  s.store.published = () => Promise.reject(new Error("forbidden"));
  await s.change({ blocks: [blockOn("echo")] });
  await s.change({ blocks: [blockOn("echo"), blockOn("read_file")] });
  assert.deepEqual(await s.served(), ["write_file"]);

  const { promise, resolve } = Promise.withResolvers<void>();
  t.after(() => resolve());
  s.store.publish = () => promise.then(() => Promise.reject(new Error("timed out")));
  const changed = s.change({ blocks: TOOLS.map((tool) => blockOn(tool)) });
  await eventually(async () => assert.deepEqual(await s.served(), [])).finally(resolve);
  await changed;
  await s.recover();
});

test("a block takes no unstored rule with it, and stays while the edit that replaces it cannot be stored", async (t) => {
  const s = await failingStore(t);
  await s.change({ blocks: [blockOn("echo")], policies: [denying(["echo", "write_file"], 2)] });
  assert.deepEqual(await s.served(), ["read_file", "write_file"]);
  await s.change({ blocks: [] });
  assert.deepEqual(await s.served(), ["read_file", "write_file"]);
  await s.lead();
  assert.deepEqual(await s.served(), ["read_file", "write_file"]);
  await s.recover();
  assert.deepEqual(await s.served(), ["read_file"]);
});

test("a new leader keeps, adds to and lifts the blocks that the last one could not store", async (t) => {
  const s = await failingStore(t);
  await s.change({ blocks: [blockOn("write_file")] });
  await s.change({ blocks: [blockOn("echo")] });
  await s.lead();
  assert.deepEqual(await s.served(), ["read_file", "write_file"]);

  s.world.blocks = [blockOn("echo"), blockOn("read_file")];
  await s.lead();
  assert.deepEqual(await s.served(), ["write_file"]);

  s.world.blocks = [];
  s.store.isCurrent = async () => false;
  await s.lead();
  assert.deepEqual(await s.served(), ["write_file"]);
  s.store.isCurrent = async () => true;
  await s.change({});
  assert.deepEqual(await s.served(), TOOLS);
  await s.recover();
});

test("a new leader denies everything rather than replace unstored rules that it does not know", async (t) => {
  const s = await failingStore(t);
  await s.change({ blocks: [blockOn("echo")] });
  await s.change({ blocks: [], policies: [denying(["echo"], 2)] });
  // Its revisions are ahead of the sidecar's by the time that it connects.
  s.world.blocks = [blockOn("read_file")];
  await s.lead(() => s.change({ blocks: [blockOn("read_file"), blockOn("other")] }));
  assert.deepEqual(await s.served(), []);
  assert.equal(s.sidecar.verdicts().at(-1).rule.source, "default:snapshot-not-stored");
  await s.recover();
  assert.deepEqual(await s.served(), ["write_file"]);
});

test("a block arrives though the stored snapshot is gone and the leader is new", async (t) => {
  const s = await failingStore(t);
  s.store.published = async () => undefined;
  s.world.blocks = [blockOn("echo")];
  await s.lead();
  assert.deepEqual(await s.served(), ["read_file", "write_file"]);
  await s.recover();
});

test("a write that failed but was stored takes no revision twice", async (t) => {
  const s = await failingStore(t);
  s.store.publish = (workload, versioned) =>
    s.publish(workload, versioned).then(() => Promise.reject(new Error("cut")));
  await s.change({ blocks: [blockOn("echo")], policies: [denying(["write_file"], 2)] });
  await s.change({});
  assert.deepEqual(await s.served(), ["read_file"]);
  await s.recover();
});

test("a server closes while nothing can be stored, and does not reopen on older rules", async (t) => {
  const s = await failingStore(t, { requiredPolicies: ["guard"] });
  await s.change({ policies: [] });
  assert.deepEqual(await s.served(), []);
  await s.change({ policies: [denying(["echo"], 2)] });
  assert.deepEqual([await s.served(), s.condition("Closed")], [[], "True/Closed"]);
  await s.lead();
  assert.deepEqual(await s.served(), []);
  await s.recover();
  assert.deepEqual(await s.served(), ["read_file", "write_file"]);
});

test("a server is not called closed before its sidecars have said so", async (t) => {
  const s = await failingStore(t, { requiredPolicies: ["guard"] });
  t.mock.method(s.sidecar.inner, "receive", () => {});
  await s.change({ policies: [] });
  assert.equal(s.condition("Closed"), "False/AwaitingAcknowledgement");
});
