import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate as settled } from "node:timers/promises";
import { WorkQueue } from "../../control/work-queue.ts";

/** A queue whose runs end when the test says so. */
function manualQueue(options = {}) {
  const started: string[] = [];
  const errors: string[] = [];
  const running = new Map<string, PromiseWithResolvers<void>>();
  const queue = new WorkQueue({
    concurrency: 2,
    run(key) {
      started.push(key);
      running.set(key, Promise.withResolvers());
      return running.get(key)!.promise;
    },
    onError: (key, error) => errors.push(`${key}: ${error}`),
    ...options,
  });
  async function add(...keys: string[]) {
    for (const key of keys) queue.add(key);
    await settled();
  }
  async function finish(key: string, error?: string) {
    running.get(key)![error ? "reject" : "resolve"](error as any);
    await settled();
  }
  return { queue, started, errors, add, finish };
}

test("repeats merge, and no more keys run at once than allowed", async () => {
  const { started, add, finish } = manualQueue();
  await add("a", "a", "b", "c", "c");
  assert.deepEqual(started, ["a", "b"]);
  await finish("a");
  await finish("b");
  await finish("c");
  assert.deepEqual(started, ["a", "b", "c"]);
});

test("a key added while it runs gets one more run, afterwards, and holds up no other key", async () => {
  const { started, add, finish } = manualQueue();
  await add("a");
  await add("a", "a", "b");
  assert.deepEqual(started, ["a", "b"]);
  await finish("a");
  await finish("a");
  assert.deepEqual(started, ["a", "b", "a"]);
});

test("the delay doubles with each failure up to its cap, and a success resets it", async (t) => {
  t.mock.timers.enable({ apis: ["setTimeout"] });
  const { started, errors, add, finish } = manualQueue({ firstRetryMs: 100, longestRetryMs: 300 });
  async function failsAndRunsAgainAfter(delayMs: number) {
    await finish("a", "broken");
    const runs = started.length;
    t.mock.timers.tick(delayMs - 1);
    await settled();
    assert.equal(started.length, runs);
    t.mock.timers.tick(1);
    await settled();
    assert.equal(started.length, runs + 1);
  }
  await add("a");
  for (const delayMs of [100, 200, 300, 300]) await failsAndRunsAgainAfter(delayMs);
  await finish("a");
  await add("a");
  await failsAndRunsAgainAfter(100);
  assert.deepEqual(errors, Array(5).fill("a: broken"));
});

test("of several delays for a key, only the shortest runs it", async (t) => {
  t.mock.timers.enable({ apis: ["setTimeout"] });
  const { queue, started, finish } = manualQueue();
  for (const delayMs of [600_000, 1000, 900_000]) queue.addAfter("a", delayMs);
  t.mock.timers.tick(1000);
  await settled();
  await finish("a");
  t.mock.timers.tick(900_000);
  await settled();
  assert.deepEqual(started, ["a"]);
});

test("stopping waits for what runs, and drops the rest", async () => {
  const { queue, started, add, finish } = manualQueue({ concurrency: 1 });
  await add("a", "b");
  let stopped = false;
  void queue.stop().then(() => (stopped = true));
  await add("c");
  assert.equal(stopped, false);
  await finish("a");
  assert.equal(stopped, true);
  assert.deepEqual(started, ["a"]);
});

test("the queue is idle only once the last waiting key has run", async () => {
  const { queue, add, finish } = manualQueue({ concurrency: 1 });
  await queue.idle();
  await add("a", "b");
  let idle = false;
  void queue.idle().then(() => (idle = true));
  await finish("a");
  assert.equal(idle, false);
  await finish("b");
  assert.equal(idle, true);
});
