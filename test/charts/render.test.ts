import assert from "node:assert/strict";
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { parseOptions } from "../../operator/options.ts";
import { ROOT } from "../support/cluster/cluster.ts";
import { scratchDirectory } from "../support/scratch.ts";
import { CHART, copyOfChart, documentsOf, helm, render, template } from "../support/chart/chart.ts";
import { findTool, run } from "../support/chart/tools.ts";

const promtool = await findTool("promtool");
const skip = !helm;
const MONITORING = { podMonitors: { enabled: true }, rules: { enabled: true }, dashboard: { enabled: true } };
const ofKind = (objects: any[], kind: string) => objects.filter((object) => object.kind === kind);
const crdsOf = (objects: any[]) => ofKind(objects, "CustomResourceDefinition");
const read = (...path: string[]) => documentsOf(readFileSync(join(...path), "utf8"));

async function operatorOptions(values: object) {
  const [{ args }] = ofKind(await render(values), "Deployment")[0].spec.template.spec.containers;
  return parseOptions(args.map((arg: string) => arg.replace("$(POD_NAMESPACE)", "gate-system")));
}

test("the chart lints, and renders the same twice", { skip }, async () => {
  await run(helm!, ["lint", "--strict", CHART]);
  assert.equal(await template({ monitoring: MONITORING }), await template({ monitoring: MONITORING }));
});

test("the package holds the generated CRDs unchanged", { skip }, async (t) => {
  const directory = scratchDirectory(t);
  await run(helm!, ["package", CHART, "--destination", directory]);
  const rendered = crdsOf(await render({ crds: { keep: false } }, join(directory, readdirSync(directory)[0]!)));
  const generated = readdirSync(join(ROOT, "crds/generated")).flatMap((file) => read(ROOT, "crds/generated", file));
  assert.deepEqual(rendered, generated);
  assert.deepEqual(crdsOf(await render({ crds: { install: false } })), []);
});

test("a new CRD needs no edit of the chart, and none at all is an error", { skip }, async (t) => {
  const chart = copyOfChart(t);
  const folder = join(chart, "files/crds");
  const group = readFileSync(join(folder, "mcpservergroups.yaml"), "utf8");
  writeFileSync(join(folder, "mcpwidgets.yaml"), group.replaceAll("mcpservergroups", "mcpwidgets"));
  const mentions = (await render({}, chart)).filter((object) => JSON.stringify(object).includes("mcpwidgets"));
  assert.deepEqual(mentions.map(({ metadata }) => metadata.name).sort(), [
    "hangar-gate-operator",
    "hangar-gate-view",
    "mcpwidgets.mcp-hangar.io",
  ]);
  rmSync(folder, { recursive: true });
  await assert.rejects(render({}, chart), /files\/crds is empty/);
});

test("the operator takes the flags that the values give", { skip }, async () => {
  const digest = `sha256:${"a".repeat(64)}`;
  const options = await operatorOptions({
    ...read(ROOT, "test/emulated-values.yaml")[0],
    image: { repository: "registry.example/gate", digest, pullPolicy: "Always", pullSecrets: ["one", "two"] },
    trustedNetworks: ["10.20.0.0/16", "fd00::/8"],
    trustedProxies: ["10.30.0.0/16"],
  });
  assert.partialDeepStrictEqual(options, {
    namespace: "gate-system",
    installation: {
      channelUrl: "https://hangar-gate.gate-system.svc:9443",
      gatewayImage: `registry.example/gate@${digest}`,
      trustedNetworks: ["10.20.0.0/16", "fd00::/8"],
      trustedProxies: ["10.30.0.0/16"],
      imagePullPolicy: "Always",
      imagePullSecrets: ["one", "two"],
      gatewayResources: { limits: { memory: "512Mi" } },
      probes: { timeoutSeconds: 10, startupSeconds: 240 },
    },
    leaseSeconds: 90,
  });
});

test("a pause and the namespaces that go first reach the operator", { skip }, async () => {
  const { staging } = await operatorOptions({
    operator: { upgradePaused: true, upgradeFirstNamespaces: ["dev", "canary"] },
  });
  assert.deepEqual(staging, { isPaused: true, firstNamespaces: ["dev", "canary"] });
});

test("the server's default requests can be changed, or left out", { skip }, async () => {
  const requestsFor = async (requests) => (await operatorOptions({ server: { requests } })).installation.serverRequests;
  assert.deepEqual(await requestsFor({ cpu: 1 }), { cpu: "1", memory: "96Mi" });
  assert.deepEqual(await requestsFor({ cpu: "", memory: "" }), {});
});

test("the API's users and the console's settings reach the operator", { skip }, async () => {
  const auth = {
    issuers: [{ issuer: "https://id.example", audiences: ["gate"], requestScopes: ["api://gate/console"] }],
    apiKeys: [{ principal: "ci", sha256: "a".repeat(64) }],
    roleAssignments: [{ principal: "group:sre", role: "admin" }],
  };
  const options = await operatorOptions({ api: { auth }, console: { clientId: "gate", url: "https://gate.example/" } });
  assert.partialDeepStrictEqual(options, {
    apiAuth: auth,
    consoleClientId: "gate",
    consoleUrl: "https://gate.example",
  });
  assert.equal(options.apiAuth!.issuers![0].subjectClaim, "sub");
  await assert.rejects(render({ console: { clientId: "gate" } }), /needs an issuer/);
  await assert.rejects(render({ api: { auth: { ...auth, allowAnonymous: true } } }), /allowAnonymous/);
  await assert.rejects(render({ api: { auth: { roleAssignments: auth.roleAssignments } } }), /issuers/);
});

