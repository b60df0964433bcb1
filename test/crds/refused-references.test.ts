import assert from "node:assert/strict";
import { test } from "node:test";
import { KINDS } from "../../crds/kinds.ts";
import { ruleProblems } from "../../crds/validate/rules.ts";
import { RESTORE_PREFIX } from "../../operator/backup/restore-record.ts";
import { installerSecrets } from "../../operator/manifests/installer-secrets.ts";
import { specRefusal } from "../../operator/manifests/refusals.ts";
import { RECORD_MAP_PREFIX } from "../../operator/store/last-enforced.ts";
import { KubeReferences } from "../../operator/store/references.ts";

const RESERVED_NAMES = {
  secret: [
    "mcp-files-gateway-key",
    "mcpgw-main-gateway-key",
    "mcp-files-proxy-credential",
    `${RESTORE_PREFIX}1`,
    "hangar-gate-identity",
    "hangar-gate-broker-keys",
    "hangar-gate-definitions-1",
  ],
  configMap: ["mcp-files-snapshot", "mcpgw-main-snapshot", "hangar-gate-policies-1", `${RECORD_MAP_PREFIX}1`],
};
const EACH = "[]";

/** A field names a Secret or a ConfigMap if it is a name, and its own key, its parent's or a description says so. */
function* referencesIn(schema, path: string[] = [], around = "") {
  if (schema.items) yield* referencesIn(schema.items, [...path, EACH], `${around} ${schema.description}`);
  for (const [key, field] of Object.entries<any>(schema.properties ?? {})) {
    yield* referencesIn(field, [...path, key], key);
    if (field.type !== "string" || !/name$/i.test(key)) continue;
    const words = `${key} ${field.description} ${key === "name" ? `${around} ${schema.description}` : ""}`;
    const target = /secret(Name|Ref|KeyRef)|\bSecret\b|PullSecrets/.test(words) ? "secret" : "configMap";
    if (target === "secret" || /configMap/i.test(words)) yield { path: [...path, key], field, target };
  }
}

const references = Object.values(KINDS).flatMap(({ kind, spec }) =>
  [...referencesIn(spec)].map((found) => ({ ...found, kind, place: `${kind}: ${found.path.join(".")}` })),
);
const ofWorkloads = references.filter(({ kind }) => kind === "MCPServer" || kind === "MCPGateway");

const withName = ({ kind, path }, name: string, namespace = "team-a"): any => ({
  kind,
  metadata: { name: "files", namespace },
  spec: path.reduceRight((value, step) => (step === EACH ? [value] : { [step]: value }), name),
});

const secretRefusal = installerSecrets({
  namespace: "home",
  reservedSecrets: ["database"],
  installation: {
    imagePullSecrets: ["pull"],
    outboundProxy: { url: "", noProxy: [], isByName: false, secretName: "proxy" },
  },
});

test("every field of every CRD that names a Secret or a ConfigMap refuses the reserved names", () => {
  for (const place of [
    "MCPServer: envFrom.[].secretRef.name",
    "MCPServer: imagePullSecrets.[].name",
    "MCPServer: upstream.caBundleRef.name",
    "MCPGateway: listener.tls.secretName",
    "MCPClusterEgressPolicy: approvals.notify.[].webhook.secretRef.name",
  ])
    assert.ok(
      references.some((found) => found.place === place),
      `the walk missed ${place}`,
    );
  for (const { field, target, place } of references) {
    assert.deepEqual([...ruleProblems(field, "mine")], [], place);
    for (const name of RESERVED_NAMES[target])
      assert.equal([...ruleProblems(field, name)].length, 1, `${place} takes ${name}`);
  }
});

test("the operator refuses them too, in an object that an earlier CRD admitted", () => {
  for (const reference of ofWorkloads) {
    assert.equal(specRefusal(withName(reference, "mine"), secretRefusal), undefined, reference.place);
    for (const name of RESERVED_NAMES[reference.target])
      assert.ok(specRefusal(withName(reference, name), secretRefusal), `${reference.place} takes ${name}`);
  }
});

test("the operator refuses the installer's Secrets in every field but imagePullSecrets", () => {
  for (const reference of ofWorkloads.filter(
    ({ target, path }) => target === "secret" && path[0] !== "imagePullSecrets",
  )) {
    const refusal = (name: string, namespace: string) =>
      specRefusal(withName(reference, name, namespace), secretRefusal);
    for (const [name, namespace] of [
      ["database", "home"],
      ["pull", "team-a"],
      ["proxy", "team-a"],
    ])
      assert.match(
        refusal(name, namespace) ?? "",
        /the chart's values name that Secret/,
        `${reference.place} takes ${name}`,
      );
    assert.equal(refusal("database", "team-a"), undefined, reference.place);
  }
});

test("the broker is given none of the installer's Secrets", async () => {
  const asked: string[] = [];
  const informer = { on() {}, get: () => ({}) };
  const client = { get: async (_, { name }) => (asked.push(name), { data: {} }) };
  const store = new KubeReferences(
    client as any,
    { referable: { Secret: informer, ConfigMap: informer } } as any,
    secretRefusal,
  );
  assert.equal(await store.read("Secret", "home", "database"), undefined);
  assert.ok(await store.read("Secret", "home", "mine"));
  assert.deepEqual(asked, ["mine"]);
});
