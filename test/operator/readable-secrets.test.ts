import assert from "node:assert/strict";
import { test } from "node:test";
import { sha256 } from "../../policy/hash.ts";
import { folderOf, hangar } from "../support/cli/hangar.ts";
import { keyOf } from "../support/callers.ts";
import { jsonLinesIn } from "../support/json-lines.ts";
import { API_AUTH, approvalScene } from "../support/operator/approval-scene.ts";
import { call, scene, startStage, until } from "../support/operator/scene.ts";

const stage = (await startStage({ "api-auth": API_AUTH }))!;
const ARGUMENTS = '{"path":"1234"}';

test("what a namespace's viewers can read", { skip: !stage && "no Kubernetes" }, async (t) => {
  const s = await approvalScene(t, stage.cluster, 2);

  await t.test("confirms no arguments, and the key in the server's Secret does", async () => {
    const other = await scene(t, stage.cluster);
    await stage.cluster.apply(other.server());
    const id = await s.ask("1234");
    const resolved = await fetch(`${stage.operator.adminUrl}/api/approvals/${id}/resolve`, {
      method: "POST",
      headers: { authorization: "Bearer api-key-of-manager", "content-type": "application/json" },
      body: JSON.stringify({ decision: "approve" }),
    });
    assert.equal(resolved.status, 200);
    await s.write("1234", s.sidecars[1]);
    assert.equal(s.seen("1234"), 1);

    const recordIn = (program, type: string) =>
      until(() => jsonLinesIn(program.stdout).find(({ event_type }) => event_type === type));
    const asked = await recordIn(s.sidecars[0], "ToolApprovalRequested");
    const allowed = await recordIn(s.sidecars[1], "ToolCallAllowed");
    const granted = await recordIn(stage.operator, "ToolApprovalGranted");
    const readable = [
      await s.kubectl("get", "mcpapprovals,mcpservers,configmaps,deployments,pods,events", "-o", "json"),
      ...[stage.operator, ...s.sidecars].map(({ stdout }) => stdout),
    ].join("\n");
    assert.ok(readable.includes(id));
    assert.ok(!readable.includes(sha256(ARGUMENTS)), "the plain hash can be read");
    const { argumentsHash, argumentsKeyId } = (await s.get("approval", id)).spec.request.call;
    for (const record of [asked, allowed, granted])
      assert.deepEqual([record.arguments_hash, record.arguments_key_id], [argumentsHash, argumentsKeyId]);

    const keyIn = async ({ get }: typeof other) => {
      const { data } = await until(async () => await get("secret", "mcp-files-gateway-key"));
      return Buffer.from(data["arguments.key"], "base64").toString();
    };
    const own = await keyIn(s);
    assert.ok(!readable.includes(own.trim()));
    const folder = folderOf({ own, foreign: await keyIn(other), arguments: ARGUMENTS, log: s.sidecars[1].stdout });
    const confirm = (key: string) =>
      hangar(
        ["audit", "confirm", allowed.correlation_id, "log", "--arguments=arguments", "--arguments-key", key],
        folder,
      );
    assert.match(confirm("own").stdout, /^Match/);
    assert.match(confirm("foreign").stderr, new RegExp(`the key "${argumentsKeyId}" is needed`));
  });

  await t.test("drains no sidecar, and the sidecar's own preStop hook does", async () => {
    const [{ pod, adminUrl, url, child }] = s.sidecars;
    const { path, httpHeaders = [] } = pod.spec.containers[0].lifecycle.preStop.httpGet;
    const headers = Object.fromEntries(httpHeaders.map(({ name, value }) => [name, value]));
    const hook = fetch(adminUrl + path, { headers });
    // Enough round trips for the request above to have arrived.
    for (let round = 0; round < 20; round++) {
      assert.equal((await call(url, "echo", keyOf("ci"))).status, 200);
      assert.equal((await fetch(`${adminUrl}/health/ready`)).status, 200);
    }

    // In its container the sidecar is process 1.
    const { command } = pod.spec.initContainers.at(-1).lifecycle.preStop.exec;
    const [, signal] = /^kill -(\w+) 1$/.exec(command.at(-1))!;
    child.kill(`SIG${signal}` as NodeJS.Signals);
    assert.equal((await hook).status, 200);
    assert.equal((await call(url, "echo", keyOf("ci"))).status, 503);
  });
});
