import assert from "node:assert/strict";
import { test } from "node:test";
import { podProblem } from "../../../../operator/controllers/workload/pod-problems.ts";

const NOW = Date.parse("2026-01-01T12:00:00Z");
const ago = (seconds: number) => new Date(NOW - seconds * 1000).toISOString();
const problemOf = (container: object) =>
  podProblem(
    [
      {
        metadata: { name: "pod" },
        status: {
          containerStatuses: [{ name: "server", image: "a", restartCount: 2, ready: false, ...container } as any],
        },
      },
    ],
    NOW,
  );
const crash = { terminated: { exitCode: 3, startedAt: ago(12), finishedAt: ago(10) } };

test("the words stay the same through the phases of a crash loop and of a failing pull", () => {
  const loop = problemOf({ state: crash });
  assert.equal(loop?.reason, "CrashLoop");
  for (const state of [
    { waiting: { reason: "CrashLoopBackOff", message: "back-off 40s" } },
    { running: { startedAt: ago(1) } },
  ])
    assert.deepEqual(problemOf({ state, lastState: crash, restartCount: 9 }), loop);
  const [failed, backingOff] = ["ErrImagePull", "ImagePullBackOff"].map((reason) =>
    problemOf({ state: { waiting: { reason, message: reason } } }),
  );
  assert.equal(failed?.reason, "ImagePullFailed");
  assert.deepEqual(backingOff, failed);
});

test("a single crash, a recovery and a crash after a long run are no loop", () => {
  assert.equal(problemOf({ state: crash, restartCount: 0 }), undefined);
  assert.equal(problemOf({ state: { running: { startedAt: ago(300) } }, lastState: crash }), undefined);
  assert.equal(problemOf({ state: { terminated: { ...crash.terminated, startedAt: ago(86_400) } } }), undefined);
});

test("a server that keeps exiting with code 0 is told how to declare stdio", () => {
  const clean = { state: { terminated: { ...crash.terminated, exitCode: 0, reason: "Completed" } } };
  assert.match(problemOf(clean)!.message, /declared as HTTP, so write transport: \{type: Stdio\}/);
  for (const other of [{ state: crash }, { ...clean, name: "gateway" }])
    assert.doesNotMatch(problemOf(other)!.message, /Stdio/);
});