test("the console's client secret reaches the operator from a Secret", { skip }, async () => {
  const api = { auth: { issuers: [{ issuer: "https://id.example", audiences: ["gate"] }] } };
  const objects = await render({ api, console: { clientId: "gate", clientSecretName: "sso" } });
  const [{ env }] = ofKind(objects, "Deployment")[0].spec.template.spec.containers;
  assert.deepEqual(env.find(({ name }) => name === "HANGAR_CONSOLE_CLIENT_SECRET").valueFrom, {
    secretKeyRef: { name: "sso", key: "client_secret" },
  });
  await assert.rejects(render({ api, console: { clientSecretName: "sso" } }), /needs console.clientId/);
});

test("the API's issuers take no signIn", { skip }, async () => {
  const issuers = [{ issuer: "https://id.example", audiences: ["a"], signIn: { secretRef: { name: "idp" } } }];
  await assert.rejects(render({ api: { auth: { issuers } } }), /signIn/);
});

test("two issuers of the API need prefixes that differ, before the operator would refuse them", { skip }, async () => {
  const valuesWith = (...prefixes: (string | undefined)[]) => {
    const issuers = prefixes.map((namePrefix, at) => ({
      issuer: `https://id${at}.example`,
      audiences: ["a"],
      namePrefix,
    }));
    return { api: { auth: { issuers } } };
  };
  await assert.rejects(render(valuesWith(undefined, undefined)), /each needs a namePrefix/);
  await assert.rejects(render(valuesWith("", "")), /the same namePrefix/);
  await assert.rejects(render(valuesWith("system:")), /must not begin with/);
  const { apiAuth } = await operatorOptions(valuesWith("", "partner:"));
  assert.deepEqual(
    apiAuth!.issuers!.map(({ namePrefix }) => namePrefix),
    ["", "partner:"],
  );
});

test("a cluster too old for the admission policy gets none", { skip }, async () => {
  const on = (version: string) => run(helm!, ["template", "gate", CHART, `--kube-version=${version}`]);
  assert.doesNotMatch(await on("1.29.9"), /ValidatingAdmissionPolicy/);
  assert.match(await on("1.30.1-eks-1"), /ValidatingAdmissionPolicyBinding/);
});

test("the schema's bounds are within the operator's", { skip }, async () => {
  const { properties } = JSON.parse(readFileSync(join(CHART, "values.schema.json"), "utf8"));
  for (const bound of ["minimum", "maximum"]) {
    const at = (section: string) =>
      Object.fromEntries(
        Object.entries<any>(properties[section].properties).flatMap(([key, field]) =>
          bound in field ? [[key, field[bound]]] : [],
        ),
      );
    await assert.doesNotReject(operatorOptions({ operator: at("operator"), probes: at("probes") }));
  }
});

test("a wrong value is refused by name", { skip }, async () => {
  await assert.rejects(render({ trustedNetwork: [] }), /trustedNetwork/);
  await assert.rejects(render({ trustedNetworks: ["10.0.0.1"] }), /trustedNetworks/);
  await assert.rejects(render({ image: { tag: 1.1 } }), /tag/);
  await assert.rejects(render({ crds: { keep: "no" } }), /keep/);
});

test("the values in the GitOps examples fit the chart", { skip }, async () => {
  const [application] = read(ROOT, "examples/gitops/argocd/applications.yaml");
  const [source, release] = read(ROOT, "examples/gitops/flux/operator.yaml");
  const [{ version }] = read(CHART, "Chart.yaml");
  assert.deepEqual([application.spec.source.targetRevision, source.spec.ref.tag], [version, version]);
  for (const values of [application.spec.source.helm.valuesObject, release.spec.values])
    assert.match(await template(values), /--gateway-image=registry\.example\/hangar-gate:/);
});

test("monitoring is off by default, and ships the files as they are", { skip }, async () => {
  assert.doesNotMatch(await template(), /monitoring\.coreos\.com|grafana/);
  const objects = await render({ monitoring: { ...MONITORING, rules: { enabled: true, labels: { release: "p" } } } });
  const [rule] = ofKind(objects, "PrometheusRule");
  const [file] = read(CHART, "files/alerts.yaml");
  assert.deepEqual(rule.spec, JSON.parse(JSON.stringify(file).replaceAll("hangar-system", "gate-system")));
  assert.equal(rule.metadata.labels.release, "p");
  const [dashboard] = ofKind(objects, "ConfigMap");
  assert.deepEqual([JSON.parse(dashboard.data["hangar-gate.json"])], read(CHART, "files/dashboard.json"));
});

test("each alert links to its own section of the manual, wherever that is kept", { skip }, async () => {
  const runbookUrl = "https://git.example/gate/alerts.md?ref=v1";
  const [rule] = ofKind(await render({ monitoring: { rules: { enabled: true, runbookUrl } } }), "PrometheusRule");
  const headings = readFileSync(join(ROOT, "docs/reference/alerts.md"), "utf8").match(/(?<=^## ).*/gm)!;
  assert.deepEqual(
    rule.spec.groups[0].rules.map(({ alert, annotations }) => `${alert} ${annotations.runbook_url}`).sort(),
    headings.map((alert) => `${alert} ${runbookUrl}#${alert.toLowerCase()}`).sort(),
  );
});

test("promtool accepts the alerts, and each fires only when it should", { skip: !promtool }, async () => {
  assert.match(await run(promtool!, ["check", "rules", join(CHART, "files/alerts.yaml")]), /SUCCESS/);
  assert.match(await run(promtool!, ["test", "rules", join(import.meta.dirname, "alerts-test.yaml")]), /SUCCESS/);
});
