import assert from "node:assert/strict";
import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { TYPES } from "../../operator/kube/objects.ts";
import { folderOf } from "../support/cli/hangar.ts";
import { shellVariables } from "../support/cluster/shell.ts";
import { runGuide } from "../support/guide.ts";
import { HOME, MANIFESTS, SERVERS, startSite, TOOLS } from "../support/operator/company.ts";
import { eventually } from "../support/operator/scene.ts";
import { startRecordingServer } from "../support/recording-server.ts";
import { freePort } from "../support/wait.ts";

type Site = NonNullable<Awaited<ReturnType<typeof startSite>>>;

const namespace = SERVERS.files;
const inGit = [{ ...MANIFESTS.files, spec: { ...MANIFESTS.files.spec, gatewayRefs: undefined } }, MANIFESTS.policy];

const isServed = async (site: Site, tool: string, caller: "ci" | "dba" = "ci") =>
  (await site.verdict({ server: "files", caller, tool, path: "a" })) === "served";
const secretOf = async ({ cluster }: Site, namespace: string, name: string) =>
  (await cluster.admin.get<any>(TYPES.secret, { namespace, name })).data;

test("the guide backs up, rotates a key, and brings a lost cluster back with its keys and blocks", async (t) => {
  const files = await startRecordingServer({ tools: TOOLS });
  t.after(files.close);
  const [channelPort, KUBECONFIG] = [await freePort(), join(folderOf({}), "kubeconfig")];
  const open = async () => {
    const site = await startSite(channelPort, { files });
    t.after(() => site?.stop());
    if (site) copyFileSync((await shellVariables(site.cluster)).KUBECONFIG, KUBECONFIG);
    return site!;
  };
  const lost = await open();
  if (!lost) return t.skip("no Kubernetes");
  await lost.cluster.createNamespace(namespace);
  await lost.cluster.apply(...inGit);
  await eventually(() => lost.api(`/admin/tools/files.${namespace}/read_file/withdraw`));
  await eventually(async () => assert.ok(!(await isServed(lost, "read_file"))));
  await eventually(async () => assert.ok(await isServed(lost, "echo")));
  const earlier = files.toolCalls.length;

  const options = {
    files: Object.fromEntries(inGit.map((one) => [`manifests/${one.kind}.json`, JSON.stringify(one)])),
    env: { ...(await shellVariables(lost.cluster)), KUBECONFIG },
    replace: { "team-a": namespace, "http://127.0.0.1:8080": lost.operator.adminUrl },
    skip: { "port-forward": "it needs a kubelet, and the operator listens on loopback here" },
  };
  await runGuide(t, "docs/guides/backup.md", options, async (guide) => {
    await guide.through("hangar backup monday.age");
    const before = await secretOf(lost, namespace, "mcp-files-gateway-key");
    await guide.through("hangar rotate");
    assert.notEqual((await secretOf(lost, namespace, "mcp-files-gateway-key"))["peer.pem"], before["peer.pem"]);
    assert.ok(await isServed(lost, "echo"));

    await guide.through("hangar backup tuesday.age");
    const keys = await secretOf(lost, HOME, "hangar-gate-identity");
    await lost.stop();
    const fresh = await open();
    await guide.through("hangar restore");
    assert.deepEqual(await secretOf(fresh, HOME, "hangar-gate-identity"), keys);
    await guide.through("kubectl apply -f manifests");
    for (const caller of ["ci", "dba"] as const) {
      await eventually(async () => assert.ok(await isServed(fresh, "echo", caller)));
      for (const tool of ["read_file", "delete_file"]) assert.ok(!(await isServed(fresh, tool, caller)), tool);
    }
    assert.deepEqual(new Set(files.toolCalls.slice(earlier).map(({ name }) => name)), new Set(["echo"]));
  });
});
