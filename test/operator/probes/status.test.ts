import assert from "node:assert/strict";
import { test } from "node:test";
import type { Reading } from "../../../operator/probes/readings.ts";
import { HANDOVER_MS, policyProof, serverProof, withProof } from "../../../operator/probes/status.ts";
import { kstatus } from "../../support/operator/kstatus.ts";

const START = Date.parse("2030-01-01T00:00:00Z");
const at = (ms: number) => new Date(START + ms);
const serverWith = (status?: object, spec = {}): any => ({
  metadata: { generation: 1 },
  spec: { mode: "container", transport: { type: "HTTP" }, ...spec },
  status,
});

/** One pod for each reading. */
function proofOf(readings: (Reading | undefined)[], settings: any = {}) {
  const { status, spec, bypass = "PortClosed", afterMs = 0, bornMs = -60_000, ...backstop } = settings;
  const pods = readings.map((_, index) => ({
    metadata: { name: String(index), creationTimestamp: at(bornMs).toISOString() },
    status: { podIP: "10.1.0.5" },
  }));
  return serverProof(
    {
      server: serverWith(status, spec),
      backstop: { state: "contained", isApplied: true, ...backstop },
      pods,
      readingOf: ({ metadata }, probe) => (probe === "bypass" ? bypass : readings[Number(metadata.name)]),
      leadingSince: START,
    },
    at(afterMs),
  );
}
const [HELD, OPEN] = ["EnforcerObserved", "NoEnforcerObserved"] as const;
const shown = ({ conditions }: any) => conditions.map(({ type, status, reason }) => `${type}=${status}/${reason}`);

test("a server is Enforcing only if every replica says so", () => {
  for (const [readings, settings, wanted] of [
    [[HELD, HELD], {}, "Enforcing"],
    [[HELD, undefined], {}, "Unverified"],
    [[HELD, "GatewayTooOld"], {}, "Unverified"],
    [[HELD, undefined, OPEN], {}, "Unenforced"],
    [[HELD], { isApplied: false }, "Unverified"],
    [[OPEN], { isApplied: false }, "Unenforced"],
    [[], {}, "Pending"],
    [[HELD], { state: "observed" }, "Disabled"],
    [[HELD], { state: "none" }, "Disabled"],
    [[HELD], { state: "remote" }, "NotApplicable"],
  ] as const)
    assert.equal(proofOf([...readings], settings).backstopEnforcement, wanted, JSON.stringify([readings, settings]));
});

test("status stays still at rest, and its time moves with a change", () => {
  const status = proofOf([HELD]);
  assert.deepEqual(proofOf([HELD, HELD], { status, afterMs: 600_000 }), status);
  assert.equal(proofOf([OPEN], { status, afterMs: 5000 }).backstopEnforcementChangedAt, "2030-01-01T00:00:05Z");
});

test("a new leader keeps the last word for a while, for pods that were there, unless one gets through", () => {
  const status = proofOf([HELD]);
  assert.deepEqual(proofOf([undefined, "NoWitness"], { status, bypass: null, afterMs: 5000 }), status);
  assert.equal(proofOf([undefined], { status, afterMs: HANDOVER_MS }).backstopEnforcement, "Unverified");
  assert.equal(proofOf([undefined], { status, afterMs: 5000, bornMs: 1000 }).backstopEnforcement, "Unverified");
  assert.equal(proofOf([undefined, OPEN], { status }).backstopEnforcement, "Unenforced");
});

test("bad news has its conditions, and leaves a server ready", () => {
  const proof = proofOf([OPEN], { bypass: "PortReached" });
  assert.deepEqual(shown(proof), ["BackstopEnforceable=False/NoEnforcerObserved", "GatewayBypass=True/PortReached"]);
  const status = withProof({ observedGeneration: 1, conditions: [{ type: "Ready", status: "True" } as any] }, proof);
  assert.equal(kstatus(serverWith(status)), "Current");
  assert.deepEqual(shown(proofOf([HELD], { state: "none" })), ["GatewayBypass=False/PortClosed"]);
  assert.deepEqual(shown(proofOf([HELD], { state: "none", spec: { transport: { type: "Stdio" } } })), []);
});

test("a policy says the worst that its running servers say", () => {
  const [held, open, cold] = [[HELD], [OPEN], []].map((readings) => serverWith(proofOf(readings as Reading[])));
  const [remote, notYetContained] = [
    serverWith({}, { mode: "remote" }),
    serverWith(proofOf([HELD], { state: "none" })),
  ];
  const of = (servers: any[], isContaining = true) =>
    policyProof({ metadata: { generation: 1 } }, isContaining, servers, at(0)).backstopEnforcement;
  assert.equal(of([held, cold, remote]), "Enforcing");
  assert.equal(of([held, notYetContained]), "Unverified");
  assert.equal(of([held, notYetContained, open]), "Unenforced");
  assert.deepEqual(
    [of([]), of([cold]), of([remote]), of([held], false)],
    ["Pending", "Pending", "NotApplicable", "Disabled"],
  );
});
