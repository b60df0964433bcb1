import { setTimeout as sleep } from "node:timers/promises";
import { TYPES } from "../../operator/kube/objects.ts";
import { CALLERS } from "./callers.ts";
import { now } from "./clock.ts";
import type { Scene } from "./scene.ts";
import { IDLE_TTL_MS } from "./scenes.ts";
import type { Fault } from "./schedule.ts";
import type { Users } from "./users.ts";
import { untilDeadline } from "./world.ts";

/** The calls of a race come from just before the end of `idleTTL` to this long after that. */
const RACE_SPAN_MS = 100;
const RACE_LEAD_MS = 20;
/** Time for a wrong wake to show, before calls come that would account for it. */
const WAKE_SHOWS_MS = 700;

const isAsleep = (scene: Scene, server: string) => scene.podsOf(server).length === 0;
const rest = (users: Users, server: string) => users.rest((_client, called) => called === server);

async function listedAsleep(scene: Scene, { clients }: Users, server: string): Promise<void> {
  const client = clients.find(({ plan }) => plan.workload === "door" && !plan.hasSession)!;
  await untilDeadline(
    `${server} to sleep, and be listed`,
    async () =>
      isAsleep(scene, server) && (await client.list()).includes(`"${server}_echo"`) && isAsleep(scene, server),
  );
}

/** A server sleeps before the control plane's fault. It is called during that, or only once a leader works again. */
export async function sleepThrough(
  scene: Scene,
  users: Users,
  fault: Fault<unknown>,
  over: Promise<void>,
  onAsleep: () => void,
) {
  const server = scene.servers[fault.target % scene.servers.length];
  const resume = rest(users, server);
  await listedAsleep(scene, users, server);
  onAsleep();
  if (fault.skewMs < 0) await sleep(fault.atMs + fault.forMs / 2);
  else {
    await over;
    const healedAt = now();
    await untilDeadline("a leader to work", () => scene.evidence.acknowledgements.at(-1)!.at > healedAt);
    await listedAsleep(scene, users, server);
  }
  resume();
}

/** Every client calls at about the moment when the server is put to sleep. */
export async function raceWithSleep(scene: Scene, users: Users, server: string, jitter: number) {
  const resume = rest(users, server);
  const { calls } = scene.evidence;
  await untilDeadline(`the calls of ${server} to end`, () =>
    calls.every((call) => call.server !== server || call.reply),
  );
  await users.clients[0].call(server, "echo");
  await sleep(IDLE_TTL_MS - RACE_LEAD_MS + (jitter % RACE_SPAN_MS));
  for (const client of users.clients) void client.call(server, "echo");
  resume();
  return () => {};
}

/** Blocks a caller while the server sleeps. Its calls leave that asleep, and are refused too once others wake it. */
export async function blockAsleep(scene: Scene, users: Users, server: string) {
  const { admin } = scene.world.cluster;
  const resume = rest(users, server);
  await listedAsleep(scene, users, server);
  const metadata = { namespace: scene.name, name: `block-${scene.evidence.blocks.length}` };
  const spec = { principals: [CALLERS.guest.id] };
  await untilDeadline("a block to be stored", () => admin.apply<any>(TYPES.block, { metadata, spec }, { force: true }));
  await untilDeadline("the block to hold", async () => {
    const { status } = await admin.get<any>(TYPES.block, metadata);
    return status.conditions.some((one) => one.type === "Ready" && one.status === "True");
  });
  const block: Scene["evidence"]["blocks"][number] = { caller: CALLERS.guest.id, from: now() };
  scene.evidence.blocks.push(block);
  for (const client of users.clients.filter(({ plan }) => plan.caller === CALLERS.guest))
    await untilDeadline(`a blocked call to leave ${server} asleep`, async () => {
      const reply = isAsleep(scene, server) ? await client.call(server, "echo") : undefined;
      return /not found|ToolAccessDeniedError/.test(reply?.text ?? "") && isAsleep(scene, server);
    });
  await sleep(WAKE_SHOWS_MS);
  resume();
  return async () => {
    block.until = now();
    await untilDeadline("the block to be deleted", () => admin.delete(TYPES.block, { metadata }).then(() => true));
  };
}
