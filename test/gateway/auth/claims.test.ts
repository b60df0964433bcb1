import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import * as fc from "fast-check";
import { isError } from "../../../cli/manifests/finding.ts";
import { loadManifests } from "../../../cli/manifests/load.ts";
import { Verifier } from "../../../lib/auth/verifier.ts";
import { startRecordingServer } from "../../support/recording-server.ts";
import { documents, frontDoorYaml, memberYaml, TRUST } from "../../support/cli/gateways.ts";
import { folderOf, hangar, manifestYaml, serverYaml, startRun } from "../../support/cli/hangar.ts";
import { server, snapshotOf } from "../../support/manifests.ts";
import { holds } from "../../support/property.ts";
import { RawClient, stateless, toolCall } from "../../support/raw-client.ts";
import { eventually } from "../../support/wait.ts";
import { newApiKey, newSigner, servedIssuer } from "../../support/tokens.ts";

/** `hangar run` over these manifests, before one recording server. */
async function running(t: TestContext, manifests: (endpoint: string) => string[], ...flags: string[]) {
  const upstream = await startRecordingServer();
  t.after(() => upstream.close());
  const folder = folderOf({ "m.yaml": documents(...manifests(upstream.url)) });
  const run = await startRun(t, ["-f", folder, ...TRUST, ...flags]);
  /** Gives "served" if the server saw the call, or else the answer. */
  const call = async (token: Promise<string>, path = "servers/files") => {
    const before = upstream.toolCalls.length;
    const sent = stateless(toolCall("echo"), { authorization: `Bearer ${await token}` });
    const { status, message } = await new RawClient(`${run.origin}/${path}/mcp`).send(...sent);
    return upstream.toolCalls.length > before ? "served" : `${status} ${JSON.stringify(message)}`;
  };
  const serves = (...args: Parameters<typeof call>) =>
    eventually(async () => assert.equal(await call(...args), "served"));
  return { ...run, call, serves };
}
const remote = (endpoint: string, spec: object) => serverYaml("files", { mode: "remote", endpoint, ...spec });
const granting = (...subjects: string[]) => ({ grants: [{ subjects, allow: ["echo"] }] });

test("neither of two issuers can claim the other's ids, groups or tenant, nor Kubernetes' names", async (t) => {
  const [corp, partner] = [await servedIssuer(t), await servedIssuer(t)];
  const issuers = [
    { ...corp.entry, namePrefix: "" },
    { ...partner.entry, namePrefix: "partner:", tenant: "acme" },
  ];
  const toolAccess = granting("user:ann", "group:sre", "user:partner:bob", "group:partner:ops");
  const { call, serves } = await running(t, (url) => [remote(url, { auth: { issuers }, toolAccess })]);
  for (const claims of [{ sub: "ann" }, { groups: ["sre"] }]) {
    await serves(corp.sign(claims));
    assert.notEqual(await call(partner.sign(claims)), "served");
  }
  for (const claims of [{ sub: "bob" }, { groups: ["ops"] }]) await serves(partner.sign(claims));
  for (const [claims, why] of [
    [{ sub: "partner:bob" }, /^401 .*'partner:' belong to another issuer/],
    [{ groups: ["sre", "partner:ops"] }, /^401 .*'partner:' belong to another issuer/],
    [{ sub: "ann", tenant_id: "acme" }, /^401 .*tenant belongs to another issuer/],
    [{ sub: "system:serviceaccount:agents:bot", groups: ["sre"] }, /^401 .*belong to this cluster/],
  ] as const)
    assert.match(await call(corp.sign(claims)), why);
});

