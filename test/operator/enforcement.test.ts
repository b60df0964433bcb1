import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { folderOf, hangarAsync } from "../support/cli/hangar.ts";
import { startGateway } from "../support/cluster/programs.ts";
import { argumentsHashOf } from "../support/arguments-hash.ts";
import { jsonLinesIn } from "../support/json-lines.ts";
import { RawClient, stateless, toolCall } from "../support/raw-client.ts";
import { call, eventually, reconnected, scene, startStage, until } from "../support/operator/scene.ts";

const stage = (await startStage())!;

describe("no failure lets a denied call through", { skip: !stage && "no Kubernetes" }, () => {
  test("a bad edit, an operator restart, and a sidecar restart with the operator down", async (t) => {
    const s = await scene(t, stage.cluster);
    await stage.cluster.apply(s.policy(), s.server());
    const [sidecar] = await s.sidecars();
    const holds = s.hammer(sidecar.url);
    const { policyId } = await s.reaches("policy", "Ready=True/Enforcing");

    await stage.cluster.apply(s.policy(["[z-a]"]));
    assert.equal((await s.reaches("policy", "Stalled=True/InvalidRule")).policyId, policyId);
    await holds();
    await stage.operator.stop("SIGTERM");
    await holds();
    await sidecar.stop();
    const restarted = await startGateway(stage.cluster, sidecar.pod, s.mock.port, sidecar.port);
    t.after(() => restarted.stop());
    await holds();
    assert.equal((await call(sidecar.url, "echo")).message.result.isError, undefined);

    stage.operator = await stage.launch();
    await stage.cluster.apply(s.policy(["[y-a]"]));
    assert.equal((await s.reaches("policy", "Stalled=True/InvalidRule")).policyId, policyId);
    await reconnected(restarted);
    await s.reaches("server", "Ready=True/ProviderReady");
    await holds();
    assert.deepEqual(
      (await s.events("MCPServer", "EgressPolicySet")).map(({ series }) => series),
      [undefined],
    );
  });

  test("policies in Audit count what they would have refused, over a restart and until an edit", async (t) => {
    const s = await scene(t, stage.cluster);
    const draft = (deny: string[]) =>
      s.policy(deny, {
        mode: "Audit",
        upstreams: [{ name: "main", tools: { allow: ["*"], deny, requireApproval: ["echo"] } }],
      });
    const guardrail = {
      ...s.resource("MCPClusterEgressPolicy", {
        mode: "Audit",
        namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": s.namespace } },
        upstreams: [{ name: "main", tools: { deny: ["write_*"] } }],
      }),
      metadata: { name: s.namespace },
    };
    await stage.cluster.apply(draft(["delete_*", "write_*"]), guardrail, s.server({ replicas: 2 }));
    t.after(() => s.kubectl("delete", "mcpclusteregresspolicy", s.namespace));
    const [first, second] = await s.sidecars(2);
    const { since } = (await s.reaches("policy", "Ready=True/Auditing")).audit;
    await s.reaches("guardrail", "Ready=True/Auditing", s.namespace);
    const shows = (deletes: number) =>
      eventually(async () =>
        assert.deepEqual((await s.get("policy")).status.audit, {
          since,
          wouldRefuse: deletes + 1,
          wouldHold: 1,
          commonest: [
            { tool: "delete_file", field: "tools.deny", pattern: "delete_*", count: deletes },
            { tool: "write_file", field: "tools.deny", pattern: "write_*", count: 1 },
          ],
        }),
      );
    for (const tool of ["write_file", "delete_file", "echo"]) await call(first.url, tool);
    await call(second.url, "delete_file");
    await shows(2);
    assert.equal(s.mock.toolCalls.length, 4);
    await eventually(async () => assert.equal((await s.get("guardrail", s.namespace)).status.audit.wouldRefuse, 1));

    await stage.operator.stop("SIGTERM");
    await call(second.url, "delete_file");
    stage.operator = await stage.launch();
    await shows(3);

    await s.reaches("policy", "Ready=True/Auditing");
    await stage.cluster.apply(draft(["delete_*"]));
    const { audit } = await s.reaches("policy", "Ready=True/Auditing");
    assert.deepEqual([audit.wouldRefuse, audit.wouldHold, audit.commonest], [0, 0, undefined]);
    await stage.cluster.apply(s.policy());
    assert.equal((await s.reaches("policy", "Ready=True/Enforcing")).audit, undefined);
  });

  test("a delayed policy watch", async (t) => {
    const s = await scene(t, stage.cluster);
    const release = stage.proxy.hold("mcpegresspolicies");
    await stage.cluster.apply(s.policy(), s.server());
    await s.reaches("server", "Ready=False/SnapshotNotStored").finally(async () => {
      const made = [await s.get("configMap", "mcp-files-snapshot"), await s.get("deployment", "mcp-files")];
      release();
      assert.deepEqual(made, [undefined, undefined]);
    });
    const [sidecar] = await s.sidecars();
    const holds = s.hammer(sidecar.url);
    await holds();

    // The server moves from its own policy to a group's, of which the operator has not yet heard.
    const viaGroup = s.policy(undefined, { targetRef: { kind: "MCPServerGroup", name: "files" } });
    const releaseGroups = stage.proxy.hold("mcpservergroups");
    await stage.cluster.apply(s.resource("MCPServerGroup", { selector: {} }), {
      ...viaGroup,
      metadata: { ...viaGroup.metadata, name: "all" },
    });
    await s.kubectl("delete", "mcpegresspolicy", "files");
    await s.reaches("server", "Ready=False/SnapshotNotStored").then(holds).finally(releaseGroups);
    assert.equal((await s.reaches("server", "Ready=True/ProviderReady")).policies[0].name, "all");
    assert.equal((await s.reaches("group", "Ready=True/HealthyThresholdMet")).readyCount, 1);
    await holds();
  });

  test("a move to Audit waits for a delayed label that demands Enforce", async (t) => {
    const s = await scene(t, stage.cluster);
    await stage.cluster.apply(s.policy(), s.server());
    const [sidecar] = await s.sidecars();
    const holds = s.hammer(sidecar.url);
    const release = stage.proxy.hold("namespaces");
    await s.kubectl("label", "namespace", s.namespace, "mcp-hangar.io/enforce-egress=true");
    await stage.cluster.apply(s.policy(undefined, { mode: "Audit" }));
    await s.reaches("server", "Ready=False/SnapshotNotStored").then(holds).finally(release);
    await s.reaches("server", "Ready=False/Closed");
    await holds();
  });

  for (const appliedFirst of ["server", "policy"]) {
    for (const deletedFirst of ["server", "policy"]) {
      test(`requiredPolicies: the ${appliedFirst} applied first, the ${deletedFirst} deleted first`, async (t) => {
        const s = await scene(t, stage.cluster);
        if (appliedFirst === "policy") {
          await stage.cluster.apply(s.policy());
          await s.reaches("policy", "Ready=False/TargetNotFound");
        }
        await stage.cluster.apply(s.server({ requiredPolicies: ["files"] }));
        const [sidecar] = await s.sidecars();
        const holds = s.hammer(sidecar.url);
        await holds();
        if (appliedFirst === "server") await s.reaches("server", "Closed=True/Closed");
        await stage.cluster.apply(s.policy());
        await s.reaches("policy", "Ready=True/Enforcing");
        await s.reaches("server", "Closed=False/Governed");
        await holds();

        await s.kubectl("delete", deletedFirst === "server" ? "mcpserver" : "mcpegresspolicy", "files");
        if (deletedFirst === "policy") {
          await s.reaches("server", "Closed=True/Closed");
          await s.reaches("server", "L7Delivered=True/Delivered");
          await until(async () => (await s.events("MCPServer", "EgressPolicyCleared")).length === 1);
        }
        await holds();
        await s.kubectl("delete", deletedFirst === "server" ? "mcpegresspolicy" : "mcpserver", "files");
        await holds();
      });
    }
  }

  test("a namespace that is being deleted closes the sidecars that still run", async (t) => {
    const s = await scene(t, stage.cluster);
    await stage.cluster.apply(s.policy(), s.server());
    const [sidecar] = await s.sidecars();
    await s.kubectl(
      "patch",
      "pod",
      sidecar.pod.metadata.name,
      "-p",
      '{"metadata":{"finalizers":["example.com/slow"]}}',
    );
    await s.reaches("policy", "Ready=True/Enforcing");
    const holds = s.hammer(sidecar.url);
    await s.kubectl("delete", "namespace", s.namespace, "--wait=false");
    await until(() => sidecar.stdout.includes("default:namespace-terminating"));
    await holds();
  });

  test("another server's signed snapshot is not taken for the last good one", async (t) => {
    const [open, s] = [await scene(t, stage.cluster), await scene(t, stage.cluster)];
    await stage.cluster.apply(open.server(), s.policy(), s.server());
    const [theirs, ours] = await Promise.all(
      [open, s].map(({ get }) => until(async () => (await get("configMap", "mcp-files-snapshot"))?.data)),
    );
    await stage.operator.stop("SIGTERM");
    await s.kubectl("patch", "configmap", "mcp-files-snapshot", "-p", JSON.stringify({ data: theirs }));
    stage.operator = await stage.launch();
    await eventually(async () => assert.deepEqual((await s.get("configMap", "mcp-files-snapshot")).data, ours));
  });

  test("with one of three sidecars held back, status does not claim the new rule set", async (t) => {
    const s = await scene(t, stage.cluster);
    await stage.cluster.apply(s.policy(), s.server({ replicas: 3 }));
    await s.reaches("policy", "L7Delivered=False/AwaitingAcknowledgement");
    const sidecars = await s.sidecars(3);
    await s.reaches("policy", "Ready=True/Enforcing");

    sidecars[0].child.kill("SIGSTOP");
    await stage.cluster.apply(s.policy(["delete_*", "write_*"]));
    for (const kind of ["policy", "server"] as const) {
      await until(
        async () => (await s.reaches(kind, "Ready=False/AwaitingAcknowledgement")).acknowledgedReplicas === 2,
      );
      await s.reaches(kind, "L7Delivered=False/AwaitingAcknowledgement");
    }
    sidecars[0].child.kill("SIGCONT");
    assert.equal((await s.reaches("policy", "Ready=True/Enforcing")).acknowledgedReplicas, 3);
    for (const { url } of sidecars) assert.equal((await call(url, "write_file")).message.result.isError, true);
    assert.deepEqual(s.mock.toolCalls, []);
  });
});

