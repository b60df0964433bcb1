import assert from "node:assert/strict";
import { test } from "node:test";
import { TYPES } from "../../operator/kube/objects.ts";
import { httpRouteFor } from "../../operator/manifests/http-route.ts";
import { container, serverOf } from "../support/operator/pod-specs.ts";
import { routeDefinition, withGatewayApi } from "../support/operator/gateway-api.ts";
import { eventually, scene, startStage, until } from "../support/operator/scene.ts";

const stage = (await startStage())!;
const options = { skip: (!stage && "no Kubernetes") || withGatewayApi.skip };
const auth = { apiKeys: [{ principal: "ci", sha256: "0".repeat(64) }] };
const listenerAt = (path: string) => ({
  publicURL: `https://tools.example.com${path}`,
  httpRoute: { parentRefs: [{ name: "public", namespace: "infra" }] },
});

async function installRoutes() {
  await stage.cluster.kubectl(["apply", "--server-side", "-f", "-"], await routeDefinition());
  await stage.cluster.kubectl(["wait", "--for=condition=Established", "crd/httproutes.gateway.networking.k8s.io"]);
}

test("routes come with their CRD, report the Gateway's answer, and go with the field", options, async (t) => {
  const { cluster } = stage;
  const s = await scene(t, cluster);
  const gateway = (spec = {}) => s.resource("MCPGateway", { auth, listener: listenerAt("/mcp"), ...spec });
  await assert.rejects(cluster.apply(gateway({ auth: undefined })), /add spec.auth/);
  await assert.rejects(cluster.apply(gateway({ auth: { allowAnonymous: true } })), /httpRoute.allowAnonymous/);
  await assert.rejects(cluster.apply(gateway({ listener: listenerAt("/.well-known/a") })), /needs a publicURL/);

  await cluster.apply(gateway(), s.server({ auth, listener: listenerAt("/files") }));
  await s.reaches("gateway", "RouteReady=False/GatewayAPINotInstalled");
  await installRoutes();
  const [{ pod }] = await s.sidecars();
  await s.sidecarIn(await s.nextPod(pod));
  for (const name of ["mcpgw-files", "mcp-files"]) {
    assert.deepEqual((await until(() => s.get("httpRoute", name))).spec.hostnames, ["tools.example.com"]);
    assert.equal((await s.get("networkPolicy", `${name}-ingress`)).spec.ingress[0].from, undefined);
  }
  await s.reaches("gateway", "RouteReady=False/Pending");

  const answer = async (status: string, reason: string) => {
    const { metadata, spec } = await s.get("httpRoute", "mcpgw-files");
    const common = { observedGeneration: metadata.generation, message: "", lastTransitionTime: "2027-01-01T00:00:00Z" };
    const conditions = [
      { ...common, type: "Accepted", status, reason },
      { ...common, type: "ResolvedRefs", status: "True", reason: "ResolvedRefs" },
    ];
    const parents = [{ parentRef: spec.parentRefs[0], controllerName: "example.com/gateway", conditions }];
    const answered = { metadata: { name: metadata.name, namespace: s.namespace }, status: { parents } };
    await cluster.admin.apply(TYPES.httpRoute, answered, { force: true, status: true });
  };
  await answer("False", "NotAllowedByListeners");
  const { conditions } = await s.reaches("gateway", "RouteReady=False/NotAccepted");
  assert.match(JSON.stringify(conditions), /'infra\/public' says Accepted=False \(NotAllowedByListeners\)/);
  await answer("True", "Accepted");
  await s.reaches("gateway", "RouteReady=True/Accepted");
  await cluster.apply(gateway({ listener: listenerAt("/moved") }));
  await s.reaches("gateway", "RouteReady=False/Pending");

  await assert.rejects(cluster.apply(gateway({ listener: undefined, auth: undefined })), /remove httpRoute first/);
  await cluster.apply(gateway({ listener: undefined }));
  await eventually(async () => {
    assert.equal(await s.get("httpRoute", "mcpgw-files"), undefined);
    assert.doesNotMatch(JSON.stringify((await s.get("gateway")).status), /RouteReady/);
  });
  assert.ok(await s.get("httpRoute", "mcp-files"));

  await cluster.apply({
    ...s.resource("MCPClusterEgressPolicy", { mode: "Enforce", require: { gatewayOnly: true } }),
    metadata: { name: "gateway-only" },
  });
  await s.reaches("server", "RouteReady=False/GatewayOnly");
  assert.equal(await s.get("httpRoute", "mcp-files"), undefined);
  await cluster.kubectl(["delete", "mcpclusteregresspolicy", "gateway-only"]);
});