test("an MCPGateway's issuers cannot claim the names of a server's own, nor a ServiceAccount's", async (t) => {
  const [corp, partner] = [await servedIssuer(t), await servedIssuer(t)];
  const prefixed = { ...partner.entry, namePrefix: "partner:" };
  const bot = "system:serviceaccount:agents:bot";
  const toolAccess = granting("user:ann", "user:partner:bob", `user:${bot}`);
  const roleAssignments = [{ principal: "group:all", role: "developer" }];
  const door = (name: string, entry: object) =>
    frontDoorYaml(name, ["files/*"], { auth: { issuers: [entry], roleAssignments } });
  const behind = (entry: object) =>
    running(t, (url) => [memberYaml("files", url, { auth: { issuers: [prefixed] }, toolAccess }), door("main", entry)]);
  const [{ call, serves }, bare] = [await behind(corp.entry), await behind(partner.entry)];
  const as = (sub: string) => ({ sub, groups: ["all"], tenant_id: "acme" });
  await serves(corp.sign(as("ann")), "gateways/main");
  await serves(partner.sign(as("bob")));
  assert.notEqual(await call(corp.sign(as("partner:bob")), "gateways/main"), "served");
  await bare.serves(partner.sign(as("bob")));
  assert.notEqual(await bare.call(partner.sign(as("ann")), "gateways/main"), "served");
  assert.match(await call(corp.sign(as(bot)), "gateways/main"), /^401 .*belong to this cluster/);
});

test("hangar check refuses a join that lets an issuer of one route claim the names of another route's", () => {
  type Prefixes = Record<string, string | undefined>;
  const authOf = (prefixes: Prefixes) => {
    const issuers = Object.entries(prefixes).map(([host, namePrefix]) => ({
      issuer: `https://${host}.example`,
      audiences: ["mcp"],
      namePrefix,
    }));
    return issuers.length > 0 ? { auth: { issuers } } : {};
  };
  // The issuers of the server, of its first MCPGateway and of its second, and the join that is refused.
  const cases: [Prefixes, Prefixes, Prefixes, number?][] = [
    [{ a: undefined }, { b: undefined }, {}, 0],
    [{}, { a: undefined }, { b: undefined }, 1],
    [{ a: "x:" }, {}, { b: "x:" }, 1],
    [{ a: "" }, { b: "b:" }, {}, 0],
    [{}, { a: "a:b:" }, { b: "a:" }, 1],
    [{ a: undefined }, { b: undefined }, { a: undefined }, 0],
    [{ a: undefined }, { a: undefined }, { a: "" }],
    [{ a: "a:" }, { b: "b:" }, { c: "c:" }],
    [{ a: "", b: "b:" }, { a: "" }, { b: "b:" }],
    [{}, { a: "", b: "b:" }, { b: "b:" }],
  ];
  for (const [own, first, second, refused] of cases) {
    const gatewayRefs = [{ name: "second-by-name" }, { name: "first-by-name" }];
    const text = documents(
      remote("https://mcp.example/mcp", { ...authOf(own), gatewayRefs }),
      frontDoorYaml("second-by-name", [], authOf(first)),
      frontDoorYaml("first-by-name", [], authOf(second)),
    );
    const errors = loadManifests({ texts: new Map([["m.yaml", text]]), findings: [] }).findings.filter(isError);
    const fields = errors.map(({ field }) => field);
    assert.deepEqual(fields, refused === undefined ? [] : [`spec.gatewayRefs[${refused}]`], text);
    for (const { message } of errors) assert.match(message, /could claim the names of .*give each a namePrefix/);
  }
});

