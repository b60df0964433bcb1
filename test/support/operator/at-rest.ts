import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { TYPES } from "../../../operator/kube/objects.ts";
import { eventually, type startStage, until } from "./scene.ts";

type Stage = NonNullable<Awaited<ReturnType<typeof startStage>>>;

/** Several times the longest that the operator gathers changes before a first write. */
const QUIET_MS = 1500;
const POKES = 20;

/** Lets the operator finish, and then forgets its writes. A status that a test has seen need not be the last of them. */
export async function forgetWrites({ proxy }: Stage): Promise<void> {
  await eventually(async () => {
    proxy.writes.length = 0;
    await sleep(QUIET_MS);
    assert.deepEqual(proxy.writes, []);
  });
}

/** Has the server `files` reconciled again and again, with nothing to do. */
export async function assertAtRest(stage: Stage, namespace: string): Promise<void> {
  const reconciles = async () => {
    const metrics = await (await fetch(`${stage.operator.adminUrl}/metrics`)).text();
    return Number(/reconcile_total\{controller="mcpserver",result="success"\} (\d+)/.exec(metrics)![1]);
  };
  await forgetWrites(stage);
  for (let round = 1; round <= POKES; round++) {
    const before = await reconciles();
    const metadata = { name: "files", namespace, annotations: { poke: `${round}` } };
    await stage.cluster.admin.apply(TYPES.server, { metadata }, { force: true });
    await until(async () => (await reconciles()) > before);
  }
  assert.deepEqual(stage.proxy.writes, []);
}
