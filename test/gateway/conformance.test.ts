import assert from "node:assert/strict";
import { test } from "node:test";
import { SECRET_GROUPS } from "../../crds/egress-policy.ts";
import { CONFORMANCE_STDIO_COMMAND, startConformanceServer } from "../support/conformance-server.ts";
import { runConformanceSuite } from "../support/conformance/suite.ts";
import { startGateway } from "../support/gateway.ts";
import { policy } from "../support/manifests.ts";

const policies = [policy("all", { tools: { allow: ["*"] }, arguments: { secretPatterns: [...SECRET_GROUPS] } })];
const spec = { promptAccess: { allow: ["*"] }, resourceAccess: { allow: ["*"] } };

for (const [revision, scored] of Object.entries({ "2025-11-25": 30, "2026-07-28": 37 })) {
  test(`${revision}: ${scored} of ${scored} through the sidecar, every check as direct`, async (t) => {
    const server = await startConformanceServer();
    const sidecar = await startGateway(t, { upstream: { type: "local", url: server.url }, policies, spec });
    t.after(() => server.close());

    const direct = await runConformanceSuite(server.url, revision);
    const guarded = await runConformanceSuite(sidecar.url, revision);

    assert.equal(direct.exitCode, 0, direct.output);
    assert.deepEqual(guarded.scenarios, direct.scenarios);
    assert.equal(guarded.exitCode, 0, guarded.output);
    const unscored = Number(/Not scored for [\d-]+: (\d+) scenario/.exec(guarded.output)?.[1]);
    assert.equal(Object.keys(guarded.scenarios).length - unscored, scored);
    assert.ok(sidecar.verdicts().some(({ tool }) => tool === "test_simple_text"));
  });
}

test("2026-07-28: every scored scenario passes with the same server on stdio", async (t) => {
  const upstream = { type: "process", command: CONFORMANCE_STDIO_COMMAND, env: {} } as const;
  const sidecar = await startGateway(t, { upstream, policies, spec });
  const { exitCode, output } = await runConformanceSuite(sidecar.url, "2026-07-28");
  assert.equal(exitCode, 0, output);
});
