import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { pino } from "pino";
import { answerProbes } from "../../../lib/channel/canary-probe.ts";
import { type TryConnect, tryConnect } from "../../../lib/net/try-connect.ts";
import { Canary } from "../../../operator/probes/canary.ts";
import { Prober } from "../../../operator/probes/prober.ts";
import type { Probe } from "../../../operator/probes/readings.ts";
import { eventually, until } from "../../support/wait.ts";

/** The real prober, canary and sidecar's side. Pod addresses are made up: a dial that gets through goes to loopback. */
async function fleet(t: TestContext, { periodMs = 20, dial = (async () => "connected") as TryConnect } = {}) {
  const canary = new Canary();
  const port = await canary.listen(0, "127.0.0.1");
  const pods = new Map<string, any>();
  const clock = { aheadMs: 0 };
  const prober = new Prober({
    periodMs,
    canary,
    tryConnect: dial,
    factsOf: ({ replica }) => pods.get(replica),
    now: () => Date.now() + clock.aheadMs,
    logger: pino({ enabled: false }),
  });
  t.after(() => (prober.stop(), canary.close()));
  const join = (name: string, settings = {}) => {
    const pod = {
      pod: { metadata: { name }, status: { podIP: "10.1.0.5", hostIP: "10.9.0.1" } },
      isContained: true,
      hasServerPort: false,
      isServerUp: true,
      isOld: false,
      isProxy: false,
      control: true,
      network: "blocked",
      localAddress: "::ffff:10.0.0.1",
      asked: 0,
      ...settings,
    };
    pods.set(name, pod);
    const send = answerProbes(
      async () => (pod.asked++, pod.control),
      (answer) => link.receive(answer),
      async (_address, _port, nonce) =>
        pod.network === "open" ? tryConnect("127.0.0.1", port, nonce) : (pod.network as any),
    );
    const connection = { localAddress: pod.localAddress, send };
    const link = pod.isProxy
      ? prober.attachProxy(connection)
      : prober.attach({ namespace: "a", serverUid: "s", replica: name }, connection);
    if (!pod.isOld) link.receive({ type: "probeOffer", serverPort: 3000 });
    return Object.assign(pod, { link });
  };
  const reads = (name: string, wanted: string | undefined, probe: Probe = "backstop") =>
    eventually(() => {
      // Each look outdates the last check of the canary.
      clock.aheadMs += 1000;
      assert.equal(prober.resultOf(name, probe)?.reading, wanted);
    });
  return { prober, canary, pods, clock, join, reads };
}

test("the reading follows the network, and at rest nothing is announced", async (t) => {
  const { prober, join, reads } = await fleet(t);
  join("free", { isContained: false, network: "open" });
  const pod = join("held", { network: "open" });
  await reads("held", "NoEnforcerObserved");
  pod.network = "blocked";
  await reads("held", "EnforcerObserved");
  let changes = 0;
  prober.on("changed", () => changes++);
  const goal = pod.asked + 5;
  await until(() => pod.asked > goal);
  assert.equal(changes, 0);
  pod.network = "open";
  await reads("held", "NoEnforcerObserved");
  assert.equal(changes, 1);
  assert.equal(prober.resultOf("free", "backstop"), undefined);
});

test("a canary that no other pod reaches proves nothing", async (t) => {
  const { canary, join, reads } = await fleet(t);
  join("held");
  await reads("held", "NoWitness");
  // Its word is not enough: the nonce must arrive.
  const uncontained = join("proxy", { isProxy: true, network: "connected" });
  await until(async () => (await reads("held", "NoWitness"), uncontained.asked > 1));
  uncontained.network = "open";
  await reads("held", "EnforcerObserved");
  uncontained.network = "blocked";
  await reads("held", "NoWitness");
  canary.close();
  await reads("held", "CanaryDown");
});

test("a failed control, an old sidecar and an intercepted connection prove nothing", async (t) => {
  const { join, reads } = await fleet(t);
  join("free", { isContained: false, network: "open" });
  const cases = {
    ControlFailed: { control: false },
    GatewayTooOld: { isOld: true },
    Inconclusive: { network: "connected" },
    NoPodAddress: { localAddress: "127.0.0.1" },
  };
  const pods = Object.entries(cases).map(([name, settings]) => join(name, settings));
  for (const name of Object.keys(cases)) await reads(name, name);
  assert.deepEqual(
    pods.map(({ asked }) => asked > 0),
    [true, false, true, false],
  );
});

test("a result outlasts a lost connection, but not for long", async (t) => {
  const { prober, clock, join, reads } = await fleet(t);
  join("free", { isContained: false, network: "open" });
  const pod = join("held");
  await reads("held", "EnforcerObserved");
  pod.link.detach();
  assert.equal(prober.resultOf("held", "backstop")?.reading, "EnforcerObserved");
  let isAnnounced = false;
  prober.on("changed", () => (isAnnounced = true));
  await until(() => ((clock.aheadMs += 61_000), isAnnounced));
  assert.equal(prober.resultOf("held", "backstop"), undefined);
});

test("2,000 new pods are all probed without waiting a period, and a bounded number at once", async (t) => {
  let [open, most] = [0, 0];
  const dial: TryConnect = async (_, port) => {
    most = Math.max(most, ++open);
    await new Promise((resolve) => setTimeout(resolve, 20));
    open--;
    return port === 8932 ? "connected" : "blocked";
  };
  const { prober, join } = await fleet(t, { periodMs: 3_600_000, dial });
  const uncontained = join("free", { isContained: false, network: "open" });
  const names = Array.from({ length: 2000 }, (_, index) => `pod-${index}`);
  for (const name of names) join(name, { hasServerPort: true });
  const readings = (name: string) =>
    `${prober.resultOf(name, "backstop")?.reading} ${prober.resultOf(name, "bypass")?.reading}`;
  await until(() => names.every((name) => readings(name) === "EnforcerObserved PortClosed"));
  assert.ok(most <= 512, `${most} dials at once`);
  assert.ok(uncontained.asked < 10, `the uncontained pod was asked ${uncontained.asked} times`);
});
