import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { TYPES } from "../../operator/kube/objects.ts";
import { KEYED_AUTH, keyOf } from "../support/callers.ts";
import { IDLE_VALUES, ODD_VALUES } from "../support/idle-blocks.ts";
import { HUGE_AUTH } from "../support/oversized.ts";
import { call, eventually, reconnected, scene, startStage, until } from "../support/operator/scene.ts";

const FLEET = "hangar-system";
const stage = (await startStage())!;

describe("blocks in a cluster", { skip: !stage && "no test cluster" }, () => {
  async function running(t, spec: object = { auth: KEYED_AUTH }) {
    const s = await scene(t, stage.cluster);
    await stage.cluster.apply(s.server(spec));
    const [sidecar] = await s.sidecars();
    await s.reaches("server", "Ready=True/ProviderReady");
    /** Those of the callers whose call the server saw. */
    const served = async () => {
      const seen: string[] = [];
      for (const caller of ["ci", "dba", "guest"] as const) {
        const before = s.mock.toolCalls.length;
        await call(sidecar.url, "echo", keyOf(caller));
        if (s.mock.toolCalls.length > before) seen.push(caller);
      }
      return seen;
    };
    const block = (blockSpec: object, name = "files", namespace = s.namespace) => ({
      ...s.resource("MCPBlock", blockSpec),
      metadata: { name, namespace },
    });
    return { ...s, sidecar, served, block };
  }

  test("a fleet-wide block's reason reaches no team", async (t) => {
    const s = await running(t);
    const servers = [`files.${s.namespace}`];
    await stage.cluster.apply(
      s.block({ servers, principals: ["dba"], reason: "HR case 4411" }, "leave", FLEET),
      s.block({ principals: ["ci"], reason: "our own drill" }),
    );
    await eventually(async () => assert.deepEqual(await s.served(), ["guest"]));
    const reply = await call(s.sidecar.url, "echo", keyOf("dba"));
    await eventually(async () => assert.match(JSON.stringify(await s.events("MCPServer", "ToolCallRefused")), /leave/));
    const signed: string = (await s.get("configMap", "mcp-files-snapshot")).data["snapshot.jws"];
    await stage.cluster.kubectl(["delete", "mcpblock", "leave", "-n", FLEET]);
    await until(async () => (await s.events("MCPServer", "BlockLifted")).length > 0);

    const events = (await stage.cluster.admin.list(TYPES.event, { namespace: s.namespace })).items;
    const snapshot = Buffer.from(signed.split(".")[1], "base64url").toString();
    for (const text of [JSON.stringify(events), snapshot, s.sidecar.stdout]) {
      assert.match(text, /our own drill/);
      assert.doesNotMatch(text, /4411/);
    }
    assert.doesNotMatch(JSON.stringify([reply, await s.get("server")]), /HR case/);
  });

  test("user: and group: stop their callers, and values that match nothing are refused", async (t) => {
    const s = await running(t);
    await stage.cluster.apply(s.block({ principals: ["user:guest", "group:dba"] }));
    await s.reaches("block", "Blocking=True/Blocking");
    assert.deepEqual(await s.served(), ["ci"]);

    const create = (spec: object) => stage.cluster.admin.save(TYPES.block, s.block(spec, "odd"));
    for (const [field, value, advice] of IDLE_VALUES) await assert.rejects(create({ [field]: [value] }), advice);
    await create(ODD_VALUES);

    await stage.applyAsReleased(s.block({ principals: ["ci", "*"] }, "earlier"));
    await eventually(async () => assert.deepEqual(await s.served(), []));
    const { conditions } = await s.reaches("block", "Blocking=False/MatchesNothing", "earlier");
    assert.match(conditions[0].message, /spec\.principals\[1\]: .*not a glob/);
  });

  test("an auth block that is too large closes the server, and a block still arrives", async (t) => {
    const s = await running(t);
    const { metadata } = await s.get("server");
    await stage.cluster.admin.patch(TYPES.server, metadata, { spec: { auth: HUGE_AUTH } });
    await s.reaches("server", "Closed=True/Closed");
    assert.deepEqual(await s.served(), []);
    await stage.cluster.apply(s.block({}));
    await s.reaches("block", "Ready=True/Blocking");
  });

  test("a block holds through a change of leader while a quota refuses the snapshot, and can be lifted", async (t) => {
    const s = await running(t);
    const full = JSON.stringify({ status: { hard: { configmaps: "0" }, used: { configmaps: "1" } } });
    await s.kubectl("create", "quota", "full", "--hard=configmaps=0");
    await s.kubectl("patch", "quota", "full", "--subresource=status", "--type=merge", "-p", full);
    await s.kubectl("delete", "configmap", "mcp-files-snapshot", "--wait=false");
    await s.reaches("server", "Ready=False/ApplyFailed");

    await stage.cluster.apply(s.block({ principals: ["dba"] }));
    await s.reaches("block", "Blocking=True/Blocking");
    assert.deepEqual(await s.served(), ["ci", "guest"]);
    await s.reaches("block", "Ready=False/SnapshotNotStored");

    await stage.operator.stop("SIGTERM");
    await stage.cluster.apply(s.block({ principals: ["ci"] }, "second"));
    stage.operator = await stage.launch();
    await reconnected(s.sidecar);
    await s.reaches("block", "Blocking=True/Blocking", "second");
    assert.deepEqual(await s.served(), ["guest"]);

    await s.kubectl("delete", "mcpblock", "files");
    await eventually(async () => assert.deepEqual(await s.served(), ["dba", "guest"]));
    await s.kubectl("delete", "quota", "full");
    await s.reaches("block", "Ready=True/Blocking", "second");
    await s.reaches("server", "Ready=True/ProviderReady");
  });

  test("a block on callers whom no server can name does not say that it blocks", async (t) => {
    const s = await running(t, {});
    await stage.cluster.apply(s.block({ principals: ["dba"] }));
    await s.reaches("block", "Blocking=False/CallersAnonymous");
  });
});
