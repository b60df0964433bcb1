// Servers with no image of their own, from a registry inside the test cluster's network.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { TestContext } from "node:test";
import { API_VERSION } from "../../crds/common.ts";
import { GATEWAY_PORTS } from "../../crds/transport.ts";
import { LOCK_ANNOTATION } from "../../operator/manifests/package.ts";
import { folderOf, hangarAsync } from "../support/cli/hangar.ts";
import { startPackageRegistry } from "../support/package-registry.ts";
import { npmSample } from "../support/sample-packages.ts";
import { enforce, HOST_IP, stopEnforcing } from "./enforcer.ts";
import { loadBaseImage, NPM_IMAGE } from "./images.ts";
import { NAMESPACE } from "./manifests.ts";
import { connect, get, inServer, kubectl, LONG, podsOf, podUrl, ready, recordsIn, step, system } from "./steps.ts";
import { apply, eventually, until } from "./tools.ts";

/** Any port is free, since that network is the cluster's own. */
const PORT = 4873;
const REGISTRY = `http://registry.mock.test:${PORT}/npm/`;
export const PACKAGE_VALUES = [`--set=packages.npm.registry=${REGISTRY}`, `--set=packages.npm.baseImage=${NPM_IMAGE}`];

const server = (name: string, spec: object) => ({
  apiVersion: API_VERSION,
  kind: "MCPServer",
  metadata: { name, namespace: NAMESPACE },
  spec: { shutdownGracePeriod: "5s", ...spec },
});

async function startRegistry(t: TestContext) {
  const registry = await startPackageRegistry({ host: HOST_IP, port: PORT });
  t.after(registry.close);
  return registry;
}

/** Prints how the registry answers the server: through its own proxy variables, and directly. */
const TRY_REGISTRY = `
const signal = AbortSignal.timeout(20000);
const ask = (options) => new Promise((done) =>
  require("http").get({ ...options, agent: new (require("http").Agent)(), signal }, ({ statusCode }) => done(statusCode)).on("error", ({ code }) => done(code)));
const proxy = new URL(process.env.HTTP_PROXY);
const headers = { "proxy-authorization": "Basic " + btoa(proxy.username + ":" + proxy.password) };
Promise.all([
  ask({ host: proxy.hostname, port: proxy.port, path: "${REGISTRY}from-server", headers }),
  ask({ host: "${HOST_IP}", port: ${PORT}, path: "/npm/from-server" }),
]).then((answers) => { console.log(answers.join(), require("fs").readdirSync("/hangar").join()); process.exit(); });`;

export function packageSteps() {
  step("packages: the base image loads into containerd", LONG, loadBaseImage);

  step(
    "packages: two replicas install from one lock, and a contained server cannot reach the registry",
    LONG,
    async (t) => {
      const registry = await startRegistry(t);
      npmSample.helper(registry, "1.0.0");
      npmSample.server(registry, { scripts: { postinstall: "echo ran > ../../marker" } });
      await apply(server("sample", { package: { npm: "sample@1.0.0" }, args: ["one"], replicas: 2 }));
      const lockId = await until(async () => (await get("mcpserver", "sample")).status.lockId);
      npmSample.helper(registry, "1.1.0");

      const network = { dnsAllowed: false, egress: [{ host: "allowed.mock.test", port: 443 }] };
      await apply(
        server("closed", { package: { npm: "sample@1.0.0", allowScripts: true }, capabilities: { network } }),
      );
      await until(async () => (await podsOf("closed"))[0].status.podIP);
      await enforce();
      const [[closed], replicas] = [await ready("closed"), await ready("sample", 2)];
      for (const pod of [closed, ...replicas]) assert.equal(pod.metadata.annotations[LOCK_ANNOTATION], lockId);
      assert.equal(await inServer(closed, "node", "-e", TRY_REGISTRY), "403,ABORT_ERR host,package,socket\n");
      assert.ok(!registry.requests.includes("/npm/from-server"));
      const records = recordsIn(await system("logs", "deployment/hangar-gate-proxy"));
      const allowed = records.filter(({ outcome, host }) => outcome === "allow" && host === "registry.mock.test");
      assert.deepEqual([...new Set(allowed.map((record) => record.server))], [`closed.${NAMESPACE}+installer`]);
      await stopEnforcing();

      const marker = (pod) => inServer(pod, "sh", "-c", "test -e /hangar/package/marker; echo $?");
      assert.deepEqual([await marker(closed), await marker(replicas[0])], ["0\n", "1\n"]);
      await assert.rejects(inServer(closed, "sh", "-c", ": > /hangar/package/start"), /Read-only file system/);
      for (const pod of replicas) {
        const client = await until(() => connect(new URL(podUrl(pod))));
        assert.partialDeepStrictEqual(JSON.parse(await client.text("about")), { helper: "1.0.0", args: ["one"] });
        await client.close();
      }
      await kubectl("delete", "mcpserver", "sample", "closed");
    },
  );

  step(
    "packages: what hangar import writes for three published servers runs unchanged, at one URL",
    LONG,
    async (t) => {
      const registry = await startRegistry(t);
      const [files, everything, memory] = ["filesystem", "everything", "memory"].map(
        (name) => `@modelcontextprotocol/server-${name}`,
      );
      for (const name of [files, everything, memory]) registry.mirror(name!);
      const mcpServers = {
        files: { command: "npx", args: ["-y", files, "/tmp"] },
        everything: { command: "npx", args: ["-y", everything] },
        memory: { command: "npx", args: ["-y", memory], env: { MEMORY_FILE_PATH: "/tmp/memory.jsonl" } },
      };
      const folder = folderOf({ "mcp.json": JSON.stringify({ mcpServers }) });
      const out = join(folder, "hangar");
      const { status, stderr } = await hangarAsync(["import", join(folder, "mcp.json"), "--out", out], registry.env());
      assert.equal(status, 0, stderr);
      await kubectl("apply", "-f", out);
      const names = Object.keys(mcpServers);
      // Each wait has its own time limit, and a hundred dependencies are slow here.
      for (const name of names) await until(async () => (await get("mcpserver", name)).status.lockId);
      for (const name of names) await ready(name);

      const url = new URL(`http://${(await get("service", "mcpgw-main")).spec.clusterIP}:${GATEWAY_PORTS.mcp}/mcp`);
      const headers = { "x-api-key": readFileSync(join(out, "api-key"), "utf8").trim() };
      const client = await until(() => connect(url, { requestInit: { headers } }));
      t.after(client.close);
      await eventually(async () => {
        const prefixes = (await client.toolNames()).map((tool) => tool.split("_")[0]);
        for (const name of names) assert.ok(prefixes.includes(name), name);
      });
      await client.text("files_write_file", { path: "/tmp/note.txt", content: "hello" });
      assert.equal(await client.text("files_read_text_file", { path: "/tmp/note.txt" }), "hello");
      assert.equal(await client.text("everything_echo", { message: "hi" }), "Echo: hi");
      await client.text("memory_create_entities", {
        entities: [{ name: "kept", entityType: "note", observations: [] }],
      });
      assert.match(await client.text("memory_read_graph"), /kept/);
      await client.close();
      await kubectl("delete", "-f", out);
    },
  );
}
