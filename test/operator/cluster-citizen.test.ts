import assert from "node:assert/strict";
import { request } from "node:https";
import { describe, test } from "node:test";
import { GATEWAY_TOKEN_AUDIENCE } from "../../lib/channel/sidecar-config.ts";
import { CHANNEL_PATH, CHANNEL_PROTOCOL } from "../../lib/channel/wire.ts";
import { createLogger } from "../../lib/logger.ts";
import { KubeClient } from "../../operator/kube/client.ts";
import { Informer } from "../../operator/kube/informer.ts";
import { TYPES } from "../../operator/kube/objects.ts";
import { KubeConfig } from "@kubernetes/client-node";
import { answerOf } from "../support/api-scene.ts";
import { startApiProxy } from "../support/cluster/api-proxy.ts";
import { podsOf, podToken, startOperator, untilOk } from "../support/cluster/programs.ts";
import { freePort } from "../support/wait.ts";
import { assertAtRest } from "../support/operator/at-rest.ts";
import { call, eventually, scene, startStage, until } from "../support/operator/scene.ts";

const stage = (await startStage())!;
const { cluster, proxy } = stage ?? {};

describe("the operator on a real API server", { skip: !stage && "no Kubernetes" }, () => {
  test("bad manifests are refused, and servers that cannot run are Stalled", async (t) => {
    const s = await scene(t, cluster);
    const upstreams = [{ name: "main", arguments: { deny: { secretPatterns: ["aws-key"] } } }];
    await assert.rejects(cluster.apply(s.policy([], { upstreams })), /Unsupported value: "aws-key"/);
    await assert.rejects(cluster.apply(s.policy([], { results: {} })), /set secretPatterns, patterns or both/);
    await cluster.apply(s.policy([], { results: { patterns: [{ name: "staff-id", regex: "E*" }] } }));
    await until(async () => {
      const { status } = await s.get("policy");
      return JSON.stringify(status).includes(
        "spec.results.patterns[0].regex: pattern 'staff-id': it matches the empty",
      );
    });
    await assert.rejects(
      cluster.apply(s.resource("MCPServer", { mode: "remote" })),
      /a remote server needs an endpoint/,
    );
    await cluster.apply(s.resource("MCPServer", { mode: "remote", endpoint: "https://127.0.0.1/mcp" }));
    await s.reaches("server", "Stalled=True/EndpointRefused");
    assert.equal(await s.get("deployment", "mcp-files"), undefined);
  });

  test("a remote server in a trusted network gets a pod with the sidecar alone", async (t) => {
    const s = await scene(t, cluster);
    await cluster.apply(s.resource("MCPServer", { mode: "remote", endpoint: "http://127.0.0.2/mcp" }));
    const [{ spec }] = await podsOf(cluster, s.namespace, "files");
    assert.deepEqual([spec.initContainers, spec.containers.map(({ name }) => name)], [undefined, ["gateway"]]);

    // The pod outlives an edit that is refused, so its NetworkPolicy is still restored.
    await cluster.apply(s.resource("MCPServer", { mode: "remote", endpoint: "https://127.0.0.1/mcp" }));
    await s.reaches("server", "Stalled=True/EndpointRefused");
    await s.kubectl("delete", "networkpolicy", "mcp-files-ingress", "--wait=false");
    await eventually(async () => assert.ok(await s.get("networkPolicy", "mcp-files-ingress")));
  });

  test("an image that an enforced guardrail does not list is not started until it is listed", async (t) => {
    const s = await scene(t, cluster);
    const guardrail = (images: string[]) => ({
      ...s.resource("MCPClusterEgressPolicy", {
        mode: "Enforce",
        namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": s.namespace } },
        require: { images },
      }),
      metadata: { name: s.namespace },
    });
    await cluster.apply(guardrail(["listed.example/*"]));
    await s.reaches("guardrail", "Ready=True/NoServers", s.namespace);
    const image = "other.example/files:1";
    await cluster.apply(s.server({ image }));
    await s.reaches("server", "Stalled=True/SpecRefused");
    await s.reaches("server", "RefusingCalls=True/RequirementNotMet");
    assert.equal(await s.get("deployment", "mcp-files"), undefined);

    await cluster.apply(guardrail(["other.example/*"]));
    const [{ spec }] = await podsOf(cluster, s.namespace, "files");
    const { env } = spec.initContainers.find(({ name }) => name === "gateway");
    assert.equal(JSON.parse(env[0].value).server.image, image);
    await s.kubectl("delete", "guardrail", s.namespace);
  });

  test("an object that it did not make is never adopted", async (t) => {
    const s = await scene(t, cluster);
    await s.kubectl("create", "service", "clusterip", "mcp-files", "--tcp=80");
    const before = await s.get("service", "mcp-files");
    await cluster.apply(s.server());
    await s.reaches("server", "Stalled=True/NameTaken");
    assert.deepEqual(await s.get("service", "mcp-files"), before);
  });

  test("children are safe, repaired when tampered with, and left alone at rest", async (t) => {
    const s = await scene(t, cluster);
    await cluster.apply(s.policy(), s.server({ env: [{ name: "EMPTY", value: "" }], args: [] }));
    const [first] = await podsOf(cluster, s.namespace, "files");
    const { spec } = first;
    assert.equal(spec.automountServiceAccountToken, false);
    assert.equal(spec.initContainers[0].restartPolicy, "Always");
    assert.deepEqual(spec.containers[0].volumeMounts, [{ name: "hangar-tmp", mountPath: "/tmp" }]);

    const { data } = await s.get("configMap", "mcp-files-snapshot");
    for (const tampering of [["patch", "-p", '{"data":{"snapshot.jws":"a.b.c"}}'], ["delete"]]) {
      await s.kubectl(...tampering, "configmap", "mcp-files-snapshot");
      await eventually(async () => assert.deepEqual((await s.get("configMap", "mcp-files-snapshot")).data, data));
    }
    await s.kubectl(
      "patch",
      "networkpolicy",
      "mcp-files-ingress",
      "--type=json",
      "-p",
      '[{"op":"add","path":"/spec/ingress/0/from/0/namespaceSelector","value":{}}]',
    );
    await eventually(async () =>
      assert.deepEqual((await s.get("networkPolicy", "mcp-files-ingress")).spec.ingress[0], {
        from: [{ podSelector: {} }],
        ports: [{ protocol: "TCP", port: 8931 }],
      }),
    );

    await s.kubectl(
      "patch",
      "deployment",
      "mcp-files",
      "-p",
      '{"spec":{"template":{"metadata":{"annotations":{"theirs":"kept"}}}}}',
    );
    const replaced = await s.nextPod(first);
    assert.equal(replaced.metadata.annotations.theirs, "kept");
    await s.sidecarIn(replaced);
    await s.reaches("policy", "Ready=True/Enforcing");
    await until(async () => (await s.reaches("server", "Ready=True/ProviderReady")).availableReplicas === 1);
    await until(async () => (await s.events("MCPEgressPolicy", "EgressPolicySet")).length === 1);
    await assertAtRest(stage, s.namespace);
    assert.equal((await s.get("deployment", "mcp-files")).spec.template.metadata.annotations.theirs, "kept");
  });

  test("10,000 denials of many tools make a few Events whose counts add up", async (t) => {
    const s = await scene(t, cluster);
    s.mock.options.tools = Array.from({ length: 1000 }, (_, number) => `delete_${number}`);
    await cluster.apply(s.policy(), s.server());
    const [sidecar] = await s.sidecars();
    const { policyId } = await s.reaches("policy", "Ready=True/Enforcing");
    const startedAt = performance.now();
    const numbers = Array(10_000).keys();
    const caller = async () => {
      for (const number of numbers) await call(sidecar.url, `delete_${number % 1000}`);
    };
    await Promise.all(Array.from({ length: 16 }, caller));
    // Each of the 12 series is written five times in its first minute, and then once a minute while the calls go on.
    const mostWrites = 72 + 12 * Math.floor((performance.now() - startedAt + 5000) / 60_000);
    for (const kind of ["MCPServer", "MCPEgressPolicy"]) {
      const events = await until(async () => {
        const found = await s.events(kind, "EgressPolicyEnforced");
        assert.equal(
          found.reduce((sum, { series }) => sum + (series?.count ?? 1), 0),
          10_000,
        );
        return found;
      });
      assert.ok(events.length <= 6 && events.every(({ note }) => note.includes(policyId)));
    }
    const writes = proxy.writes.filter((write) => write.includes(`${s.namespace}/events`)).length;
    t.diagnostic(`${writes} writes of Events`);
    assert.ok(writes <= mostWrites, `${writes} writes`);
    assert.deepEqual(s.mock.toolCalls, []);
  });

  test("the channel takes only a server's own pod, with a token of its audience, while the pod lasts", async (t) => {
    const s = await scene(t, cluster);
    await cluster.apply(s.server());
    const [pod] = await podsOf(cluster, s.namespace, "files");
    const trust = (await s.get("configMap", "mcp-files-snapshot")).data["trust.jws"];
    const ca = JSON.parse(Buffer.from(trust.split(".")[1], "base64url").toString()).authorities;
    const dial = async (holder: object, audience = GATEWAY_TOKEN_AUDIENCE) => {
      const headers = {
        connection: "upgrade",
        upgrade: CHANNEL_PROTOCOL,
        authorization: `Bearer ${await podToken(cluster, holder, audience)}`,
      };
      return new Promise<any>((resolve, reject) => {
        request(`https://127.0.0.1:${stage.channelPort}${CHANNEL_PATH}`, { ca, headers }, resolve)
          .on("upgrade", resolve)
          .on("error", reject)
          .end();
      });
    };
    assert.equal((await dial(pod, "another")).statusCode, 401);
    const forged = await cluster.admin.save(TYPES.pod, {
      metadata: {
        name: "forged",
        namespace: s.namespace,
        labels: { ...pod.metadata.labels, "pod-template-hash": "none" },
      },
      spec: pod.spec,
    });
    await until(async () => (await s.get("server")).status.replicas === 2);
    // The pod's owners come by watches of their own.
    const { socket } = await until(async () => {
      const answer = await dial(pod);
      assert.equal(answer.statusCode, 101);
      return answer;
    });
    const heartbeat = setInterval(() => socket.write("\n"), 1000);
    t.after(() => clearInterval(heartbeat));
    socket.on("error", () => {}).resume();
    assert.equal((await dial(forged)).statusCode, 403);

    await s.kubectl("delete", "pod", pod.metadata.name);
    await until(() => socket.destroyed || socket.readableEnded);
  });

  test("the REST API asks RBAC", async (t) => {
    const s = await scene(t, cluster);
    await cluster.apply(s.policy(), s.server());
    await podsOf(cluster, s.namespace, "files");
    const token = (await s.kubectl("create", "token", "default")).trim();
    const get = (path: string, bearer = token) =>
      fetch(`${stage.operator.adminUrl}/api/mcp_servers${path}`, { headers: { authorization: `Bearer ${bearer}` } });
    assert.equal((await get("", "nobody")).status, 401);
    assert.equal((await get("")).status, 403);
    await s.kubectl("create", "role", "viewer", "--verb=list", "--resource=mcpservers");
    await s.kubectl("create", "rolebinding", "viewer", "--role=viewer", `--serviceaccount=${s.namespace}:default`);
    await eventually(async () => assert.equal(((await (await get("")).json()) as any).mcp_servers.length, 1));
    assert.equal((await get(`/files.${s.namespace}/l7_policy`)).status, 403);
  });

  test("a policy id resolves after a replacement, a deletion and a restart, for those with the right there", async (t) => {
    const [s, other] = [await scene(t, cluster), await scene(t, cluster)];
    const readerOf = async ({ kubectl, namespace }: typeof s) => {
      await kubectl("create", "role", "reader", "--verb=list", "--resource=mcpegresspolicies");
      await kubectl("create", "rolebinding", "reader", "--role=reader", `--serviceaccount=${namespace}:default`);
      return (await kubectl("create", "token", "default")).trim();
    };
    const [reader, stranger] = await Promise.all([readerOf(s), readerOf(other)]);
    const get = (path: string, token = reader) =>
      answerOf(`${stage.operator.adminUrl}/api${path}`, { headers: { authorization: `Bearer ${token}` } });
    const publish = async (denied: string) => {
      await cluster.apply(s.policy([denied]), s.server());
      return until(async () => {
        const { body } = await get(`/mcp_servers/files.${s.namespace}/l7_policy`);
        return body.tools.deny[0] === denied && (body.policyId as string);
      });
    };
    const ids = { "first_*": await publish("first_*"), "second_*": await publish("second_*") };
    const address = { namespace: "hangar-system", name: `hangar-gate-policies-${s.namespace}` };
    await until(async () =>
      JSON.stringify(await cluster.admin.get(TYPES.configMap, address)).includes(ids["second_*"]),
    );

    await stage.operator.stop("SIGTERM");
    await s.kubectl("delete", "mcpserver/files", "mcpegresspolicy/files");
    stage.operator = await stage.launch();
    for (const [denied, id] of Object.entries(ids)) {
      await eventually(async () => {
        const { body } = await get(`/policies/${id}`);
        assert.deepEqual([body.rule_set.tools.deny, body.in_force], [[denied], false]);
      });
      await eventually(async () => assert.equal((await get(`/policies/${id}`, stranger)).status, 404));
    }
  });

  test("a watch survives a reset, errors, 410 and silence", async (t) => {
    const faulty = await startApiProxy(cluster);
    const token = (await cluster.kubectl(["create", "token", "hangar-gate", "-n", "hangar-system"])).trim();
    const config = new KubeConfig();
    config.loadFromClusterAndUser(
      { ...cluster.config.getCurrentCluster()!, server: faulty.url },
      { name: "operator", token },
    );
    const informer = new Informer(
      new KubeClient(config),
      TYPES.namespace,
      createLogger("test").child({}, { level: "silent" }),
      { watchSeconds: 2 },
    );
    t.after(faulty.close);
    await informer.start(t.signal);
    const faults = {
      reset: ({ response }) => response.destroy(),
      gone: ({ response }) => response.write(`${JSON.stringify({ type: "ERROR", object: { code: 410 } })}\n`),
      silence: () => {},
      errors: async ({ response }) => {
        faulty.intercept = (_, refused) => Boolean(refused.writeHead(500).end());
        response.destroy();
        await until(() => !informer.healthy);
        faulty.intercept = undefined;
      },
    };
    for (const [name, fault] of Object.entries(faults)) {
      const watch = await until(() => faulty.watchesOf("namespaces").at(-1));
      watch.upstream.unpipe();
      await fault(watch);
      await cluster.createNamespace(name);
      await until(() => informer.get({ name }) !== undefined && informer.healthy);
    }
  });

  test("a standby is ready but unlabelled and serves nothing, a leader that cannot renew stops, and the standby takes over", async (t) => {
    await stage.operator.stop("SIGTERM");
    const label = "mcp-hangar.io/leader=true";
    const kubectl = (...args: string[]) => cluster.kubectl(["-n", "hangar-system", ...args]);
    const labelled = (pod: string) =>
      eventually(async () => assert.equal(await kubectl("get", "pods", "-l", label, "-o", "name"), `pod/${pod}\n`));
    for (const pod of ["one", "two"]) await kubectl("run", pod, "--image=operator");
    const leader = await startOperator(cluster, stage.channelPort, {
      apiUrl: proxy.url,
      leaseSeconds: 15,
      podName: "one",
    });
    await leader.ready();
    await labelled("one");
    await kubectl("label", "pod", "two", label);
    const standby = await startOperator(cluster, await freePort(), { podName: "two" });
    await untilOk(standby, `${standby.adminUrl}/health/ready`, "standby");
    await labelled("one");
    assert.equal((await fetch(`${standby.adminUrl}/api/mcp_servers`)).status, 503);
    proxy.intercept = (url) => url.pathname.includes("/leases");
    await standby.ready();
    assert.equal(leader.child.exitCode, 1);
    await labelled("two");
    const s = await scene(t, cluster);
    await cluster.apply(s.server());
    await podsOf(cluster, s.namespace, "files");
  });
});
