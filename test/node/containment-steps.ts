// A contained server, first on a network that enforces nothing, then with its NetworkPolicies enforced.
import assert from "node:assert/strict";
import type { TestContext } from "node:test";
import { enforce, HOST_IP, stopEnforcing } from "./enforcer.ts";
import { CONTAINED, containedServer, hostPolicy } from "./manifests.ts";
import { mockHost } from "./mock-host.ts";
import {
  acknowledged,
  containerRuns,
  get,
  inServer,
  kubectl,
  LONG,
  ready,
  recordsIn,
  session,
  step,
  system,
} from "./steps.ts";
import { apply, eventually } from "./tools.ts";

const { name: NAME, port: OWN_PORT, apiKey } = CONTAINED;
const [ALLOWED, UNLISTED] = ["allowed.mock.test", "unlisted.mock.test"];
/** The exit status of a program that `timeout` ended. */
const TIMED_OUT = 143;

/** Waits for what the probes say of the backstop, and of the way around the gateway. */
const probed = (enforcement: string, bypass: string) =>
  eventually(async () => {
    const { status } = await get("mcpserver", NAME);
    const around = status.conditions.find(({ type }) => type === "GatewayBypass");
    assert.deepEqual([status.backstopEnforcement, around?.status], [enforcement, bypass], JSON.stringify(status));
  });

export function containmentSteps() {
  let mock: Awaited<ReturnType<typeof mockHost>>;
  let pod;
  // Debian's busybox crashes on wget's own -T.
  const wget = (seconds: number, host: string, path: string, ...flags: string[]) =>
    inServer(pod, "timeout", String(seconds), "wget", "-qO-", ...flags, `http://${host}:${mock.port}${path}`);
  const proxied = (host: string, path: string) => wget(120, host, path);
  const direct = (path: string) => wget(10, HOST_IP, path, "-Y", "off");
  const aroundGateway = () =>
    fetch(`http://${pod.status.podIP}:${OWN_PORT}/cgi-bin/mcp`, { signal: AbortSignal.timeout(10_000) });
  const caller = (t: TestContext) => session(t, NAME, { requestInit: { headers: { "x-api-key": apiKey } } });

  step("containment: where nothing enforces NetworkPolicy, status says Unenforced", LONG, async () => {
    mock = await mockHost();
    await apply(containedServer(), hostPolicy([ALLOWED], mock.port, []));
    [pod] = await ready(NAME);
    await probed("Unenforced", "True");
    assert.equal(await direct("/before"), "hello");
    assert.equal((await aroundGateway()).status, 405);
  });

  step("containment: with the rules, status says Enforcing and no direct connection passes", LONG, async () => {
    await enforce();
    await probed("Enforcing", "False");
    await assert.rejects(direct("/direct"), { code: TIMED_OUT });
    assert.ok(!mock.paths.includes("/direct"));
    await assert.rejects(aroundGateway());
  });

  step("containment: the proxy passes an allowed host, and refuses and reports an unlisted one", LONG, async () => {
    assert.equal(await proxied(ALLOWED, "/allowed"), "hello");
    await assert.rejects(proxied(UNLISTED, "/unlisted"), /HTTP\/1.1 403/);
    assert.deepEqual(mock.paths, ["/before", "/allowed"]);
    await eventually(async () => {
      const records = recordsIn(await system("logs", "deployment/hangar-gate-proxy")).filter(({ outcome }) => outcome);
      assert.deepEqual(
        records.map(({ event_type, host, port }) => [event_type, host, port]),
        [
          ["EgressConnectionAllowed", ALLOWED, mock.port],
          ["EgressPolicyEnforced", UNLISTED, mock.port],
        ],
      );
      assert.match(
        await kubectl("describe", "mcpserver", NAME),
        /Warning\s+EgressPolicyEnforced.*unlisted\.mock\.test/,
      );
    });
  });

  step("containment: a policy edit reaches the gateway and the proxy, and restarts no pod", LONG, async (t) => {
    const before = await containerRuns(NAME);
    const client = await caller(t);
    assert.equal(await client.text("wipe"), "wiped");
    await apply(hostPolicy([UNLISTED], mock.port, ["wipe"]));
    await acknowledged(NAME);
    assert.ok(await client.isDenied("wipe"));
    await eventually(async () => assert.equal(await proxied(UNLISTED, "/added"), "hello"));
    await assert.rejects(proxied(ALLOWED, "/removed"), /HTTP\/1.1 403/);
    assert.ok(!mock.paths.includes("/removed"));
    assert.deepEqual(await containerRuns(NAME), before);
  });

  step("containment: with the rules removed, status turns back", LONG, async () => {
    await stopEnforcing();
    await probed("Unenforced", "True");
    assert.equal(await direct("/after"), "hello");
    await kubectl("delete", `mcpserver/${NAME}`, `mcpegresspolicy/${NAME}`);
  });
}
