import assert from "node:assert/strict";
import { createPrivateKey } from "node:crypto";
import { join } from "node:path";
import { test } from "node:test";
import { decode } from "../../control/history/uses.ts";
import { readSnapshot } from "../../lib/channel/messages.ts";
import { exportPublicKey, verify } from "../../lib/channel/signed.ts";
import { TYPES } from "../../operator/kube/objects.ts";
import { contentId } from "../../policy/hash.ts";
import { folderOf, hangar } from "../support/cli/hangar.ts";
import { Cluster } from "../support/cluster/cluster.ts";
import { startGateway, startOperator } from "../support/cluster/programs.ts";
import { API_AUTH } from "../support/operator/approval-scene.ts";
import { call, eventually, until } from "../support/operator/scene.ts";
import { jsonLinesIn } from "../support/json-lines.ts";
import { RawClient, stateless, toolCall } from "../support/raw-client.ts";
import { startRecordingServer } from "../support/recording-server.ts";
import { freePort } from "../support/wait.ts";
import { assertStateHolds, readV1, v1 } from "../support/stored-state.ts";

const objects = jsonLinesIn(readV1("cluster/objects.jsonl"));
const named = (name: string) => objects.find(({ metadata }) => metadata.name === name);
const oldKey = named("hangar-gate-audit-key").data["audit.pub"];

test("signed snapshots of format 1 open, whole", async () => {
  const signingKey = createPrivateKey(Buffer.from(named("hangar-gate-identity").data["signing.key"], "base64"));
  const maps = objects.filter(({ metadata }) => metadata.name.endsWith("-snapshot"));
  assert.equal(maps.length, 7);
  for (const { metadata, data } of maps) {
    const signed: any = await verify("snapshot", data["snapshot.jws"], exportPublicKey(signingKey));
    assert.deepEqual(readSnapshot(signed, metadata.ownerReferences[0].uid), signed.snapshot);
  }
});

test("a policy history of format 1 holds the replaced rules too", () => {
  for (const text of [
    named("hangar-gate-policies-team-a").data["history.json"],
    readV1("run/state/.policies/team-a.json"),
  ]) {
    const { uses, fault } = decode(text);
    const replaced = uses.filter(({ until }) => until !== undefined);
    assert.deepEqual([fault, replaced.map(({ ruleSet }) => ruleSet.tools.deny)], [undefined, [["delete_file"]]]);
    for (const { policyId, ruleSet } of uses) assert.equal(contentId(ruleSet), policyId);
  }
});

test("a cluster's logs of format 1 verify with its audit key", () => {
  const logs = ["operator", "files", "notes"].map((name) => v1(`cluster/${name}.jsonl`));
  const { stdout, status } = hangar(["audit", "verify", "--key", join(folderOf({ key: oldKey }), "key"), ...logs]);
  assert.equal(status, 0, stdout);
  assert.match(stdout, /No damage found: \d+ records in 3 chains, \d+ vouched for, 3 not/);
});

/** The API server gives every new object a new uid, and seals and snapshots are bound to theirs. */
async function putInEtcd(cluster: Cluster, object: any) {
  const { apiVersion, kind, metadata } = object;
  const plural = `${kind.toLowerCase().replace(/y$/, kind.endsWith("ay") ? "y" : "ie")}s`;
  const group = apiVersion.startsWith("mcp-hangar.io/") ? "mcp-hangar.io" : undefined;
  const key = ["/registry", group, plural, metadata.namespace, metadata.name].filter(Boolean).join("/");
  await cluster.command("etcdctl", "put", key, JSON.stringify(object));
}

test("today's operator goes on from a cluster of format 1", async (t) => {
  const cluster = await Cluster.start();
  if (!cluster) return t.skip("no Kubernetes");
  t.after(() => cluster.stop());
  const mock = await startRecordingServer({ host: "127.0.0.2" });
  t.after(mock.close);
  for (const object of objects) await putInEtcd(cluster, object);
  const flags = {
    "api-auth": API_AUTH,
    "gateway-image": "localhost/hangar-gate:next",
    "upgrade-batch-size": 10,
    "trust-network": "127.0.0.0/8",
  };
  const operator = await startOperator(cluster, await freePort(), { flags });
  await operator.ready();

  const urlOf = async (namespace: string, server: string) => {
    const pod = await until(async () => {
      const labelSelector = `mcp-hangar.io/provider=${server}`;
      const { items } = await cluster.admin.list<any>(TYPES.pod, { namespace, labelSelector });
      return items.find(({ spec }) => JSON.stringify(spec).includes(flags["gateway-image"]));
    });
    return (await startGateway(cluster, pod, mock.port)).url;
  };
  const live = async ({ kind, metadata: { namespace = "default", name } }) =>
    JSON.parse(await cluster.kubectl(["get", kind, name, "-n", namespace, "-o", "json"]));

  await t.test("blocks, approvals, policy ids, the history and the audit key hold", async () => {
    const [files, notes] = [await urlOf("team-a", "files"), await urlOf("team-a", "notes")];
    const [admin, token] = [operator.adminUrl, "api-key-of-manager"];
    await assertStateHolds({ mock, files, notes, admin, token, oldKey, oldLog: readV1("cluster/files.jsonl") });
  });

  await t.test("no resource and no key is lost or changed", async () => {
    for (const stored of objects.filter(({ kind }) => /^(MCP(?!Approval)|Secret)/.test(kind))) {
      const { metadata, spec, data } = await live(stored);
      assert.deepEqual([metadata.uid, spec], [stored.metadata.uid, stored.spec], stored.metadata.name);
      for (const [key, value] of Object.entries(stored.data ?? {}))
        if (key !== "authorities.json") assert.equal(data[key], value, `${stored.metadata.name} ${key}`);
    }
  });

  await t.test("what a later rule refuses loosens nothing, and its status says what to write", async () => {
    for (const [kind, name, advice] of [
      ["MCPServer", "two-issuers", /namePrefix/],
      ["MCPEgressPolicy", "bare-when", /require/],
      ["MCPEgressPolicy", "regex", /regular expression/],
      ["MCPBlock", "matches-nothing", /user:/],
    ] as const) {
      await eventually(async () => {
        const { status } = await live({ kind, metadata: { namespace: "team-b", name } });
        assert.match(status.conditions.map(({ message }) => message).join("\n"), advice);
      });
    }
    mock.requests.length = 0;
    await call(await urlOf("team-b", "regex"), "delete_file");
    const url = await urlOf("team-b", "bare-when");
    await new RawClient(url).send(...stateless(toolCall("read_file", { path: "/etc/passwd" })));
    assert.deepEqual(mock.toolCalls, []);
  });
});
