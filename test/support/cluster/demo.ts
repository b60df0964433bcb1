import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { packageProgram } from "../programs.ts";
import { eventually, freePort, until } from "../wait.ts";
import { Cluster, ROOT } from "./cluster.ts";
import { podsOf, startGateway, startOperator } from "./programs.ts";

process.chdir(ROOT);
console.log("Starting a Kubernetes control plane and the operator...");
const cluster = await Cluster.start();
if (!cluster) process.exit(1);
const kubectl = (command: string) => cluster.kubectl(command.split(" "));
const show = async (command: string) => console.log(`\n$ kubectl ${command}\n${(await kubectl(command)).trimEnd()}`);

try {
  await (await startOperator(cluster, await freePort())).ready();
  await show("apply -f examples/cluster");

  console.log("\nThis cluster has no node, so the pod's two containers run as local processes.");
  const [pod] = await podsOf(cluster, "default", "everything");
  const port = await freePort();
  const preload = ["--import", import.meta.resolve("../loopback-only.ts")];
  cluster.run([...preload, packageProgram("server-everything"), "streamableHttp"], { PORT: String(port) });
  await until(() => fetch(`http://127.0.0.1:${port}/mcp`).then((response) => response.text()));
  const gateway = await startGateway(cluster, pod, port);
  await show("wait --for=condition=Ready --timeout=90s mcpserver/everything mcpegresspolicy/everything");

  const client = new Client({ name: "demo", version: "1.0.0" });
  await client.connect(new StreamableHTTPClientTransport(new URL(gateway.url)));
  for (const call of [
    { name: "echo", arguments: { message: "hello" } },
    { name: "get-env", arguments: {} },
  ]) {
    const { isError, content }: any = await client.callTool(call);
    console.log(`\ntools/call ${call.name}: ${isError ? "refused" : "allowed"}\n  ${content[0].text}`);
  }
  await client.close();

  const policyId = await kubectl("get mcpegresspolicy everything -o jsonpath={.status.policyId}");
  await eventually(
    async () => {
      const described = await kubectl("describe mcpserver everything");
      for (const reason of ["EgressPolicySet", "EgressPolicyEnforced"])
        assert.match(described, new RegExp(`${reason} .*policy_id=${policyId}`));
    },
    { intervalMs: 500 },
  );
  await show("get mcpservers,mcpegresspolicies");
  await show("describe mcpserver everything");
  const verdict = gateway.stdout.split("\n").find((line) => line.includes('"EgressPolicyEnforced"'));
  console.log(`\nThe same refusal in the sidecar's verdict log:\n${verdict}`);
} finally {
  await cluster.stop();
}
