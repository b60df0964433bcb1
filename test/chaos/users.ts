import { setTimeout as sleep } from "node:timers/promises";
import { TYPES } from "../../operator/kube/objects.ts";
import { CALLERS } from "./callers.ts";
import { type CallOptions, Client, type ClientPlan } from "./client.ts";
import { now } from "./clock.ts";
import type { Effect } from "./evidence.ts";
import { FIRST_EFFECTS, type Scene } from "./scene.ts";
import { randomOf } from "./schedule.ts";
import { APPROVER_KEY } from "./world.ts";

const CALL_MS = 60;
const HELD_CALL_MS = 700;
const REPEATS_PER_TICKET = 3;
const POLL_MS = 200;
const DEADLINE_MS = 10_000;
const PLAIN_TOOLS = ["echo", "read_file", "move_file", "delete_file"];

export type Users = ReturnType<typeof startUsers>;

/** They keep their sessions from one seed to the next. `ci` has two clients at each way in, and so holds most. */
export function regularClients(scene: Scene): Client[] {
  const { ci, dba, guest } = CALLERS;
  const plans = (scene.gateways.length > 0 ? scene.gateways : scene.servers).flatMap((workload): ClientPlan[] => {
    const hasReplicas = scene.podsOf(workload).length > 1;
    return [
      ...[0, 1].map((replica) => ({ workload, caller: ci, hasSession: !hasReplicas, ...(hasReplicas && { replica }) })),
      { workload, caller: dba, hasSession: hasReplicas },
      { workload, caller: guest, hasSession: true },
    ];
  });
  return plans.map((plan) => new Client(scene, plan));
}

/** Callers, a policy's author, a reader of its status, and an approver, all at work until they are stopped. */
export function startUsers(scene: Scene, clients: Client[], seed: string) {
  const { evidence, world } = scene;
  let [isOver, isEditing, isAbandoning] = [false, true, false];
  const every = async (ms: () => number, act: () => unknown, goesOn = () => !isOver) => {
    for (; goesOn(); await sleep(ms())) await act();
  };
  const resting = new Set<(client: Client, server: string) => boolean>();
  function call(client: Client, server: string, tool: string, options: CallOptions): void {
    if (!resting.values().some((rests) => rests(client, server))) void client.call(server, tool, options);
  }

  // Some calls are slow, so that replies come out of order and a fault finds calls under way.
  const callers = randomOf(`calls/${seed}`);
  const callOnce = () => {
    const client = callers.pick(clients);
    const takesMs = isAbandoning || callers.between(1, 4) === 1 ? callers.between(50, 400) : undefined;
    const abandonsAfterMs = isAbandoning ? callers.between(0, 200) : undefined;
    call(client, callers.pick(client.servers), callers.pick(PLAIN_TOOLS), { takesMs, abandonsAfterMs });
  };

  // Two clients of one caller send the same held call at once, and repeat it, so that several race for each approval.
  let rounds = 0;
  const firstServer = callers.between(0, scene.servers.length - 1);
  const race = () => {
    const ticket = Math.floor(rounds++ / REPEATS_PER_TICKET);
    const server = scene.servers[(firstServer + ticket) % scene.servers.length];
    const racers = clients.filter(({ plan, servers }) => plan.caller === CALLERS.ci && servers.includes(server));
    for (const client of [racers[0], racers.at(-1)!])
      call(client, server, "write_file", { path: `/ticket/${seed}/${ticket}` });
  };

  const author = randomOf(`edits/${seed}`);
  const editOnce = () => {
    const either = (other: Effect, odds: number): Effect => (author.between(1, odds) === 1 ? "deny" : other);
    const changes = { read_file: either("allow", 2), move_file: either("allow", 2), write_file: either("hold", 6) };
    return scene.edit({ ...FIRST_EFFECTS, delete_file: "deny", ...changes });
  };

  const readStatus = async () => {
    const { status } = (await world.cluster.admin.get<any>(TYPES.policy, scene.policy).catch(() => undefined)) ?? {};
    const isDelivered = status?.conditions.some((one) => one.type === "Ready" && one.status === "True");
    if (isDelivered && status.observedGeneration !== evidence.acknowledgements.at(-1)?.generation)
      evidence.acknowledgements.push({ generation: status.observedGeneration, at: now() });
  };

  // Only the first approval of a ticket is granted, so the server may see each ticket once.
  const readUpTo = new Map(Object.values(evidence.logs).map((records) => [records, records.length]));
  const approve = () => {
    const news = Object.values(evidence.logs).flatMap((records) => {
      const from = readUpTo.get(records);
      readUpTo.set(records, records.length);
      return records.slice(from);
    });
    for (const { event_type: type, approval_id: approvalId, arguments_hash: argumentsHash } of news) {
      const leader = world.leader();
      if (type !== "ToolApprovalRequested" || !leader) continue;
      if (evidence.grants.some((grant) => grant.argumentsHash === argumentsHash)) continue;
      evidence.grants.push({ approvalId, argumentsHash });
      void fetch(`${leader.adminUrl}/api/approvals/${approvalId}/resolve`, {
        method: "POST",
        headers: { authorization: `Bearer ${APPROVER_KEY}`, "content-type": "application/json" },
        body: JSON.stringify({ decision: "approve" }),
        signal: AbortSignal.timeout(DEADLINE_MS),
      })
        .then((response) => response.text())
        .catch(() => {});
    }
  };

  // An edit costs the API server some writes for each server, so a scene with more of them makes fewer.
  let nextEditAt = 0;
  const editing = every(
    () => CALL_MS,
    async () => {
      if (now() < nextEditAt) return;
      await editOnce();
      nextEditAt = now() + author.between(300, 900) * scene.servers.length;
    },
    () => isEditing && !isOver,
  );
  const working = Promise.all([
    editing,
    every(() => CALL_MS, callOnce),
    every(() => HELD_CALL_MS, race),
    every(() => POLL_MS, readStatus),
    every(() => POLL_MS, approve),
  ]);
  return {
    clients,
    /** The calls that match are not sent, until the function that it gives is called. */
    rest(matches: (client: Client, server: string) => boolean) {
      resting.add(matches);
      return () => void resting.delete(matches);
    },
    abandonCalls() {
      isAbandoning = true;
      return () => void (isAbandoning = false);
    },
    stopEditing: () => ((isEditing = false), editing),
    stop: () => ((isOver = true), working),
  };
}
