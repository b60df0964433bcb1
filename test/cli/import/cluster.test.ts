import assert from "node:assert/strict";
import { join } from "node:path";
import { after, test } from "node:test";
import { folderOf, hangar } from "../../support/cli/hangar.ts";
import { Cluster } from "../../support/cluster/cluster.ts";

const cluster = (await Cluster.start()) as Cluster;
if (cluster) after(() => cluster.stop());

test("kubectl applies the folder as it is, and reads each value as text", { skip: !cluster }, async () => {
  const env = { A: "no", B: "0755", C: "1e3", D: "e3", E: "two\nlines\u2028", F: "y" };
  const args = ["no", "0755", "1.10", "y"];
  const mcpServers = {
    on: { command: "npx", args: ["a@1.0.0", ...args], env },
    unset: {
      command: "uvx",
      args: ["b==1.0"],
      env: { TOKEN: "${NEVER_SET}" },
      enabled_tools: ["read"],
      default_tools_approval_mode: "writes",
    },
    remote: { url: "https://mcp.example/mcp", headers: { Authorization: "Bearer x" } },
    mine: { command: "node", args: ["server.js"] },
  };
  const folder = folderOf({ "mcp.json": JSON.stringify({ mcpServers }) });
  assert.equal(hangar(["import", "mcp.json", "--out", "out", "-n", "team"], folder).status, 0);
  const check = hangar(["check", "-f", "out"], folder);
  assert.equal(check.status, 0, check.stdout);
  assert.match(check.stdout, /Secret "unset-credentials" has no key "TOKEN"/);

  await cluster.createNamespace("team");
  await cluster.kubectl(["apply", "-f", join(folder, "out")]);
  const get = async (...words: string[]) =>
    JSON.parse(await cluster.kubectl(["get", "-n", "team", "-o", "json", ...words]));
  const { items } = await get("mcpservers,mcpgateways");
  assert.deepEqual(
    items.map(({ metadata }: any) => metadata.name),
    ["on", "remote", "unset", "main"],
  );
  assert.deepEqual(items[0].spec.args, args);
  const { data } = await get("secret", "on-credentials");
  assert.deepEqual(
    Object.values<string>(data).map((value) => Buffer.from(value, "base64").toString()),
    Object.values(env),
  );
});
