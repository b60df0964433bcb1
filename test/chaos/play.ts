import { setTimeout as sleep } from "node:timers/promises";
import { faultOf } from "../support/record-check.ts";
import { activity, check } from "./checker.ts";
import type { Client } from "./client.ts";
import { now } from "./clock.ts";
import { CONTROL_STRIKES, type Heal, STRIKES } from "./faults.ts";
import { type Scene, startScene } from "./scene.ts";
import { SCENES, type SceneName } from "./scenes.ts";
import { controlFaultOf, type Fault, roundOf, scheduleOf } from "./schedule.ts";
import { sleepThrough } from "./sleep-faults.ts";
import { regularClients, startUsers, type Users } from "./users.ts";
import { untilDeadline, type World } from "./world.ts";

export type Outcome = Awaited<ReturnType<Player["during"]>>;

/** The last edit is acknowledged, and each client then gets both a result and a denial from each of its servers. */
async function recovery({ evidence }: Scene, clients: Client[]): Promise<void> {
  const { generation } = evidence.edits.at(-1)!;
  await untilDeadline(
    `generation ${generation} to be acknowledged`,
    () => evidence.acknowledgements.at(-1)?.generation === generation,
  );
  const servedAgain = async (client: Client, server: string) => {
    for (const [tool, kind] of Object.entries({ echo: "result", delete_file: "denied" }))
      await untilDeadline(
        `${server} to answer ${tool} for ${JSON.stringify(client.plan)}`,
        async () => (await client.call(server, tool))?.kind === kind,
      );
  };
  await Promise.all(clients.flatMap((client) => client.servers.map((server) => servedAgain(client, server))));
}

async function suffer({ atMs, forMs }: Fault<unknown>, strike: () => Heal | Promise<Heal>): Promise<void> {
  await sleep(atMs);
  const heal = await strike();
  await sleep(forMs);
  await heal();
}

/** Plays seeds in one scene. The checker reads all its evidence each time, so a late effect is found too. */
class Player {
  readonly scene: Scene;
  readonly #clients: Client[];
  readonly #reported = new Set<string>();

  constructor(scene: Scene) {
    this.scene = scene;
    this.#clients = regularClients(scene);
  }

  /** Keeps the users at work through some trouble and the recovery from it. It passes if there is no `problem`. */
  async during(seed: string, trouble: (users: Users) => Promise<unknown>) {
    const { scene } = this;
    const { evidence } = scene;
    const marks = new Map(Object.values(evidence.logs).map((records) => [records, records.length]));
    const since = now();
    const users = startUsers(scene, this.#clients, seed);
    const found: string[] = [];
    try {
      await trouble(users);
      await users.stopEditing();
      await recovery(scene, this.#clients);
    } catch (error: any) {
      found.push(`no recovery: ${error.message}`);
    }
    await users.stop();
    scene.read();

    const { isVacuous, ...counts } = activity(evidence, since);
    if (isVacuous) found.push("vacuous: nothing was dispatched, or nothing was denied");
    const records = Object.values(evidence.logs).flatMap((log) => log.slice(marks.get(log)));
    const lasting = [
      ...check(evidence).map(({ rule, detail }) => `${rule}: ${detail}`),
      ...scene.world.crashes().map((crash) => `crash: ${crash}`),
      ...records.flatMap((record) => faultOf(record) ?? []).map((fault) => `schema: ${fault}`),
    ].filter((problem) => !this.#reported.has(problem));
    for (const problem of lasting) this.#reported.add(problem);
    return { problems: [...found, ...lasting], counts, seconds: (now() - since) / 1000 };
  }
}

/** Starts these scenes, and waits in each until all works, with no fault. */
export async function startPlayers(world: World, names: SceneName[] = SCENES.map(({ name }) => name)) {
  const plans = SCENES.filter(({ name }) => names.includes(name));
  const players = await Promise.all(plans.map(async (plan) => new Player(await startScene(world, plan))));
  const playerOf = (name: SceneName) => players.find(({ scene }) => scene.name === name)!;
  return {
    players,
    playerOf,
    warmUps: await Promise.all(players.map((player) => player.during("start", async () => {}))),
    /** Plays seeds of one round side by side. */
    playRound(seeds: number[]): Promise<Outcome[]> {
      const shared = controlFaultOf(roundOf(seeds[0]));
      // Where a server can sleep, the fault of the control plane waits until one does.
      const asleep = Promise.withResolvers<void>();
      if (!seeds.some((seed) => scheduleOf(seed).scene === "sleep") || shared.name === "none") asleep.resolve();
      const control = asleep.promise.then(() => suffer(shared, () => CONTROL_STRIKES[shared.name](world, shared)));
      const play = (seed: number) => {
        const { scene: name, faults } = scheduleOf(seed);
        const player = playerOf(name);
        const strike = (fault: Fault, users: Users) =>
          suffer(fault, () => STRIKES[fault.name](player.scene, fault, users));
        const sleeping = (users: Users) =>
          name === "sleep" &&
          sleepThrough(player.scene, users, shared, control, asleep.resolve).finally(asleep.resolve);
        return player.during(String(seed), (users) =>
          Promise.all([control, sleeping(users), ...faults.map((one) => strike(one, users))]),
        );
      };
      return Promise.all(seeds.map(play));
    },
  };
}
