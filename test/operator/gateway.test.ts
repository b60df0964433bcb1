import assert from "node:assert/strict";
import { test } from "node:test";
import { TYPES } from "../../operator/kube/objects.ts";
import { call, eventually, scene, startStage } from "../support/operator/scene.ts";

const stage = (await startStage())!;

test("an MCPGateway gets its children, servers join and leave it, and it is upgraded", {
  skip: !stage && "no Kubernetes",
}, async (t) => {
  const { cluster } = stage;
  const [home, team] = [await scene(t, cluster), await scene(t, cluster)];
  const gateway = (spec = {}) => home.resource("MCPGateway", spec);
  const callersOf = async (s: typeof home, name: string) =>
    (await s.get("networkPolicy", `${name}-ingress`)).spec.ingress
      .filter(({ ports }) => ports[0].port === 8931)
      .flatMap(({ from }) => from ?? "anywhere");
  const members = async () =>
    JSON.parse(
      Buffer.from(
        (await home.get("configMap", "mcpgw-files-snapshot")).data["snapshot.jws"].split(".")[1],
        "base64url",
      ).toString(),
    ).snapshot.front.members;

  await assert.rejects(cluster.apply(gateway({ toolProjection: { flat: [] } })), /flat has no effect in egress mode/);
  await assert.rejects(cluster.apply(gateway({ toolAccess: { mode: "front_door" } })), /needs toolProjection\.flat/);
  const volumes = [{ name: "key", secret: { secretName: "mcpgw-files-gateway-key" } }];
  await assert.rejects(cluster.apply(home.server({ volumes })), /for its owner alone/);

  // Its pod runs while no server has joined: there is no cluster DNS here for it to find one by.
  await cluster.apply(gateway());
  const running = await home.sidecarIn(await home.nextPod());
  assert.equal((await home.reaches("gateway", "Ready=True/GatewayReady")).acknowledgedReplicas, 1);
  assert.deepEqual(await callersOf(home, "mcpgw-files"), [{ podSelector: {} }]);
  await cluster.apply(gateway({ auth: { apiKeys: [{ principal: "ci", sha256: "0".repeat(64) }] } }));
  await eventually(async () => assert.deepEqual(await callersOf(home, "mcpgw-files"), ["anywhere"]));
  assert.equal((await call(running.url, "hangar_list")).status, 401);
  await eventually(async () =>
    assert.match((await home.events("MCPGateway", "ToolCallRefused"))[0].note, /on MCPGateway 'files'/),
  );
  await running.stop();
  await home.kubectl("scale", "mcpgateway", "files", "--replicas=2");
  await eventually(async () => assert.ok(await home.get("disruptionBudget", "mcpgw-files")));

  const ref = { name: "files", namespace: home.namespace };
  await cluster.apply(home.server({ gatewayRefs: [ref] }), team.server({ gatewayRefs: [ref, { name: "other" }] }));
  await home.reaches("server", "GatewaysJoined=True/Joined");
  const { conditions } = await team.reaches("server", "GatewaysJoined=False/NotAllowed");
  assert.match(JSON.stringify(conditions), /does not select namespace.*there is no MCPGateway 'other\./);
  await eventually(async () => assert.deepEqual(await callersOf(team, "mcp-files"), []));

  await cluster.apply(
    gateway({
      replicas: 0,
      allowedServers: { namespaceSelector: { matchLabels: { joins: "yes" } } },
      toolAccess: { mode: "front_door" },
      toolProjection: { flat: ["*"] },
    }),
  );
  await home.reaches("gateway", "ServersReady=False/NoServers");
  await cluster.kubectl(["label", "namespace", home.namespace, team.namespace, "joins=yes"]);
  const matchLabels = (await home.get("deployment", "mcpgw-files")).spec.selector.matchLabels;
  await eventually(async () =>
    assert.deepEqual(await callersOf(team, "mcp-files"), [
      {
        namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": home.namespace } },
        podSelector: { matchLabels },
      },
    ]),
  );
  await home.reaches("gateway", "ServersReady=False/ServersNotReady");

  await Promise.all([home.sidecars(), team.sidecars()]);
  await team.reaches("server", "CallersAuthenticated=True/GatewaysOnly");
  const { collisions } = await home.reaches("gateway", "NamesCollide=True/FlatNameTaken");
  assert.equal(collisions[0].losers.length, 1);
  await cluster.apply(team.server({ gatewayRefs: [{ ...ref, prefix: "team_" }] }));
  await eventually(async () => assert.deepEqual((await home.get("gateway")).status.collisions, []));

  const pem = (label: string) => `-----BEGIN ${label}-----\nAAAA\n-----END ${label}-----`;
  const key = pem(["PRIVATE", "KEY"].join(" "));
  await cluster.apply(team.server({ gatewayRefs: [ref], listener: { tls: { secretName: "tls" } } }));
  await team.reaches("server", "GatewaysJoined=False/CertificateUnreadable");
  const stringData = { "tls.crt": `${key}\n${pem("CERTIFICATE")}\n`, "tls.key": key };
  await cluster.admin.save<any>(TYPES.secret, { metadata: { name: "tls", namespace: team.namespace }, stringData });
  await eventually(async () => {
    const { url, certificate } = (await members()).find(({ id }) => id === `files.${team.namespace}`);
    assert.deepEqual(
      [url, certificate],
      [`https://mcp-files.${team.namespace}.svc.cluster.local:8931/mcp`, pem("CERTIFICATE")],
    );
  });

  await cluster.kubectl(["label", "namespace", team.namespace, "joins-"]);
  await eventually(async () =>
    assert.deepEqual(
      (await members()).map(({ id }) => id),
      [`files.${home.namespace}`],
    ),
  );
  await home.kubectl("delete", "mcpgateway", "files");
  await home.reaches("server", "GatewaysJoined=False/GatewayNotFound");
  await eventually(async () => assert.deepEqual(await callersOf(home, "mcp-files"), []));

  await Promise.all([home, team].map((s) => s.kubectl("delete", "mcpserver", "files")));
  await cluster.apply(team.resource("MCPGateway", { replicas: 0 }));
  await team.reaches("gateway", "Ready=True/Cold");
  await stage.operator.stop("SIGTERM");
  stage.operator = await stage.launch({ "gateway-image": "localhost/next:2" });
  await eventually(async () =>
    assert.equal(
      (await team.get("deployment", "mcpgw-files")).spec.template.spec.containers[0].image,
      "localhost/next:2",
    ),
  );
});
