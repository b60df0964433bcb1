import { hash } from "node:crypto";
import { join } from "node:path";
import type { TestContext } from "node:test";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { folderOf, manifestYaml, serverYaml, startRun } from "../cli/hangar.ts";
import { startRecordingServer } from "../recording-server.ts";

export const HOSTILE_TOOL = "write_<img src=x onerror=alert(1)>\u202etxt.exe";
export const PIN = "ab".repeat(32);

const keyOf = (principal: string, more = {}) => ({ principal, sha256: hash("sha256", `key-of-${principal}`), ...more });

const PEOPLE = {
  apiKeys: [
    keyOf("on-call", { groups: ["managers"] }),
    keyOf("outsider"),
    keyOf("viewer"),
    keyOf("globex-admin", { tenant: "globex", groups: ["managers"] }),
  ],
  roleAssignments: [
    { principal: "group:managers", role: "admin" },
    { principal: "user:outsider", role: "admin" },
    { principal: "user:viewer", role: "viewer" },
  ],
};

/** `hangar run` with the server `billing`, whose policy holds refunds and writes. Each token is `key-of-<id>`. */
export async function startScene(t: TestContext, moreTools = [HOSTILE_TOOL]) {
  const tools = ["get_invoice", "list_customers", "create_refund", "write_note", "delete_customer", "export_ledger"];
  const upstream = await startRecordingServer({ tools: [...tools, ...moreTools] });
  t.after(() => upstream.close());
  const targetRef = { kind: "MCPServer", name: "billing" };
  const manifests = [
    serverYaml("billing", {
      mode: "remote",
      endpoint: upstream.url,
      auth: { apiKeys: [keyOf("support-agent", { tenant: "acme" })] },
      toolProjection: { pins: { export_ledger: PIN } },
    }),
    manifestYaml("MCPEgressPolicy", "billing", {
      mode: "Enforce",
      targetRef,
      defaultAction: "Allow",
      upstreams: [{ name: "main", tools: { deny: ["delete_*", "drop_*"], requireApproval: ["create_*", "write_*"] } }],
      approvals: { approvers: ["group:managers"], hold: "1s" },
    }),
    manifestYaml("MCPEgressPolicy", "draft", {
      mode: "Audit",
      targetRef,
      defaultAction: "Allow",
      upstreams: [{ name: "main", tools: { deny: ["list_*"] } }],
    }),
  ];
  const folder = folderOf({ "m.yaml": manifests.join("---\n") });
  const people = join(folderOf({ "auth.json": JSON.stringify(PEOPLE) }), "auth.json");
  const run = await startRun(t, ["-f", folder, "--trust-network", "127.0.0.0/8", "--api-auth", people]);

  const client = new Client({ name: "test", version: "1" });
  const requestInit = { headers: { "x-api-key": "key-of-support-agent" } };
  await client.connect(
    new StreamableHTTPClientTransport(new URL(`${run.origin}/servers/billing/mcp`), { requestInit }),
  );
  t.after(() => client.close());

  const api = async (path: string, body?: object): Promise<any> => {
    const post = body && { method: "POST", body: JSON.stringify(body) };
    return (
      await fetch(`${run.admin}/api/${path}`, { headers: { authorization: "Bearer key-of-on-call" }, ...post })
    ).json();
  };
  const call = (name: string, args = {}): Promise<any> => client.callTool({ name, arguments: args });
  return {
    ...run,
    upstream,
    api,
    call,
    urlFor: (user: string, route = "") => `${run.admin}/?token=key-of-${user}${route}`,
    /** Makes a call that is held, and gives its approval's id. */
    async hold(name: string, args = {}): Promise<string> {
      await call(name, args);
      return (await api("approvals"))[0].approval_id;
    },
  };
}
