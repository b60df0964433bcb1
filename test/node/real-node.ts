// One scenario on one node, in order. Start it with `npm run test:node`.
import assert from "node:assert/strict";
import { GATEWAY_PORTS } from "../../crds/transport.ts";
import { brokerStep } from "./broker-step.ts";
import { containmentSteps } from "./containment-steps.ts";
import { loadImages } from "./images.ts";
import { linkStep } from "./link-step.ts";
import { MCP_GATEWAY, frontDoor, NAMESPACE, policy, SERVERS, SHELL_NODE_OPTIONS } from "./manifests.ts";
import { PACKAGE_VALUES, packageSteps } from "./package-steps.ts";
import { rotateSteps } from "./rotate-steps.ts";
import { sleepSteps } from "./sleep-steps.ts";
import {
  acknowledged,
  CHART,
  clear,
  connect,
  containerRuns,
  get,
  helm,
  inServer,
  kubectl,
  LONG,
  operatorGone,
  podsOf,
  podUrl,
  ready,
  recordsIn,
  serverOutput,
  session,
  SETUP,
  step,
  SYSTEM,
  system,
} from "./steps.ts";
import { apply, eventually, kubectlIn, restrictedNamespace, until } from "./tools.ts";

step("the image loads into containerd", SETUP, () => Promise.all([clear(), loadImages()]));

step("helm install and helm test, under Pod Security restricted", SETUP, async () => {
  await apply(restrictedNamespace(SYSTEM), restrictedNamespace(NAMESPACE));
  await helm("install", ...CHART, ...PACKAGE_VALUES);
  assert.match(await helm("test"), /Phase:\s+Succeeded/);
});

containmentSteps();
sleepSteps();
packageSteps();

step("an MCPGateway in one namespace serves servers in two others", {}, async (t) => {
  const [platform, teamB] = [kubectlIn(MCP_GATEWAY.platform), kubectlIn(MCP_GATEWAY.teams[1]!)];
  const read = async (from: typeof kubectl, ...args: string[]) => JSON.parse(await from("get", "-o", "json", ...args));
  const urlOf = async (from: typeof kubectl, service: string) =>
    new URL(`http://${(await read(from, "service", service)).spec.clusterIP}:${GATEWAY_PORTS.mcp}/mcp`);
  const callsSeenBy = async (from: typeof kubectl, server: string) =>
    (await from("logs", `deployment/mcp-${server}`, "-c", "server")).match(/(?<=called )\w+/g) ?? [];
  const recordsOf = async (from: typeof kubectl, deployment: string) =>
    recordsIn(await from("logs", `deployment/${deployment}`, "-c", "gateway"));

  await apply(restrictedNamespace(MCP_GATEWAY.platform), restrictedNamespace(MCP_GATEWAY.teams[1]!), ...frontDoor());
  await ready("apart");
  await eventually(async () => {
    const found = await read(platform, "mcpgateway", "main");
    const holding = found.status.conditions.filter(({ status }) => status === "True").map(({ type }) => type);
    assert.ok(holding.includes("Ready") && holding.includes("ServersReady"), JSON.stringify(found.status));
    assert.deepEqual(
      found.status.servers.map(({ id }) => id),
      ["joined.team-a", "joined.team-b"],
    );
  });

  const url = await urlOf(platform, "mcpgw-main");
  const front = await until(() => connect(url, { requestInit: { headers: { "x-api-key": MCP_GATEWAY.apiKey } } }));
  t.after(front.close);
  await eventually(async () => {
    const counters = (await front.toolNames()).filter((name) => name.endsWith("count"));
    assert.deepEqual(counters.sort(), ["a_count", "b_count"]);
  });
  assert.equal(await front.text("a_count"), "1");
  const batch = await front.call("hangar_call", {
    calls: [
      { mcp_server: "joined.team-b", tool: "options", arguments: {} },
      { mcp_server: "joined.team-a", tool: "wipe", arguments: {} },
      { mcp_server: "apart.team-a", tool: "count", arguments: {} },
    ],
    timeout: 300,
  });
  const [allowed, denied, unjoined] = JSON.parse(batch.content[0].text).results;
  assert.equal(allowed.result?.content[0].text, SHELL_NODE_OPTIONS, JSON.stringify(allowed));
  assert.deepEqual([denied.success, unjoined.error_type], [false, "ToolAccessDeniedError"]);

  // The test node enforces no NetworkPolicy, so this refusal is the sidecar's own.
  const direct = await urlOf(teamB, "mcp-joined");
  await assert.rejects(connect(direct), { code: 403, message: /only through an MCPGateway/ });

  await eventually(async () => {
    const seen = [callsSeenBy(kubectl, "joined"), callsSeenBy(teamB, "joined"), callsSeenBy(kubectl, "apart")];
    assert.deepEqual(await Promise.all(seen), [["count"], ["options"], []]);
  });
  // The runtime copies each container's output to its log in its own time.
  await eventually(async () => {
    const logs = {
      front: await recordsOf(platform, "mcpgw-main"),
      a: await recordsOf(kubectl, "mcp-joined"),
      b: await recordsOf(teamB, "mcp-joined"),
    };
    const verdictsOn = (tool: string) =>
      Object.entries(logs).flatMap(([log, records]) =>
        records
          .filter((record) => record.outcome && record.tool === tool)
          .map((record) => [
            log,
            record.outcome,
            record.correlation_id,
            record.gateway,
            record.identity_context.user_id,
          ]),
      );
    // `call_id` is the id that the MCPGateway gave the call.
    assert.deepEqual(verdictsOn("options"), [["b", "allow", allowed.call_id, "main.platform", "agent"]]);
    assert.deepEqual(verdictsOn("wipe"), [["a", "deny", denied.call_id, "main.platform", "agent"]]);
  });
});

