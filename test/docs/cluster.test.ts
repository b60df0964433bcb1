import assert from "node:assert/strict";
import { once } from "node:events";
import { readdirSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { SIDECAR_CONFIG_VARIABLE } from "../../lib/channel/sidecar-config.ts";
import { TYPES } from "../../operator/kube/objects.ts";
import { helm } from "../support/chart/chart.ts";
import { folderOf, hangarAsync } from "../support/cli/hangar.ts";
import { startApiProxy } from "../support/cluster/api-proxy.ts";
import { Cluster, ROOT } from "../support/cluster/cluster.ts";
import { runPackageKubelet } from "../support/cluster/package-kubelet.ts";
import { podsOf, preparePod, setPodStatus, startOperator, untilOk } from "../support/cluster/programs.ts";
import { shellVariables } from "../support/cluster/shell.ts";
import { entryOf } from "../support/entries.ts";
import { runGuide } from "../support/guide.ts";
import { until } from "../support/operator/scene.ts";
import { startPackageRegistry } from "../support/package-registry.ts";
import { freePort } from "../support/wait.ts";

const SYSTEM = "hangar-system";
const READY = { phase: "Running", conditions: [{ type: "Ready", status: "True" }] };
/** The operator's flags that name Services, which have no address here. */
const IN_CLUSTER = /^--(namespace|channel-url|egress-proxy|call-index-url|broker-)/;

/** Reports the chart's pods ready, and gives the flags in the operator's. */
async function readyChartPods(cluster: Cluster): Promise<Record<string, string>> {
  const list = async (type: "pod" | "deployment") =>
    (await cluster.admin.list<any>(TYPES[type], { namespace: SYSTEM })).items;
  const pods = await until(async () => {
    const [found, deployments] = [await list("pod"), await list("deployment")];
    return (
      deployments.length === 3 &&
      found.length === deployments.reduce((sum, { spec }) => sum + spec.replicas, 0) &&
      found
    );
  });
  await Promise.all(pods.map((pod) => setPodStatus(cluster, pod, READY)));
  const { args } = pods.map(({ spec }) => spec.containers[0]).find(({ name }) => name === "operator");
  return Object.fromEntries(
    args.filter((arg) => !IN_CLUSTER.test(arg)).map((arg) => /^--(.*?)=(.*)/.exec(arg)!.slice(1)),
  );
}

/** Runs the pod of `helm test` against the operator's local ports. */
async function runTestPod(cluster: Cluster, adminUrl: string, channelPort: number) {
  const pod = await until(async () =>
    cluster.admin.get<any>(TYPES.pod, { namespace: SYSTEM, name: "hangar-gate-test" }),
  );
  const address = ["127.0.0.1", new URL(adminUrl).port, String(channelPort), "60"];
  const [status] = await once(cluster.run([...pod.spec.containers[0].command.slice(1), ...address], {}).child, "close");
  await setPodStatus(cluster, pod, { phase: status === 0 ? "Succeeded" : "Failed" });
}

/** Runs the two containers of a stdio server's pod, whose package is installed in `folder`. */
async function runServerPod(cluster: Cluster, pod: any, folder: string, PATH: string, mcpPort: number) {
  const { config, env } = await preparePod(cluster, pod, 0, mcpPort);
  const { command } = pod.spec.containers[0];
  const args = command.slice(command.findIndex((word) => word.endsWith("/package/start")) + 1);
  const serve = ["serve", config.upstream.path, join(folder, "start"), ...args];
  cluster.run([entryOf("stdio-host", "gateway/stdio-host/main.ts"), ...serve], { PATH });
  const sidecar = cluster.run([entryOf("gateway", "gateway/sidecar/main.ts")], {
    ...env,
    [SIDECAR_CONFIG_VARIABLE]: JSON.stringify(config),
  });
  await untilOk(
    sidecar,
    `http://127.0.0.1:${config.listen.adminPort}${pod.spec.containers[0].readinessProbe.httpGet.path}`,
  );
  await setPodStatus(cluster, pod, READY);
}

test("the guide installs the chart, and a package's server allows one call and denies another", async (t) => {
  const cluster = helm && (await Cluster.start());
  if (!cluster) return t.skip("no Kubernetes or no Helm");
  const [proxy, registry] = [await startApiProxy(cluster), await startPackageRegistry()];
  const { PATH } = registry.env();
  const kubelet = runPackageKubelet(cluster, proxy, PATH);
  t.after(() => kubelet.stop().then(() => Promise.all([cluster.stop().then(proxy.close), registry.close()])));
  const filesystem = registry.mirror("@modelcontextprotocol/server-filesystem");
  // The test cluster comes with these, and Helm adopts nothing.
  await cluster
    .command(
      "helm",
      "template",
      "hangar-gate",
      join(ROOT, "charts/hangar-gate"),
      "-n",
      SYSTEM,
      "-s",
      "templates/operator-rbac.yaml",
    )
    .then((rbac) => cluster.kubectl(["delete", "-f", "-", "-f", join(ROOT, "crds/generated")], rbac));

  const [workspace, channelPort, mcpPort] = [folderOf({}), await freePort(), await freePort()];
  const shell = await shellVariables(cluster);
  const options = {
    files: {
      "mcp.json": JSON.stringify({
        mcpServers: { notes: { command: "npx", args: ["-y", filesystem, "/tmp"], env: { TOKEN: "a" } } },
      }),
    },
    env: { ...shell, PATH: `${dirname(helm!)}:${shell.PATH}` },
    replace: {
      "--set image.tag=v1": `--set image.tag=v1 --set packages.npm.registry=${registry.npm}`,
      "127.0.0.1:8931": `127.0.0.1:${mcpPort}`,
      "/tmp": workspace,
    },
    skip: {
      skopeo: "test/scripts/registry.test.ts pushes the image with this command",
      "port-forward": "it needs a kubelet, and the sidecar listens on loopback here",
    },
  };
  await runGuide(t, "docs/guides/cluster.md", options, async (guide) => {
    symlinkSync(join(ROOT, "charts"), join(guide.folder, "charts"));
    const runChart = async () => {
      const operator = await startOperator(cluster, channelPort, {
        apiUrl: proxy.url,
        flags: await readyChartPods(cluster),
      });
      await operator.ready();
      await runTestPod(cluster, operator.adminUrl, channelPort);
    };
    await Promise.all([guide.through("helm install"), runChart()]);

    const runServer = async () => {
      const [pod] = await podsOf(cluster, "team-a", "files");
      assert.equal(
        pod.spec.initContainers.find(({ name }) => name === "gateway").image,
        "registry.example/hangar-gate:v1",
      );
      const { folder, failure } = await kubelet.install(pod);
      assert.equal(failure, undefined);
      await runServerPod(cluster, pod, folder, PATH, mcpPort);
    };
    await Promise.all([guide.through("apply -f files.yaml"), runServer()]);

    await guide.through("call write_file");
    assert.deepEqual(readdirSync(workspace), []);
    await until(async () =>
      (await cluster.kubectl(["-n", "team-a", "events", "--for=mcpserver/files"])).includes("EgressPolicyEnforced"),
    );
    await guide.through("describe mcpserver");

    const imported = await hangarAsync([
      "import",
      join(guide.folder, "mcp.json"),
      "--out",
      join(guide.folder, "hangar"),
    ]);
    assert.equal(imported.status, 0, imported.stderr);
    await guide.through("apply -f hangar");
    await podsOf(cluster, "editors", "notes");
    await cluster.kubectl([
      "-n",
      "editors",
      "wait",
      "--for=condition=GatewaysJoined",
      "--timeout=90s",
      "mcpserver/notes",
    ]);
  });
});
