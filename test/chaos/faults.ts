import { readFileSync } from "node:fs";
import { NEWCOMERS } from "./callers.ts";
import { Client } from "./client.ts";
import type { Scene } from "./scene.ts";
import type { ControlFaultName, Fault, SceneFaultName } from "./schedule.ts";
import { blockAsleep, raceWithSleep } from "./sleep-faults.ts";
import type { Supervised } from "./supervised.ts";
import type { Users } from "./users.ts";
import { untilDeadline, type World } from "./world.ts";

export type Heal = () => unknown;

const NEWCOMER_CALL_MS = 400;

const all = (heals: Heal[]) => () => heals.forEach((heal) => heal());
const leaderOf = (world: World) => untilDeadline("a leader", () => world.leader());
const among = <T>(choices: T[], { target }: Fault) => choices[target % choices.length];

/** Another fault may have it down just now. */
const running = <T extends Supervised>(choices: () => T[], fault: Fault) =>
  untilDeadline("a process to run", () => among(choices(), fault)?.child && among(choices(), fault));
const sidecar = (scene: Scene, fault: Fault) => running(() => scene.podsOf(...scene.servers), fault);
const gateway = (scene: Scene, fault: Fault) => running(() => scene.podsOf(...scene.gateways), fault);
const server = (scene: Scene, fault: Fault) => running(scene.serverContainers, fault);
const loggingTo = (kind: string, scene: Scene, fault: Fault) =>
  running(() => scene.podsOf(...scene.servers).filter(({ logsTo }) => logsTo === kind), fault);

function skew(one: Supervised, skewMs: number): Heal {
  one.order({ skewMs });
  return () => one.order({ skewMs: 0 });
}

function killAtPush(one: Supervised): Heal {
  const { child } = one;
  one.order({ diesAtPush: true });
  return async () => {
    await untilDeadline("a push to kill the sidecar", () => one.child !== child);
    one.order({ diesAtPush: false });
  };
}

/** Kills every other process of each stdio server, busy or idle, and again as the fault ends. */
function killProcesses(scene: Scene, { target }: Fault): Heal {
  const kill = () => {
    for (const { pid } of scene.serverContainers().flatMap(({ child }) => child ?? [])) {
      try {
        const children = readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").match(/\d+/g) ?? [];
        for (const child of children.filter((_, at) => (at + target) % 2 === 0)) process.kill(Number(child), "SIGKILL");
      } catch (error: any) {
        if (error.code !== "ESRCH" && error.code !== "ENOENT") throw error;
      }
    }
  };
  kill();
  return kill;
}

/** Newcomers fill a server, while the regular clients leave theirs idle there, so that those are evicted. */
function crowd(scene: Scene, fault: Fault, users: Users): Heal {
  const full = among(
    scene.servers.filter((name) => scene.evidence.servers[name].isolation !== "Shared"),
    fault,
  );
  const resume = users.rest((_client, called) => called === full);
  const workload = among(scene.gateways, fault) ?? full;
  const newcomers = NEWCOMERS.map((caller) => new Client(scene, { caller, workload, hasSession: true }));
  const calling = setInterval(() => newcomers.forEach((client) => void client.call(full, "echo")), NEWCOMER_CALL_MS);
  return async () => {
    clearInterval(calling);
    resume();
    await Promise.all(newcomers.map((client) => client.endSession()));
  };
}

function endSessions({ clients }: Users, { target }: Fault): Heal {
  const end = (half: number) => clients.forEach((client, at) => (at + half) % 2 === 0 && void client.endSession());
  end(target);
  return () => end(target + 1);
}

/** Each makes its fault, and gives what ends it. */
export const CONTROL_STRIKES: Record<ControlFaultName, (world: World, fault: Fault<unknown>) => Heal | Promise<Heal>> =
  {
    "kill-leader": async (world) => (await leaderOf(world)).kill(),
    "pause-leader": async (world) => (await leaderOf(world)).pause(),
    "kill-operators": async ({ operators }) => all(await Promise.all(operators.map((one) => one.kill()))),
    "pause-operators": ({ operators }) => all(operators.map((one) => one.pause())),
    "kill-api-server": ({ cluster }) =>
      cluster.command("api-signal", "KILL").then(() => () => cluster.command("api-restart")),
    "pause-api-server": ({ cluster }) =>
      cluster.command("api-signal", "STOP").then(() => () => cluster.command("api-signal", "CONT")),
    "skew-leader": async (world, { skewMs }) => skew(await leaderOf(world), skewMs),
    none: () => () => {},
  };

export const STRIKES: Record<SceneFaultName, (scene: Scene, fault: Fault, users: Users) => Heal | Promise<Heal>> = {
  "kill-sidecar": async (scene, fault) => (await sidecar(scene, fault)).kill(),
  "kill-sidecar-at-push": async (scene, fault) => killAtPush(await sidecar(scene, fault)),
  "pause-sidecar": async (scene, fault) => (await sidecar(scene, fault)).pause(),
  "skew-sidecar": async (scene, fault) => skew(await sidecar(scene, fault), fault.skewMs),
  "cut-channel": async (scene, fault) => (await sidecar(scene, fault)).channel.cut(),
  "delay-channel": async (scene, fault) => (await sidecar(scene, fault)).channel.delay(fault.forMs),
  "fill-log": async (scene, fault) => (await loggingTo("file", scene, fault)).fillLog(),
  "stall-log": async (scene, fault) => (await loggingTo("pipe", scene, fault)).output!.stall(),
  "kill-server": async (scene, fault) => (await server(scene, fault)).kill(),
  "pause-server": async (scene, fault) => (await server(scene, fault)).pause(),
  "kill-processes": killProcesses,
  "kill-gateway": async (scene, fault) => (await gateway(scene, fault)).kill(),
  "pause-gateway": async (scene, fault) => {
    const paused = await gateway(scene, fault);
    return all([scene.noteCutOff(paused.workload), paused.pause()]);
  },
  "cut-gateway-channel": async (scene, fault) => (await gateway(scene, fault)).channel.cut(),
  "cut-link": ({ services }, fault) => among(services, fault).cut(),
  "delay-link": ({ services }, fault) => among(services, fault).delay(fault.forMs / 4),
  crowd,
  "race-with-sleep": (scene, fault, users) => raceWithSleep(scene, users, among(scene.servers, fault), fault.forMs),
  "block-asleep": (scene, fault, users) => blockAsleep(scene, users, among(scene.servers, fault)),
  "abandon-calls": (_scene, _fault, users) => users.abandonCalls(),
  "end-sessions": (_scene, fault, users) => endSessions(users, fault),
};
