import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { startPlayers } from "./play.ts";
import { SCENES } from "./scenes.ts";
import { describe } from "./schedule.ts";
import { untilDeadline, startWorld } from "./world.ts";

/** The first round: a seed in each scene. */
const SEEDS = SCENES.map((_, at) => at + 1);
/** Beside other tests a leader stalls for long enough to lose a shorter Lease, again and again. */
const LEASE_SECONDS = 10;

const directory = mkdtempSync(join(tmpdir(), "hangar-chaos-"));
const world = await startWorld(directory, LEASE_SECONDS);
after(async () => {
  await world?.stop();
  rmSync(directory, { recursive: true });
});

test("faults under traffic and edits", { skip: !world && "no Kubernetes" }, async (t) => {
  assert.ok(world);
  const { warmUps, playRound, playerOf } = await startPlayers(world);
  for (const { problems } of warmUps) assert.deepEqual(problems, []);

  for (const [at, { problems }] of (await playRound(SEEDS)).entries())
    await t.test(describe(SEEDS[at]), () => assert.deepEqual(problems, []));

  await t.test("the checker catches a running sidecar that forgets its last push", async () => {
    const player = playerOf("replicas");
    const [sidecar] = player.scene.podsOf("files");
    const { dispatches } = player.scene.evidence;
    const { problems } = await player.during("planted", async () => {
      const [rejoin, before] = [sidecar.channel.cut(), dispatches.length];
      sidecar.order({ isForgetful: true });
      (await sidecar.kill())();
      await untilDeadline("the bug to show", () => {
        player.scene.read();
        return dispatches.slice(before).some(({ tool }) => tool === "delete_file");
      });
      rejoin();
    });
    const rules = new Set(problems.map((problem) => problem.split(":")[0]));
    assert.deepEqual(rules, new Set(["denied-dispatched", "no-going-back"]));
  });
});