describe("the log is evidence", { skip: !stage && "no Kubernetes" }, () => {
  test("after SIGKILL under load, every call that the server saw has its verdict", async (t) => {
    const s = await scene(t, stage.cluster);
    await stage.cluster.apply(s.policy(), s.server());
    const [sidecar] = await s.sidecars();
    let sent = 0;
    const callers = Array.from({ length: 16 }, async () => {
      for (;;) await new RawClient(sidecar.url).send(...stateless(toolCall("echo", { n: ++sent })));
    });
    const ended = Promise.allSettled(callers);
    await until(() => s.mock.toolCalls.length > 300);
    await sidecar.stop("SIGKILL");
    await ended;
    const records = jsonLinesIn(sidecar.stdout);
    const allowed = new Set(records.filter(({ outcome }) => outcome === "allow").map((each) => each.arguments_hash));
    const key = atob((await s.get("secret", "mcp-files-gateway-key")).data["arguments.key"]);
    assert.deepEqual(
      s.mock.toolCalls.filter((seen) => !allowed.has(argumentsHashOf(JSON.stringify(seen.arguments), key))),
      [],
    );
  });

  test("the operator's checkpoints show a cut tail and a missing replica", async (t) => {
    const s = await scene(t, stage.cluster);
    await stage.cluster.apply(s.policy(), s.server({ replicas: 2 }));
    const [first, second] = await s.sidecars(2);
    await s.reaches("server", "Ready=True/ProviderReady");
    await call(first.url, "delete_file");
    await Promise.all([first.stop("SIGTERM"), second.stop("SIGTERM")]);
    // A sidecar waits only so long for its last checkpoint, and the operator answers before it has written its own copy.
    for (const { stdout } of [first, second]) {
      const { produced_by: chain, seq } = jsonLinesIn(stdout).find(({ event_type: type }) => type === "ChainClosed");
      await until(() =>
        jsonLinesIn(stage.operator.stdout).some(
          ({ checkpoint }) => checkpoint?.chain === chain && checkpoint.seq >= seq,
        ),
      );
    }
    const key = [
      "get",
      "configmap",
      "hangar-gate-audit-key",
      "-n",
      "hangar-system",
      "-o",
      "jsonpath={.data.audit\\.pub}",
    ];
    const folder = folderOf({
      key: await stage.cluster.kubectl(key),
      operator: stage.operator.stdout,
      first: first.stdout,
      second: second.stdout,
      cut: first.stdout.slice(0, first.stdout.lastIndexOf("\n", first.stdout.indexOf("EgressPolicyEnforced")) + 1),
    });
    const verify = async (...files: string[]) => {
      const flags = ["--key", `${folder}/key`, "--server", `files.${s.namespace}`];
      return (await hangarAsync(["audit", "verify", ...flags, ...files.map((file) => `${folder}/${file}`)])).status;
    };
    assert.equal(await verify("first", "second", "operator"), 0);
    assert.equal(await verify("cut", "second", "operator"), 1);
    assert.equal(await verify("first", "operator"), 1);
  });
});
