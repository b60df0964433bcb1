import assert from "node:assert/strict";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { generateIdentity, identityToRecipient } from "age-encryption";
import { decrypterFor, readBackup } from "../../cli/backup/file.ts";
import { PAGE_SIZE } from "../../cli/backup/kubectl.ts";
import { API_VERSION } from "../../crds/common.ts";
import { RESTORE_LABEL } from "../../operator/backup/restore-record.ts";
import { BACKUP_LABEL } from "../../operator/kube/backup-label.ts";
import { TYPES } from "../../operator/kube/objects.ts";
import { MANAGED_LABELS } from "../../operator/manifests/metadata.ts";
import { CLIENT, startProvider } from "../support/broker/provider.ts";
import { signIn } from "../support/broker/sign-in.ts";
import { folderOf, hangarAsync } from "../support/cli/hangar.ts";
import { ROOT } from "../support/cluster/cluster.ts";
import { startGateway, startService } from "../support/cluster/programs.ts";
import { installBroker } from "../support/operator/broker-install.ts";
import { call, eventually, scene, startStage, until } from "../support/operator/scene.ts";
import { freePort } from "../support/wait.ts";

const SYSTEM = "hangar-system";
const AUDIENCE = "https://tools.corp.example";
const LABELLED = ["secrets,configmaps,mcpblocks,mcpapprovals", "-A", "-l", BACKUP_LABEL];
const stage = (await startStage({ "trust-network": "127.0.0.0/8" }))!;