test("no route is made while a pod may still serve anonymous callers, or over another's", options, async (t) => {
  const { cluster } = stage;
  const s = await scene(t, cluster);
  await installRoutes();
  await cluster.apply(s.server({ auth: { ...auth, allowAnonymous: true } }));
  const [sidecar] = await s.sidecars();
  await s.reaches("server", "L7Delivered=True/Delivered");
  sidecar.child.kill("SIGSTOP");
  await cluster.apply(s.server({ auth, listener: listenerAt("/files") }));
  await s.reaches("server", "RouteReady=False/AuthPending");
  assert.equal(await s.get("httpRoute", "mcp-files"), undefined);

  const { apiVersion, kind } = TYPES.httpRoute;
  await cluster.apply({ apiVersion, kind, metadata: { name: "mcp-files", namespace: s.namespace }, spec: {} });
  sidecar.child.kill("SIGCONT");
  await s.sidecarIn(await s.nextPod(sidecar.pod));
  await s.reaches("server", "RouteReady=False/NameTaken");
  assert.deepEqual((await s.get("httpRoute", "mcp-files")).spec.hostnames, undefined);
});

test("of two routes with one URL, the one that gets no requests says so", options, async (t) => {
  const { cluster } = stage;
  await installRoutes();
  const [older, newer] = [await scene(t, cluster), await scene(t, cluster)];
  const accept = async (s: typeof older, path: string) => {
    await cluster.apply(s.server({ auth, listener: listenerAt(path) }));
    await s.sidecars();
    const { metadata, spec } = await until(() => s.get("httpRoute", "mcp-files"));
    const common = { status: "True", message: "", lastTransitionTime: "2027-01-01T00:00:00Z" };
    const conditions = ["Accepted", "ResolvedRefs"].map((type) => ({ ...common, type, reason: type }));
    const parents = [{ parentRef: spec.parentRefs[0], controllerName: "example.com/gateway", conditions }];
    const answered = { metadata: { name: metadata.name, namespace: s.namespace }, status: { parents } };
    await cluster.admin.apply(TYPES.httpRoute, answered, { force: true, status: true });
    // Ages are in whole seconds.
    await until(() => Date.now() > Date.parse(metadata.creationTimestamp) + 1000);
  };
  await accept(older, "/other");
  await accept(newer, "/shared");
  await newer.reaches("server", "RouteReady=True/Accepted");

  await cluster.apply(older.server({ auth, listener: listenerAt("/shared") }));
  const { conditions } = await newer.reaches("server", "RouteReady=False/URLTaken");
  assert.match(JSON.stringify(conditions), new RegExp(`'${older.namespace}/mcp-files'`));
  await older.reaches("server", "RouteReady=True/Accepted");
  await cluster.apply(older.server({ auth, listener: listenerAt("/other") }));
  await newer.reaches("server", "RouteReady=True/Accepted");
});

test("the Gateway API's CRD takes every form of route", options, async (t) => {
  const s = await scene(t, stage.cluster);
  await installRoutes();
  const issuer = { issuer: "https://id.example", audiences: ["tools"], signIn: { secretRef: { name: "idp" } } };
  const routes = ["", "/", "/mcp", "/a/", "/team/f.i~les"].map((path, at) => {
    const spec = { auth: { issuers: [issuer] }, upstream: { forwardIdentity: true }, listener: listenerAt(path) };
    const route = httpRouteFor(serverOf(container(spec)))!;
    const { apiVersion, kind } = TYPES.httpRoute;
    return { ...route, apiVersion, kind, metadata: { name: `form-${at}`, namespace: s.namespace } };
  });
  assert.equal((await stage.cluster.apply(...routes)).match(/created/g)?.length, routes.length);
});

test("an MCPGateway's pods are scheduled as it asks", options, async (t) => {
  const s = await scene(t, stage.cluster);
  const term = { topologyKey: "kubernetes.io/hostname", labelSelector: { matchLabels: { team: "a" } } };
  const scheduling = {
    nodeSelector: { pool: "edge" },
    tolerations: [{ key: "edge", operator: "Exists" }],
    affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } },
    priorityClassName: "high",
  };
  await stage.cluster.apply(s.resource("MCPGateway", { ...scheduling, podMetadata: { labels: { team: "a" } } }));
  const { template } = (await until(() => s.get("deployment", "mcpgw-files"))).spec;
  assert.partialDeepStrictEqual(template, { metadata: { labels: { team: "a" } }, spec: scheduling });
  const posing = { podMetadata: { labels: { "mcp-hangar.io/provider": "files" } } };
  await assert.rejects(stage.cluster.apply(s.resource("MCPGateway", posing)), /podMetadata.labels/);
});
