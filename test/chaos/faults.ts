import type { Fault, FaultName } from "./schedule.ts";
import type { Supervised } from "./supervised.ts";
import { patiently, type World } from "./world.ts";

type Heal = () => unknown;

const all = (heals: Heal[]) => () => heals.forEach((heal) => heal());
const leaderOf = (world: World) => patiently("a leader", () => world.leader());

/** Another fault may have it down just now. */
async function running<T extends Supervised>(one: T): Promise<T> {
  await patiently("a process to run", () => one.child !== undefined);
  return one;
}

function skew(one: Supervised, skewMs: number): Heal {
  one.order({ skewMs });
  return () => one.order({ skewMs: 0 });
}

async function killAtPush(gateway: Supervised): Promise<Heal> {
  const { child } = await running(gateway);
  gateway.order({ diesAtPush: true });
  return async () => {
    await patiently("a push to kill the gateway", () => gateway.child !== child);
    gateway.order({ diesAtPush: false });
  };
}

/** Each makes its fault, and gives what ends it. */
export const STRIKES: Record<FaultName, (world: World, fault: Fault) => Heal | Promise<Heal>> = {
  "kill-leader": async (world) => (await leaderOf(world)).kill(),
  "pause-leader": async (world) => (await leaderOf(world)).pause(),
  "kill-operators": async ({ operators }) => all(await Promise.all(operators.map((one) => one.kill()))),
  "pause-operators": ({ operators }) => all(operators.map((one) => one.pause())),
  "kill-gateway": ({ gateways }, { gateway }) => gateways[gateway].kill(),
  "kill-gateway-at-push": ({ gateways }, { gateway }) => killAtPush(gateways[gateway]),
  "pause-gateway": async ({ gateways }, { gateway }) => (await running(gateways[gateway])).pause(),
  "kill-server": ({ server }) => server.kill(),
  "pause-server": async ({ server }) => (await running(server)).pause(),
  "kill-api-server": ({ cluster }) =>
    cluster.command("api-signal", "KILL").then(() => () => cluster.command("api-restart")),
  "pause-api-server": ({ cluster }) =>
    cluster.command("api-signal", "STOP").then(() => () => cluster.command("api-signal", "CONT")),
  "cut-channel": ({ gateways }, { gateway }) => gateways[gateway].channel.cut(),
  "delay-channel": ({ gateways }, { gateway, forMs }) => gateways[gateway].channel.delay(forMs),
  "fill-log": async ({ filed }) => (await running(filed)).fillLog(),
  "stall-log": async ({ piped }) => (await running(piped)).output!.stall(),
  "skew-gateway": ({ gateways }, { gateway, skewMs }) => skew(gateways[gateway], skewMs),
  "skew-leader": async (world, { skewMs }) => skew(await leaderOf(world), skewMs),
};
