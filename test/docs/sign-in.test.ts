import assert from "node:assert/strict";
import { chmodSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { Client, StreamableHTTPClientTransport, UnauthorizedError } from "@modelcontextprotocol/client";
import { editorAuth } from "../support/broker/editor-auth.ts";
import { FormBrowser } from "../support/broker/form-browser.ts";
import { CLIENT, startProvider } from "../support/broker/provider.ts";
import { REDIRECT_URI } from "../support/broker/sign-in.ts";
import { folderOf, startRun } from "../support/cli/hangar.ts";
import { Cluster, ROOT } from "../support/cluster/cluster.ts";
import { runGuide } from "../support/guide.ts";
import { startRecordingServer } from "../support/recording-server.ts";
import { eventually, freePort, until } from "../support/wait.ts";

const PUBLIC_URL = "https://tools.example.com/mcp";
const SKIP = {
  "login.microsoftonline.com": "test/control/broker/providers.test.ts plays Entra ID under these settings",
  "wait --for": "this cluster has no node and no Gateway controller, so hangar run serves the manifest",
};

/** An editor that has only the URL, and its user's browser. */
async function signIn(t: TestContext, url: string, login: string) {
  const { saved, authProvider } = editorAuth(REDIRECT_URI, "Editor");
  const newTransport = () => new StreamableHTTPClientTransport(new URL(url), { authProvider });
  const [client, first] = [new Client({ name: "editor", version: "1" }), newTransport()];
  await assert.rejects(client.connect(first), UnauthorizedError);
  const browser = new FormBrowser(login);
  browser.stopsAt = new RegExp(`^${RegExp.escape(REDIRECT_URI)}`);
  const end = await browser.press(await browser.open(saved.link), /Allow/);
  const redirectUris = browser.visited.map((visited) => new URL(visited).searchParams.get("redirect_uri"));
  assert.ok(redirectUris.includes(`${url}/oauth/callback`), "the provider is sent the guide's redirect URI");
  await first.finishAuth(new URL(end.url).searchParams);
  t.after(() => client.close());
  await client.connect(newTransport());
  return client;
}

async function crmToolsOf(client: Client) {
  const { tools } = await client.listTools();
  return tools.map(({ name }) => name).filter((name) => !name.startsWith("hangar_"));
}

test("by the guide, people sign in with only the URL, get their groups' tools and are named in the record", async (t) => {
  const cluster = await Cluster.start();
  if (!cluster) return t.skip("no Kubernetes");
  t.after(() => cluster.stop());
  const idp = await startProvider(t, { audience: "api://default" });
  idp.people.set("ann@example.com", { groups: ["sales"] });
  idp.people.set("bob@example.com", { groups: ["interns"] });
  idp.people.set("eve@example.com", { groups: ["visitors"] });
  const crm = await startRecordingServer({ tools: ["read_account", "update_account", "delete_account"] });
  t.after(crm.close);
  const port = String(await freePort());
  const url = `http://localhost:${port}/gateways/main.tools/mcp`;
  const bin = folderOf({ kubectl: `#!/bin/sh\nexec "${ROOT}/test/support/cluster/testcluster" kubectl "$@"\n` });
  chmodSync(join(bin, "kubectl"), 0o755);
  const env = {
    PATH: `${bin}:${process.env.PATH}`,
    TESTCLUSTER_DIR: cluster.directory,
    CLIENT_ID: CLIENT.client_id,
    CLIENT_SECRET: CLIENT.client_secret,
  };

  await runGuide(t, "docs/guides/sign-in.md", { env, skip: SKIP }, async (guide) => {
    assert.match((await guide.through("kubectl apply")).output, /main created\n.*crm created\n/);
    const manifests = folderOf({
      "secret.json": await cluster.kubectl(["-n", "tools", "get", "secret", "idp-client", "-o", "json"]),
      "tools.yaml": readFileSync(join(guide.folder, "tools.yaml"), "utf8")
        .replace(PUBLIC_URL, url)
        .replace("https://example.okta.com/oauth2/default", idp.issuer)
        .replace("https://crm.example.com/mcp", crm.url),
    });
    const run = await startRun(t, ["-f", manifests, "--port", port, "--trust-network", "127.0.0.0/8"]);
    await until(async () => (await fetch(`${url}/oauth/none`)).status === 404);

    guide.replace(PUBLIC_URL, url);
    const { output } = await guide.through("hangar client-config");
    const pasted = JSON.parse(/^\{[^]*^\}/m.exec(output)![0]).mcpServers.hangar;
    assert.deepEqual(pasted, { url });
    const ann = await signIn(t, pasted.url, "ann@example.com");
    const bob = await signIn(t, pasted.url, "bob@example.com");
    assert.deepEqual(await crmToolsOf(ann), ["read_account", "update_account"]);
    assert.deepEqual(await crmToolsOf(bob), ["read_account"]);
    assert.deepEqual(await crmToolsOf(await signIn(t, pasted.url, "eve@example.com")), []);
    await ann.callTool({ name: "update_account", arguments: { by: "ann" } });
    await assert.rejects(bob.callTool({ name: "update_account", arguments: { by: "bob" } }), /not found/);
    assert.equal((await ann.callTool({ name: "delete_account", arguments: {} })).isError, true);
    assert.deepEqual(crm.toolCalls, [{ name: "update_account", arguments: { by: "ann" } }]);

    const headers = { authorization: `Bearer ${run.token}` };
    await eventually(async () => {
      const { calls }: any = await (await fetch(`${run.admin}/api/calls?tool=update_account`, { headers })).json();
      assert.equal(calls.length, 2);
      assert.match(JSON.stringify(calls), /completed/i);
    });
    for (const command of ["hangar audit", "hangar grants"])
      guide.replace(command, `HANGAR_API=${run.admin} HANGAR_TOKEN=${run.token} ${command}`);
    await guide.through("hangar grants revoke");
    await eventually(() => assert.rejects(bob.callTool({ name: "read_account", arguments: {} })));
    await ann.callTool({ name: "read_account", arguments: { by: "ann" } });
    assert.deepEqual(crm.toolCalls.at(-1), { name: "read_account", arguments: { by: "ann" } });
  });
});