test("however prefixes begin with one another, no name is given by two issuers", async () => {
  const signers = ["a", "b", "c"].map((host) => newSigner(`https://${host}.example`));
  const word = (minLength: number) => fc.string({ unit: fc.constantFrom("a", ":"), minLength, maxLength: 3 });
  const tokenKeys = { issuers: signers.map(({ keySet }) => keySet) };
  await holds(
    fc.asyncProperty(fc.uniqueArray(word(0), { minLength: 3, maxLength: 3 }), word(1), async (prefixes, rest) => {
      const issuers = signers.map(({ keySet }, at) => ({
        issuer: keySet.issuer,
        audiences: ["mcp"],
        namePrefix: prefixes[at],
      }));
      const verifier = Verifier.of(snapshotOf({ servers: [server("files", { auth: { issuers } })], tokenKeys }), [])!;
      const name = prefixes[0] + rest;
      const owners = [];
      for (const [at, signer] of signers.entries()) {
        const { caller }: any = await verifier.verify({
          token: await signer.sign({ sub: name.slice(prefixes[at].length) }),
        });
        if (caller?.id === name) owners.push(at);
      }
      // A name that is just another issuer's prefix is nobody's.
      assert.equal(owners.length, prefixes.includes(name) ? 0 : 1);
    }),
    60,
  );
});

test("a server's only source of callers may be another cluster", async () => {
  const cluster = newSigner();
  const auth = { issuers: [{ issuer: cluster.keySet.issuer, audiences: ["mcp"] }] };
  const snapshot = snapshotOf({ servers: [server("files", { auth })], tokenKeys: { issuers: [cluster.keySet] } });
  const sub = "system:serviceaccount:agents:bot";
  const { caller }: any = await Verifier.of(snapshot, [])!.verify({ token: await cluster.sign({ sub }) });
  assert.equal(caller.id, sub);
});

test("a stored auth block with two issuers and no prefixes has no keys in its snapshot, and its API keys work", async () => {
  const signers = [newSigner(), newSigner("https://partner.example")];
  const { key, entry } = newApiKey();
  const issuers = signers.map(({ keySet }) => ({ issuer: keySet.issuer, audiences: ["mcp"] }));
  const tokenKeys = { issuers: signers.map(({ keySet }) => keySet) };
  const snapshot = snapshotOf({ servers: [server("files", { auth: { issuers, apiKeys: [entry] } })], tokenKeys });
  assert.deepEqual(snapshot.tokenKeys, { issuers: [] });
  // A snapshot that was stored earlier still has the keys.
  const verifier = Verifier.of({ ...snapshot, tokenKeys }, [])!;
  for (const signer of signers)
    assert.match(((await verifier.verify({ token: await signer.sign() })) as any).reason, /namePrefix/);
  assert.equal(((await verifier.verify({ apiKey: key })) as any).caller.id, "ci");
});

test("hangar check and --api-auth refuse prefixes that are missing, equal or reserved", () => {
  const authWith = (...prefixes: (string | undefined)[]) => ({
    issuers: prefixes.map((namePrefix, at) => ({ issuer: `https://id${at}.example`, audiences: ["mcp"], namePrefix })),
  });
  for (const [auth, why] of [
    [authWith(undefined, undefined), /error: .*issuers: .*each needs a namePrefix; write namePrefix: ""/],
    [authWith(undefined, "partner:"), /error: .*issuers: .*each needs a namePrefix/],
    [authWith("", ""), /error: .*issuers: .*the same namePrefix/],
    [authWith("", "user:"), /error: .*issuers\[1\]\.namePrefix: must not begin with/],
  ] as const) {
    const manifests = documents(remote("https://mcp.example/mcp", { auth }), frontDoorYaml("main", [], { auth }));
    const { status, stdout, stderr } = hangar(["check", "-f", folderOf({ "m.yaml": manifests })]);
    assert.equal(status, 1);
    assert.equal((stdout + stderr).split("\n").filter((line) => why.test(line)).length, 2, stdout + stderr);
  }
  const folder = folderOf({ "auth.yaml": JSON.stringify(authWith(undefined, undefined)) });
  const manifests = folderOf({ "m.yaml": remote("https://mcp.example/mcp", {}) });
  const { status, stderr } = hangar(["run", "-f", manifests, "--api-auth", `${folder}/auth.yaml`]);
  assert.equal(status, 1);
  assert.match(stderr, /auth\.yaml:1: error: issuers: .*each needs a namePrefix/);
});

