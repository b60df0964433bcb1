import assert from "node:assert/strict";
import { test } from "node:test";
import { pino } from "pino";
import { controlPlaneOver } from "../support/control-plane.ts";
import { summarizePolicy } from "../../control/summarize/policy.ts";
import { summarizeServer } from "../../control/summarize/server.ts";
import { compiled, policy, server } from "../support/manifests.ts";

const STRICT = policy("a", { tools: { deny: ["x"] } });

function sidecarOn(snapshotId: string, policyIds: string[]): any {
  return {
    name: "pod",
    ready: true,
    report: { applied: { revision: 1, snapshotId, policyIds }, upstream: { state: "up" } },
  };
}

test("an edit of an enforced policy is not published from a cache that lags", async (t) => {
  const published: any[] = [];
  let policies = [STRICT];
  let isCurrent = true;
  const store = {
    namespaces: () => ["team-a"],
    resources: () => ({ servers: [server()], policies, groups: [], namespaces: [] }),
    isCurrent: async () => isCurrent,
    published: async () => published.at(-1),
    publish: async (_server, versioned) => void published.push(versioned),
  };
  const control = controlPlaneOver(store as any, pino({ level: "silent" }));
  t.after(() => control.stop());
  await control.compiler.refresh();

  policies = [policy("a", { defaultAction: "Allow" }, { generation: 2 })];
  isCurrent = false;
  await control.compiler.refresh();
  assert.equal(published.length, 1);
  isCurrent = true;
  await control.compiler.refresh();
  assert.equal(published.length, 2);
});

test("a failure to publish stands through the next attempt, until one succeeds or none is needed", async (t) => {
  let policies = [STRICT];
  let isCurrent = true;
  const failure = () => control.compiler.servers()[0].publishError;
  const seenMeanwhile: unknown[] = [];
  const store = {
    namespaces: () => ["team-a"],
    resources: () => ({ servers: [server()], policies, groups: [], namespaces: [] }),
    isCurrent: async () => seenMeanwhile.push(failure()) && isCurrent,
    published: async () => undefined,
    publish: async () => {},
  };
  const control = controlPlaneOver(store as any, pino({ level: "silent" }));
  t.after(() => control.stop());
  await control.compiler.refresh();

  for (const mend of [() => (policies = [STRICT]), () => (isCurrent = true)]) {
    [policies, isCurrent] = [[], false];
    await control.compiler.refresh();
    await control.compiler.refresh();
    assert.match(String(seenMeanwhile.at(-1)), /waiting for the watches/);
    mend();
    await control.compiler.refresh();
    assert.equal(failure(), undefined);
  }
});

test("a server is called governed only once its sidecars have acknowledged an enforced policy", () => {
  const reasonFor = (mode: string, isAcknowledged: boolean) => {
    const [wanted] = compiled({ policies: [policy("a", { mode })] }).snapshots.values();
    const sidecars = [sidecarOn(isAcknowledged ? wanted.snapshotId : "old", [])];
    const facts = { view: { resource: server(), wanted }, sidecars, availableReplicas: 1, workloadProblems: [] };
    return summarizeServer(facts, new Date()).conditions?.find(({ type }) => type === "Closed")?.reason;
  };
  assert.equal(reasonFor("Enforce", false), "AwaitingAcknowledgement");
  assert.equal(reasonFor("Enforce", true), "Governed");
  assert.equal(reasonFor("Audit", true), "AuditOnly");
});

test("the same rule set in an earlier snapshot is no acknowledgement of a reverted policy", () => {
  const [reverted] = compiled({ policies: [STRICT] }).policies.values();
  const countOn = (snapshotId: string) =>
    summarizePolicy(reverted, [sidecarOn(snapshotId, [reverted.inForce!.policyId])], new Set(["new"]), new Date())
      .acknowledgedReplicas;
  assert.deepEqual([countOn("old"), countOn("new")], [0, 1]);
});
