import assert from "node:assert/strict";
import { test, type TestContext } from "node:test";
import { pino } from "pino";
import { controlPlaneOver, type TestControlPlane } from "../support/control-plane.ts";
import { isReport, reportable } from "../../lib/channel/messages.ts";
import { NO_ROOM, THE_GATEWAY } from "../../policy/compile/flat-owners.ts";
import { MCP_GATEWAY, memoryStore } from "../support/aggregator.ts";
import { guardedMock } from "../support/gateway.ts";
import { mcpGateway, server } from "../support/manifests.ts";
import { eventually, until } from "../support/wait.ts";

const door = (flat = ["*"]) =>
  mcpGateway("door", {
    allowedServers: { namespaceSelector: {} },
    toolAccess: { mode: "front_door" },
    toolProjection: { flat },
  });
const member = (name, year, prefix?, metadata = {}) =>
  server(
    name,
    { gatewayRefs: [{ name: "door", namespace: "team-a", ...(prefix && { prefix }) }] },
    { namespace: "b", creationTimestamp: `${year}-01-01T00:00:00Z`, ...metadata },
  );
const [OLD, YOUNG] = [member("old", 2025), member("young", 2026)];

async function scene(t: TestContext) {
  const { store, world, urls } = memoryStore({ gateways: [door()], servers: [YOUNG, OLD] });
  let control: TestControlPlane;
  const change = (next = {}) => {
    Object.assign(world, next);
    for (const { metadata } of world.servers) urls.set(metadata.uid, "http://member.example/mcp");
    return control.compiler.refresh();
  };
  const restart = async () => {
    await control?.stop();
    control = controlPlaneOver(store, pino({ enabled: false }));
    await control.compiler.refresh();
  };
  await restart();
  await change();
  t.after(() => control.stop());
  const view = () => control.compiler.gateway("team-a", MCP_GATEWAY.uid)!;
  const report = ({ metadata: { uid, namespace } }, tools?: string[]) => {
    const link = control.sidecars.attach({ serverUid: uid, namespace, replica: "only" }, () => {});
    link.receive({ type: "report", bootId: "boot", upstream: { state: tools ? "up" : "down", tools } });
    return link;
  };
  return {
    change,
    restart,
    view,
    report,
    urls,
    reported: (...given: Parameters<typeof report>) => (report(...given), control.compiler.refresh()),
    owners: () => Object.fromEntries(view().stored!.snapshot.front!.flatOwners),
  };
}

test("a member's report alone gives its tools their names, in an MCPGateway of another namespace", async (t) => {
  const { report, owners } = await scene(t);
  report(OLD, ["read.file"]);
  await eventually(() => assert.deepEqual(owners(), { read_file: "old.b/read.file" }));
});

test("among newcomers the oldest server wins, and a prefix resolves the collision", async (t) => {
  const { change, reported, owners, view } = await scene(t);
  await change({ gateways: [door([])] });
  await reported(YOUNG, ["search"]);
  await reported(OLD, ["search"]);
  assert.deepEqual(owners(), {});
  await change({ gateways: [door()] });
  assert.deepEqual(owners(), { search: "old.b/search" });
  assert.deepEqual(view().collisions, [{ name: "search", owner: "old.b/search", losers: ["young.b/search"] }]);
  await change({ servers: [OLD, member("young", 2026, "y_")] });
  assert.deepEqual(owners(), { search: "old.b/search", y_search: "young.b/search" });
  assert.deepEqual(view().collisions, []);
});

test("neither a newcomer nor an older server that adds the name takes it over or knocks it out", async (t) => {
  const { change, reported, owners, view } = await scene(t);
  await reported(YOUNG, ["web_search"]);
  await reported(OLD, ["web_search"]);
  const newcomer = member("ancient", 2020, "web_");
  await change({ servers: [newcomer, OLD, YOUNG] });
  await reported(newcomer, ["search"]);
  await reported(YOUNG, ["web.search", "web_search"]);
  assert.deepEqual(owners(), { web_search: "young.b/web_search" });
  assert.deepEqual(view().collisions[0].losers, ["ancient.b/search", "old.b/web_search", "young.b/web.search"]);
});

test("a name stays with its owner through an outage, the tool's absence, a lost address and a restart", async (t) => {
  const { restart, report, reported, owners, urls } = await scene(t);
  await reported(YOUNG, ["search"]);
  for (const trouble of [
    () => report(YOUNG, undefined),
    () => report(YOUNG, []),
    () => report(YOUNG, ["search"]).detach(),
    () => urls.delete(YOUNG.metadata.uid),
    restart,
  ]) {
    await Promise.resolve(trouble());
    await reported(OLD, ["search"]);
    assert.deepEqual(owners(), { search: "young.b/search" }, trouble.toString());
  }
});

test("a name is freed when its server leaves, is made anew, takes a prefix or falls out of flat", async (t) => {
  for (const next of [
    { servers: [OLD] },
    { servers: [OLD, member("young", 2026, undefined, { uid: "made-anew" })] },
    { servers: [OLD, member("young", 2026, "y_")] },
    { gateways: [door(["old.b/*"])] },
  ]) {
    const { change, reported, owners } = await scene(t);
    await reported(YOUNG, ["search"]);
    await reported(OLD, ["search"]);
    assert.equal(owners().search, "young.b/search");
    await change(next);
    assert.equal(owners().search, "old.b/search");
  }
});

test("no server gets a name that begins hangar_", async (t) => {
  const { reported, owners, view } = await scene(t);
  await reported(OLD, ["hangar.call", "hangar_call", "echo"]);
  assert.deepEqual(owners(), { echo: "old.b/echo" });
  assert.deepEqual(view().collisions, [
    { name: "hangar_call", owner: THE_GATEWAY, losers: ["old.b/hangar.call", "old.b/hangar_call"] },
  ]);
});

test("a server with endless new tools neither closes the MCPGateway nor crowds another out", async (t) => {
  const { reported, owners, view } = await scene(t);
  await reported(YOUNG, ["first"]);
  for (const round of [1, 2, 3]) {
    const names = Array.from({ length: 900 }, (_, index) => `${round}-${index}-${"x".repeat(490)}`);
    await reported(OLD, names);
  }
  await reported(YOUNG, ["first", "second"]);
  assert.deepEqual([owners().first, owners().second], ["young.b/first", "young.b/second"]);
  assert.deepEqual(view().stored!.snapshot.closures, []);
  assert.deepEqual(new Set(view().collisions.map(({ owner }) => owner)), new Set([NO_ROOM]));
});

test("a report names up to 4096 tools, and fewer if they would not fit in a message", async (t) => {
  const tools = Array.from({ length: 4100 }, (_, index) => `tool_${index}`);
  const { sidecar } = await guardedMock(t, { mock: { tools } });
  await until(() => sidecar.report().upstream.state === "up");
  assert.ok(isReport(sidecar.report()));
  assert.deepEqual([sidecar.report().upstream.toolsCount, sidecar.report().upstream.tools!.length], [4100, 4096]);
  assert.equal(reportable(tools.map(() => "語".repeat(512))).length, 340);
});