linkStep();
brokerStep();
rotateSteps();

step("the filesystem server over stdio: allowed and denied calls, and both Events", {}, async (t) => {
  await apply(SERVERS.files, policy("files", ["move_*"]), policy("files", ["write_*"], "Audit"));
  await ready("files");
  await acknowledged("files-draft");
  const files = await session(t, "files");
  await files.text("write_file", { path: "/data/note.txt", content: "hello" });
  assert.ok(await files.isDenied("move_file", { source: "/data/note.txt", destination: "/data/moved.txt" }));
  assert.equal(await files.text("list_directory", { path: "/data" }), "[FILE] note.txt");
  await eventually(async () => {
    const described = await kubectl("describe", "mcpserver", "files");
    assert.match(described, /Warning\s+EgressPolicyEnforced.*move_file/);
    assert.match(described, /EgressPolicyViolationObserved.*write_file/);
  });
});

step("a policy edit takes effect with no restart, in an open session", {}, async (t) => {
  const before = await containerRuns("files");
  const files = await session(t, "files");
  await apply(policy("files", ["write_*"]));
  await acknowledged("files");
  assert.ok(await files.isDenied("write_file", { path: "/data/second.txt", content: "no" }));
  await files.text("move_file", { source: "/data/note.txt", destination: "/data/moved.txt" });
  assert.equal(await files.text("list_directory", { path: "/data" }), "[FILE] moved.txt");
  assert.deepEqual(await containerRuns("files"), before);
});

step("the everything server over HTTP", {}, async (t) => {
  await kubectl("delete", "mcpserver", "files");
  await apply(SERVERS.everything, policy("everything", ["get-env"]));
  await ready("everything");
  const everything = await session(t, "everything");
  assert.equal(await everything.text("echo", { message: "hi" }), "Echo: hi");
  assert.ok(await everything.isDenied("get-env"));
});

