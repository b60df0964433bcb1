import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { RawClient, rpc, stateless } from "../support/raw-client.ts";
import { call, eventually, reconnected, scene, startStage, until } from "../support/operator/scene.ts";

const stage = (await startStage())!;

describe("what kubectl shows of a mode is what holds", { skip: !stage && "no Kubernetes" }, () => {
  test("a server from no policy, by way of a bad edit to Enforce, and back", async (t) => {
    const s = await scene(t, stage.cluster);
    const shows = (enforcement: string) =>
      eventually(async () =>
        assert.match(
          await s.kubectl("get", "mcpservers"),
          new RegExp(`ENFORCEMENT.*\nfiles +container +\\w+ +${enforcement} `),
        ),
      );
    await stage.cluster.apply(s.server());
    const [sidecar] = await s.sidecars();
    await shows("None");
    await stage.cluster.apply(s.policy(["delete_*"], { mode: "Audit" }));
    await s.reaches("policy", "Ready=True/Auditing");
    await shows("AuditOnly");

    await stage.cluster.apply(s.policy(["delete_*", "[z-a]"]));
    assert.match(await s.looks("policy", "Failed", "InvalidRule"), /Until then its target denies every call/);
    await shows("Closed");
    const holds = s.hammer(sidecar.url);
    await stage.operator.stop("SIGTERM");
    stage.operator = await stage.launch();
    await stage.cluster.apply(s.policy(["delete_*", "[y-a]"]));
    await s.reaches("policy", "Stalled=True/InvalidRule");
    await reconnected(sidecar);
    await holds();
    assert.match((await call(sidecar.url, "echo")).message.result.content[0].text, /does not compile/);

    await stage.cluster.apply(s.policy());
    await shows("Enforced");
    await holds();
    const read = async () =>
      (await new RawClient(sidecar.url).send(...stateless(rpc("resources/read", { uri: "test://a" })))).message;
    assert.match((await read()).error.message, /resourceAccess/);
    assert.deepEqual(s.mock.relayed, []);
    await stage.cluster.apply(s.server({ resourceAccess: { allow: ["test://*"] } }));
    await until(async () => (await read()).result !== undefined);
    assert.deepEqual(await s.events("MCPServer", "EnforcementLost"), []);

    await s.kubectl("delete", "mcpegresspolicy", "files");
    await shows("None");
    const lost = await until(async () => (await s.events("MCPServer", "EnforcementLost"))[0]);
    assert.equal(lost.type, "Warning");
    assert.match(
      lost.note,
      /lost its last enforced policy, MCPEgressPolicy\/.*\/files; .*nothing enforces this server/,
    );
  });

  test("a policy needs a mode, and one that was stored without stays in Audit and says so", async (t) => {
    const s = await scene(t, stage.cluster);
    const modeless = s.policy(undefined, { mode: undefined });
    const guardrail = { ...s.resource("MCPClusterEgressPolicy", {}), metadata: { name: s.namespace } };
    for (const manifest of [modeless, guardrail]) {
      const applied = stage.cluster.kubectl(["apply", "--validate=false", "-f", "-"], JSON.stringify(manifest));
      await assert.rejects(applied, /spec.mode: Required value/);
    }

    await stage.applyAsReleased(modeless, s.server({ replicas: 0, headers: { exposure: { denyAnnotated: ["*"] } } }));
    await s.reaches("policy", "Ready=True/Cold");
    assert.equal((await s.get("policy")).spec.mode, "Audit");
    await stage.cluster.apply(
      s.server({ replicas: 0, headers: { exposure: { denyAnnotated: ["*token*"], onViolation: "Warn" } } }),
    );
    await eventually(async () => assert.equal((await s.get("server")).status.enforcement, "AuditOnly"));
  });
});
