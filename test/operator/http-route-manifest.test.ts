import assert from "node:assert/strict";
import { test } from "node:test";
import { answerTo } from "../../operator/controllers/workload/route-status.ts";
import { httpRouteFor } from "../../operator/manifests/http-route.ts";
import { check, container, serverOf } from "../support/operator/pod-specs.ts";

const parentRefs = [{ name: "public", namespace: "infra" }];
const KEYS = { apiKeys: [{ principal: "ci", sha256: "0".repeat(64) }] };
const ISSUER = { issuer: "https://id.example", audiences: ["tools"] };
const SIGN_IN = { issuers: [{ ...ISSUER, signIn: { secretRef: { name: "idp" } } }] };
const routed = (publicURL: string | undefined, auth: object | undefined, listener = {}, spec = {}) =>
  container({ auth, listener: { publicURL, httpRoute: { parentRefs }, ...listener }, ...spec });

function pathsOf(path: string, auth: object, spec = {}) {
  const route: any = httpRouteFor(serverOf(routed(`https://tools.example.com:8443${path}`, auth, {}, spec)));
  assert.deepEqual(route.spec.hostnames, ["tools.example.com"]);
  assert.deepEqual(route.spec.rules[0].timeouts, { request: "0s" });
  return route.spec.rules.flatMap(({ matches, filters, backendRefs }) => {
    assert.deepEqual(backendRefs, [{ name: "mcp-files", port: 8931 }]);
    const { replaceFullPath, replacePrefixMatch } = filters?.[0].urlRewrite.path ?? {};
    return matches.map(({ path: { type, value } }) =>
      [type, value, replaceFullPath ?? replacePrefixMatch].join(" ").trim(),
    );
  });
}

test("a route has the paths that its server answers, and none that another on its host needs", () => {
  assert.deepEqual(pathsOf("/mcp", KEYS), ["Exact /mcp"]);
  assert.deepEqual(pathsOf("/team/files", SIGN_IN, { upstream: { forwardIdentity: true } }), [
    "Exact /team/files /mcp",
    "Exact /.well-known/oauth-protected-resource/team/files",
    "Exact /.well-known/oauth-authorization-server/team/files/oauth",
    "Exact /.well-known/openid-configuration/team/files/oauth",
    "PathPrefix /team/files/oauth /mcp/oauth",
    "Exact /team/files/jwks.json /mcp/jwks.json",
  ]);
  assert.deepEqual(pathsOf("", { issuers: [ISSUER] }), ["Exact / /mcp", "Exact /.well-known/oauth-protected-resource"]);
  assert.deepEqual(pathsOf("/a/", { issuers: [ISSUER] }), [
    "Exact /a/ /mcp",
    "Exact /.well-known/oauth-protected-resource/a",
    "Exact /.well-known/oauth-protected-resource/a/",
  ]);
});

test("a route that would publish an open server, or could not work, is refused", () => {
  const url = "https://tools.example.com/mcp";
  const errorsOf = (spec: object) => check(spec).findings.flatMap((it) => (it.severity === "error" ? it.message : []));
  const unroutable = [
    undefined,
    "https://192.0.2.1/mcp",
    `${url}//a`,
    `${url}/../a`,
    "https://a.example/.well-known/a",
  ];
  for (const [spec, message] of [
    [routed(url, undefined), /add spec.auth/],
    [routed(url, { allowAnonymous: true }), /set httpRoute.allowAnonymous/],
    [routed(url, KEYS, { tls: { secretName: "tls" } }), /BackendTLSPolicy/],
    [routed(url, KEYS, { httpRoute: { parentRefs: [{ name: "db", kind: "Service" }] } }), /field/],
    ...unroutable.map((publicURL) => [routed(publicURL, KEYS), /needs a publicURL/] as const),
  ] as const)
    assert.match(errorsOf(spec).join(), message);
  const open = routed(url, { allowAnonymous: true }, { httpRoute: { parentRefs, allowAnonymous: true } });
  assert.deepEqual(errorsOf(open), []);
});

test("only an answer from every Gateway, about this generation, makes a route ready", () => {
  const refs = [{ name: "a" }, { name: "b", namespace: "infra" }];
  const says = (parentRef: object, conditions: object, observedGeneration = 2) => ({
    parentRef,
    conditions: Object.entries(conditions).map(([type, status]) => ({ type, status, observedGeneration })),
  });
  const reasonFor = (...parents: object[]) => {
    const metadata = { name: "r", namespace: "team", generation: 2 };
    return answerTo({ metadata, spec: { parentRefs: refs }, status: { parents } } as any).reason;
  };
  const yes = { Accepted: "True", ResolvedRefs: "True" };
  const first = says({ name: "a", namespace: "team" }, yes);
  assert.equal(reasonFor(first), "Pending");
  assert.equal(reasonFor(first, says(refs[1], yes, 1)), "Pending");
  assert.equal(reasonFor(first, says(refs[1], { ...yes, Accepted: "Unknown" })), "Pending");
  assert.equal(reasonFor(first, says(refs[1], yes)), "Accepted");
  assert.equal(reasonFor(says(refs[1], { ...yes, ResolvedRefs: "False" })), "NotResolvedRefs");
  assert.equal(reasonFor(first, says(refs[1], { ...yes, PartiallyInvalid: "True" })), "PartiallyInvalid");
});