step("a stdio server in an image without glibc, which crashes and serves again", {}, async (t) => {
  await kubectl("delete", "mcpserver", "everything");
  await apply(SERVERS.shell, policy("shell", ["wipe"]));
  const [pod] = await ready("shell");
  const shell = await session(t, "shell");
  assert.equal(await shell.text("options"), SHELL_NODE_OPTIONS);
  assert.ok(await shell.isDenied("wipe"));
  await assert.rejects(shell.text("crash"));
  assert.equal(await (await session(t, "shell")).text("count"), "1");
  await eventually(async () => assert.match(await serverOutput(pod), /called crash.*exited with code 7/s));
  assert.doesNotMatch(await serverOutput(pod), /called wipe/);
  // The crash left an orphan, which is ended and reaped.
  await eventually(async () => assert.doesNotMatch(await inServer(pod, "ps", "-o", "comm"), /sleep/));
});

step("kubectl get shows an image that cannot be pulled", LONG, async () => {
  await apply(SERVERS.absent, policy("absent", []));
  await eventually(async () => assert.match(await kubectl("get", "mcpserver", "absent"), /Pull/));
  assert.match(await kubectl("describe", "mcpserver", "absent"), /Message:.*localhost\/absent:test/);
  await kubectl("delete", "mcpserver", "absent");
});

step("one session works across two replicas", LONG, async (t) => {
  await kubectl("scale", "mcpserver", "shell", "--replicas=2");
  const pods = await ready("shell", 2);
  let target = 0;
  const shell = await session(t, "shell", {
    fetch: (_url, init) => fetch(podUrl(pods[target]), init),
  });
  for (const count of ["1", "2", "3", "4"]) {
    target = 1 - target;
    assert.equal(await shell.text("count"), count);
    assert.ok(await shell.isDenied("wipe"));
  }
  for (const pod of pods) assert.doesNotMatch(await serverOutput(pod), /called wipe/);
  await shell.close();
  await kubectl("scale", "mcpserver", "shell", "--replicas=1");
});

step("a call in flight survives a rollout", LONG, async (t) => {
  const [old] = await ready("shell");
  const answer = (await session(t, "shell")).text("wait").catch((error) => error);
  await eventually(async () => assert.match(await serverOutput(old), /called wait/));
  const change = { spec: { podMetadata: { annotations: { "example.com/restarted": "once" } } } };
  await kubectl("patch", "mcpserver", "shell", "--type=merge", "-p", JSON.stringify(change));
  await until(async () => (await get("pod", old.metadata.name)).metadata.deletionTimestamp);
  // Only once the old pod takes nothing new is the call all that keeps it.
  await eventually(() => assert.rejects(connect(new URL(podUrl(old))).then((client) => client.close())));
  await inServer(old, "touch", "/data/go");
  assert.equal(await answer, "released");
});

step("a pod that starts while the operator is down enforces its policy", LONG, async (t) => {
  const [old] = await ready("shell");
  const { metadata, spec } = JSON.parse(await system("get", "deployments", "-o", "json")).items[0];
  const scaleOperator = (replicas: number) => system("scale", "deployment", metadata.name, `--replicas=${replicas}`);
  await scaleOperator(0);
  await operatorGone();
  await kubectl("delete", "pod", old.metadata.name);
  const shell = await session(t, "shell");
  assert.equal(await shell.text("count"), "1");
  assert.ok(await shell.isDenied("wipe"));
  const [fresh] = await podsOf("shell");
  await eventually(async () => assert.match(await serverOutput(fresh), /called count/));
  assert.doesNotMatch(await serverOutput(fresh), /called wipe/);
  await scaleOperator(spec.replicas);
  await system("rollout", "status", "deployment", metadata.name, "--timeout=6m");
});

step("uninstalling keeps users' resources, and their gateways go on enforcing", {}, async (t) => {
  const resources = () => kubectl("get", "mcpservers,mcpegresspolicies", "-o", "jsonpath={.items[*].metadata.uid}");
  const before = await resources();
  await helm("uninstall", "--wait");
  await operatorGone();
  assert.equal(await resources(), before);
  const shell = await session(t, "shell");
  assert.equal(await shell.text("count"), "1");
  assert.ok(await shell.isDenied("wipe"));
});
