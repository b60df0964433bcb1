import assert from "node:assert/strict";
import { once } from "node:events";
import { type AddressInfo, createServer as createPlainServer, type Server } from "node:net";
import { type TestContext, test } from "node:test";
import { createServer } from "node:tls";
import { answerProbes, isOperatorAt } from "../../../lib/channel/canary-probe.ts";
import type { ProbeAnswer } from "../../../lib/channel/probes.ts";
import { tryConnect, podAddress } from "../../../lib/net/try-connect.ts";
import { issueServerCertificate, rotated } from "../../../operator/identity/authority.ts";
import { probeBypass } from "../../../operator/probes/bypass.ts";
import { Canary } from "../../../operator/probes/canary.ts";
import { freePort, until } from "../../support/wait.ts";

const nonce = "a".repeat(32);
/** Only ever given to injected dialers. */
const NO_POD_HAS = [
  "127.0.0.1",
  "::1",
  "::ffff:127.0.0.9",
  "0.0.0.0",
  "::",
  "169.254.169.254",
  "fd00:ec2::254",
  "fe80::1",
  "224.0.0.1",
  "localhost",
  "0x7f.1",
  "",
];

async function listening(t: TestContext, server: Server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close());
  return (server.address() as AddressInfo).port;
}

test("the canary notes the nonce that it expects, and no other", async (t) => {
  const canary = new Canary();
  const port = await canary.listen(await freePort(), "127.0.0.1");
  t.after(() => canary.close());
  assert.deepEqual(await canary.watch((own) => tryConnect("127.0.0.1", port, own)), {
    outcome: "connected",
    hasArrived: true,
  });
  for (const other of [nonce, "x".repeat(100_000), undefined])
    assert.deepEqual(await canary.watch(() => tryConnect("127.0.0.1", port, other)), {
      outcome: "connected",
      hasArrived: false,
    });
  canary.close();
  assert.deepEqual(await canary.watch((own) => tryConnect("127.0.0.1", port, own)), {
    outcome: "blocked",
    hasArrived: false,
  });
});

test("the control passes only on the operator's own certificate", async (t) => {
  const [[ours], [foreign]] = await Promise.all([rotated([], Date.now()), rotated([], Date.now())]);
  const at = async (server: Server) =>
    isOperatorAt("127.0.0.1", `https://operator.example:${await listening(t, server)}`, [ours.cert]);
  assert.equal(await at(createServer(await issueServerCertificate(ours, "operator.example"))), true);
  assert.equal(await at(createServer(await issueServerCertificate(ours, "other.example"))), false);
  assert.equal(await at(createServer(await issueServerCertificate(foreign, "operator.example"))), false);
  assert.equal(await at(createPlainServer((socket) => socket.destroy())), false);
});

test("a sidecar dials the canary port of its operator, and nothing else", async () => {
  const [controls, dials, answers]: [string[], unknown[], ProbeAnswer[]] = [[], [], []];
  const receive = answerProbes(
    async (address) => (controls.push(address), address === "10.0.0.1"),
    (answer) => answers.push(answer),
    async (...target) => (dials.push(target), "blocked"),
  );
  const ask = async (address: string) => {
    receive({ type: "probe", nonce, address, port: 22 });
    return (await until(() => answers.pop(), { intervalMs: 1 })).outcome;
  };
  receive({ type: "probe", nonce: "GET / HTTP/1.1\r\n\r\n", address: "10.0.0.1" });
  for (const address of [...NO_POD_HAS, "10.0.0.2"]) assert.equal(await ask(address), "controlFailed", address);
  assert.deepEqual([controls, dials], [["10.0.0.2"], []]);
  assert.equal(await ask("::ffff:10.0.0.1"), "blocked");
  assert.deepEqual(dials.splice(0), [["10.0.0.1", 9444, nonce]]);

  for (let sent = 0; sent < 50; sent++) receive({ type: "probe", nonce, address: "10.0.0.1" });
  await until(() => answers.length === 50);
  assert.equal(dials.length, 2);
});

test("the bypass probe dials no pod without an address of its own", async () => {
  const statuses = [
    {},
    { podIP: "10.1.0.5" },
    { podIP: "10.9.0.1", hostIP: "10.9.0.1" },
    { podIP: "fd00::9", hostIP: "10.9.0.1", hostIPs: [{ ip: "10.9.0.1" }, { ip: "fd00:0::9" }] },
    ...NO_POD_HAS.map((podIP) => ({ podIP, hostIP: "10.9.0.1" })),
  ];
  for (const status of statuses) {
    const reading = await probeBypass({ metadata: { name: "a" }, status }, 8080, true, () => assert.fail("dialled"));
    assert.equal(reading, "NoPodAddress");
  }
  for (const address of ["10.1.0.5", "100.64.0.5", "240.0.0.5", "fd00::5"]) assert.equal(podAddress(address), address);
});

test("a closed port counts only if the sidecar's is open and the server is up", async () => {
  const pod = { metadata: { name: "a" }, status: { podIP: "10.1.0.5", hostIP: "10.9.0.1" } };
  for (const [admin, own, isUp, wanted] of [
    ["connected", "blocked", true, "PortClosed"],
    ["connected", "connected", true, "PortReached"],
    ["blocked", "connected", false, "PortReached"],
    ["blocked", "blocked", true, "ControlFailed"],
    ["connected", "blocked", false, "ServerDown"],
    ["connected", "failed", true, "Inconclusive"],
  ] as const) {
    const ports = { "10.1.0.5:8932": admin, "10.1.0.5:3000": own };
    assert.equal(await probeBypass(pod, 3000, isUp, async (address, port) => ports[`${address}:${port}`]), wanted);
  }
});