test("Git and one backup bring back keys, blocks and sign-ins, and no approval", { skip: !stage }, async (t) => {
  const { cluster, channelPort } = stage;
  const s = await scene(t, cluster);
  // Like Entra, it still takes a refresh token that has been used, so only the broker can refuse a replay.
  const configure = (configuration: any) => (configuration.rotateRefreshToken = false);
  const idp = await startProvider(t, { audience: AUDIENCE, configure });
  const [port, mcpPort] = [await freePort(), await freePort()];
  const url = `http://127.0.0.1:${mcpPort}/mcp`;

  const key = await generateIdentity();
  const folder = folderOf({ key, arguments: "{}" });
  const at = (name: string) => join(folder, name);
  const script = join(ROOT, "test/support/cluster/testcluster");
  const logged = `set -o pipefail; '${script}' kubectl "$@" | tee -a '${at("read")}'`;
  writeFileSync(at("kubectl"), `#!/bin/bash\nexport PATH='${process.env.PATH}'\n${logged}\n`, { mode: 0o755 });
  const env = { PATH: folder, TESTCLUSTER_DIR: cluster.directory };
  const restore = (...flags: string[]) =>
    hangarAsync(["restore", at("backup"), "--identity", at("key"), ...flags], env);
  const labelled = async (): Promise<any[]> =>
    JSON.parse(await cluster.kubectl(["get", ...LABELLED, "-o", "json"])).items;

  const flags = await installBroker(cluster, SYSTEM, port);
  const issuer = { issuer: idp.issuer, audiences: [AUDIENCE], signIn: { secretRef: { name: "idp" } } };
  const upstreams = [{ name: "main", tools: { allow: ["*"], requireApproval: ["write_file"] } }];
  const git = [
    { apiVersion: "v1", kind: "Secret", metadata: { namespace: s.namespace, name: "idp" }, stringData: CLIENT },
    s.policy(undefined, { upstreams, approvals: { allowSelf: true, hold: "1s" } }),
    s.server({ listener: { publicURL: url }, auth: { issuers: [issuer] } }),
    s.resource("MCPBlock", { tools: ["from_git"] }),
  ];
  const start = async (...earlier: any[]) => {
    await cluster.apply(...git);
    const pod = await until(async () => (await cluster.admin.list<any>(TYPES.pod, { namespace: SYSTEM })).items[0]);
    const broker = await startService(cluster, pod, channelPort, port);
    const serverPod = await s.nextPod(...earlier);
    const sidecar = await startGateway(cluster, serverPod, s.mock.port, mcpPort);
    await eventually(async () => {
      const { conditions } = (await s.get("server")).status;
      assert.equal(conditions.find(({ type }) => type === "SignInReady").status, "True");
    });
    return { broker, sidecar, serverPod };
  };

  await stage.operator.stop("SIGTERM");
  // As 0.1.0 left them: with no label.
  await cluster.admin.save(TYPES.block, {
    metadata: { namespace: s.namespace, name: "by-api" },
    spec: { tools: ["echo"] },
  } as any);
  await cluster.kubectl(["label", ...LABELLED, `${BACKUP_LABEL}-`]);
  stage.operator = await stage.launch(flags);
  const before = await start();
  const people = [await signIn(`${url}/oauth`, "ann"), await signIn(`${url}/oauth`, "bob")];
  const callAs = (token: string, tool: string) => call(url, tool, { authorization: `Bearer ${token}` });
  for (const tool of ["read_file", "write_file", "echo"]) await callAs(people[0]!.token, tool);
  assert.deepEqual(
    s.mock.toolCalls.map(({ name }) => name),
    ["read_file"],
  );
  const { uid } = (await s.get("server")).metadata;
  await eventually(async () =>
    assert.deepEqual(
      (await labelled()).map(({ kind, metadata }) => (kind === "MCPApproval" ? kind : metadata.name)).sort(),
      [
        "MCPApproval",
        "by-api",
        "hangar-gate-audit-key",
        "hangar-gate-broker-keys",
        "hangar-gate-identity",
        `hangar-gate-policies-${s.namespace}`,
        "mcp-files-gateway-key",
        "mcp-files-snapshot",
      ],
    ),
  );

  const token = (await s.kubectl("create", "token", "default")).trim();
  const api = ["--api", stage.operator.adminUrl, "--token", token];
  const backup = async () =>
    hangarAsync(["backup", at("backup"), "--recipient", await identityToRecipient(key), ...api], env);
  assert.match((await backup()).stderr, /HTTP 403: .* may get the Secret hangar-system\/hangar-gate-identity/);
  await cluster.kubectl(["-n", SYSTEM, "create", "role", "keys", "--verb=get", "--resource=secrets"]);
  const subject = `--serviceaccount=${s.namespace}:default`;
  await cluster.kubectl(["-n", SYSTEM, "create", "rolebinding", "keys", "--role=keys", subject]);
  const labels = { ...MANAGED_LABELS, [BACKUP_LABEL]: "true" };
  for (const [kind, name] of [
    ["Secret", "own"],
    ["Secret", "mcp-own-gateway-key"],
    ["Secret", "hangar-gate-identity"],
    ["ConfigMap", "mcp-own-snapshot"],
  ])
    await cluster.apply({
      apiVersion: "v1",
      kind,
      metadata: { namespace: s.namespace, name, labels },
      data: { bulk: "AAAA" },
    });
  await eventually(async () => {
    const { stdout, stderr } = await backup();
    assert.match(stdout, / 2 grants/, stderr);
  });
  assert.doesNotMatch(readFileSync(at("backup"), "latin1"), /hangar-gate/);

  await t.test("a team's own objects are not read, and nothing is saved that never comes back", async () => {
    assert.ok(!readFileSync(at("read"), "utf8").includes('"bulk"'));
    const { objects } = await readBackup(at("backup"), await decrypterFor(at("key")));
    const ofTeam = objects.filter(({ metadata }) => metadata.namespace === s.namespace);
    assert.deepEqual(
      ofTeam.map(({ metadata }) => metadata.name),
      ["by-api", "mcp-files-gateway-key", "mcp-files-snapshot"],
    );
    assert.deepEqual(Object.keys(ofTeam[1]!.data!), ["arguments.key"]);
  });

  await t.test("resources are read past the first page", async () => {
    const names = Array.from({ length: PAGE_SIZE + 1 }, (_, index) => `paged-${index}`);
    const paged = { labels: { [BACKUP_LABEL]: "true" }, namespace: "default" };
    const spec = { tools: ["none"] };
    await Promise.all(
      names.map((name) => cluster.admin.save(TYPES.block, { metadata: { ...paged, name }, spec } as any)),
    );
    const recipient = await identityToRecipient(key);
    await hangarAsync(["backup", at("paged"), "--recipient", recipient, "--without-broker"], env);
    const { objects } = await readBackup(at("paged"), await decrypterFor(at("key")));
    assert.equal(objects.filter(({ metadata }) => names.includes(metadata.name)).length, names.length);
    await cluster.kubectl(["delete", "--raw", `/apis/${API_VERSION}/namespaces/default/mcpblocks`]);
  });

  const loseEverything = async ({ sidecar, broker }: typeof before) => {
    for (const program of [sidecar, broker, stage.operator]) await program.stop("SIGTERM");
    await s.kubectl("delete", "mcpservers,mcpegresspolicies,mcpblocks,deployments", "--all");
    await cluster.kubectl(["delete", ...LABELLED, "--ignore-not-found"]);
    await cluster.kubectl(["-n", SYSTEM, "delete", "secrets", "-l", RESTORE_LABEL]);
    rmSync(join(cluster.directory, "broker"), { recursive: true });
    // A new installation has made keys of its own.
    stage.operator = await stage.launch(flags);
  };
  await loseEverything(before);
  writeFileSync(at("log"), before.sidecar.stdout);

  const first = await restore("--keep-sign-ins");
  assert.equal(first.status, 0, first.stderr);
  assert.match(first.stdout, new RegExp(`Waiting for MCPServer ${s.namespace}/files: grants of 2 people`));
  assert.match(first.stdout, /Revocations.* are not in it/);
  await eventually(async () => assert.match(stage.operator.stdout, /"detail":"by \S+.*"operation":"restore"/));
  await until(async () => /another signing key/.test(stage.operator.stderr));
  const after = await start(before.serverPod);
  assert.notEqual((await s.get("server")).metadata.uid, uid);

  await t.test("with --keep-sign-ins nobody signs in again, and what was refused still is", async () => {
    let fresh = "";
    for (const person of people) fresh = await until(async () => (await person.refresh()).access_token);
    for (const tool of ["echo", "read_file"]) await callAs(fresh, tool);
    assert.deepEqual(
      s.mock.toolCalls.map(({ name }) => name),
      ["read_file", "read_file"],
    );
    assert.deepEqual((await cluster.admin.list(TYPES.approval)).items, []);
  });

  await t.test("the old log verifies, and its hashes are confirmed", async () => {
    const { data } = await s.get("secret", "mcp-files-gateway-key");
    const [earlier] = Object.keys(data).filter((field) => field.startsWith("arguments.key.replaced-"));
    writeFileSync(at("arguments.key"), atob(data[earlier!]));
    const published = await cluster.admin.get<any>(TYPES.configMap, {
      namespace: SYSTEM,
      name: "hangar-gate-audit-key",
    });
    writeFileSync(at("audit.pub"), published.data["audit.pub"]);
    const [, id] = /"correlation_id":"([^"]+)"/.exec(before.sidecar.stdout)!;
    const keys = ["--key", at("audit.pub"), "--arguments-key", at("arguments.key"), "--arguments", at("arguments")];
    const { stdout, stderr } = await hangarAsync(["audit", "confirm", id!, ...keys, at("log")]);
    assert.match(stdout, /^Match.*A trusted checkpoint vouches/s, stderr);
  });

  await t.test("a second run changes nothing", async () => {
    await s.kubectl("delete", "mcpblock", "by-api");
    assert.match((await restore("--keep-sign-ins")).stdout, /nothing was changed.\n2 of 2 grants match/);
    assert.equal(await s.get("block", "by-api"), undefined);
  });

  await t.test("a refresh token that was spent after the backup stays spent", async () => {
    await loseEverything(after);
    const { stdout, stderr } = await restore();
    await start(before.serverPod, after.serverPod);
    for (const person of people) {
      // Their clients are unknown until the rows are attached.
      const answer = await until(async () => {
        const answer = await person.refresh();
        return answer.error !== "invalid_client" && answer;
      });
      assert.equal(answer.error, "invalid_grant");
    }
    assert.match(stdout, /No sign-in is restored/, stderr);
    await callAs((await signIn(`${url}/oauth`, "ann")).token, "read_file");
    assert.equal(s.mock.toolCalls.length, 3);
  });
});