const noInterns = manifestYaml("MCPEgressPolicy", "files", {
  mode: "Enforce",
  targetRef: { kind: "MCPServer", name: "files" },
  defaultAction: "Allow",
  rules: [{ name: "no-interns", when: "'interns' in caller.groups", action: "Deny" }],
});

test("a token whose groups are elsewhere, or that is bound to a key, is refused with the reason", async (t) => {
  const { entry, sign } = await servedIssuer(t);
  const auth = { issuers: [entry] };
  const file = `${folderOf({ "auth.yaml": JSON.stringify(auth) })}/auth.yaml`;
  const { call, serves, admin } = await running(t, (url) => [remote(url, { auth }), noInterns], "--api-auth", file);
  await serves(sign());
  await serves(sign({ groups: ["staff"], _claim_names: { address: "src1" } }));
  for (const [claims, why] of [
    [{ _claim_names: { groups: "src1" } }, /leaves out its groups/],
    [{ _claim_names: { groups: "src1" }, groups: ["staff"] }, /leaves out its groups/],
    [{ hasgroups: true }, /leaves out its groups/],
    [{ groups: '["interns","staff"]' }, /groups claim must be a list/],
    [{ _claim_names: { tenant_id: "src1" } }, /tenant_id claim/],
    [{ cnf: { jkt: "thumbprint" } }, /bound to a key/],
    [{ cnf: { "x5t#S256": "thumbprint" } }, /bound to a key/],
  ] as const) {
    assert.match(await call(sign(claims)), new RegExp(`^401 .*${why.source}`));
    const response = await fetch(`${admin}/api/me`, { headers: { authorization: `Bearer ${await sign(claims)}` } });
    assert.match(`${response.status} ${await response.text()}`, new RegExp(`^401 .*${why.source}`));
  }
});

test("a rule sees groups that lie at a path, and a path that cannot be followed refuses", async (t) => {
  const { entry, sign } = await servedIssuer(t);
  const auth = { issuers: [{ ...entry, groupsClaim: "realm_access.roles" }] };
  const { call, serves } = await running(t, (url) => [remote(url, { auth }), noInterns]);
  await serves(sign({ realm_access: { roles: ["staff"] }, hasgroups: true }));
  await serves(sign({ "realm_access.roles": ["staff"], realm_access: { roles: ["interns"] } }));
  await serves(sign({ realm_access: {} }));
  assert.match(await call(sign({ realm_access: { roles: ["interns"] } })), /no-interns/);
  for (const claims of [
    { realm_access: "interns" },
    { realm_access: [{ roles: ["interns"] }] },
    { realm_access: { roles: { interns: true } } },
    { _claim_names: { realm_access: "src1" } },
    { hasgroups: true },
  ])
    assert.match(await call(sign(claims)), /^401 /, JSON.stringify(claims));
});

test("every claim setting finds its value at any path, though the keys hold dots", async () => {
  const signer = newSigner();
  const keys = fc.array(fc.constantFrom("a", "b.c", "https://corp.example/claims", "constructor"), { maxLength: 4 });
  await holds(
    fc.asyncProperty(keys, async (path) => {
      const at = (key: string) => [...path, key].join(".");
      const settings = { subjectClaim: at("who"), groupsClaim: at("teams"), tenantClaim: at("org") };
      const auth = { issuers: [{ issuer: signer.keySet.issuer, audiences: ["mcp"], ...settings }] };
      const snapshot = snapshotOf({ servers: [server("files", { auth })], tokenKeys: { issuers: [signer.keySet] } });
      const leaf = { who: "ann", teams: ["sre"], org: "acme" };
      const token = await signer.sign(path.reduceRight<object>((inner, key) => ({ [key]: inner }), leaf));
      const { caller }: any = await Verifier.of(snapshot, [])!.verify({ token });
      assert.partialDeepStrictEqual(caller, { id: "ann", groups: ["sre"], tenant: "acme" });
    }),
    40,
  );
});
