import assert from "node:assert/strict";
import { createServer } from "node:http";
import { after, test } from "node:test";
import express from "express";
import { pino } from "pino";
import { loadManifests } from "../../../cli/manifests/load.ts";
import { FileStore } from "../../../cli/run/file-store.ts";
import { StoredBlocks } from "../../../cli/run/state/stored-blocks.ts";
import { createApi } from "../../../control/api/api.ts";
import { controlPlaneOver } from "../../support/control-plane.ts";
import { listenOnLoopback } from "../../support/listen.ts";
import { folderOf, policyYaml, serverYaml } from "../../support/cli/hangar.ts";

const server = serverYaml("files", { mode: "container", image: "files:1" });
const policy = policyYaml("files", "delete_*");
const draft = policy.replace("name: files", "name: draft").replace("Enforce", "Audit");
const text = [server, policy, draft, server.replace("metadata:", "metadata:\n  namespace: other")].join("---\n");

const logger = pino({ enabled: false });
const store = new FileStore(new StoredBlocks(folderOf({})));
store.replace(loadManifests({ texts: new Map([["m.yaml", text]]), findings: [] }).set);
const control = controlPlaneOver(store, logger);
await control.compiler.refresh();

/** A token names the one namespace that its user may read. */
async function authenticate(id: string) {
  if (id === "outage") throw new Error("the reviewer is down");
  return id === "wrong" ? undefined : { id, may: async (_: string, where?: string) => id === "admin" || id === where };
}
const api = await listenOnLoopback(
  createServer(express().use("/api", createApi({ ...control, blocks: store, authenticate, logger }))),
);
after(() => api.close());

async function get(token: string, path: string): Promise<{ status: number; body: any }> {
  const headers = { authorization: `Bearer ${token}` };
  const response = await fetch(new URL(`/api/mcp_servers${path}`, api.url), { headers });
  return { status: response.status, body: await response.json() };
}

test("a user lists only what they may read", async () => {
  const ids = async (token: string) => (await get(token, "")).body.mcp_servers.map((one: any) => one.mcp_server_id);
  assert.deepEqual(await ids("admin"), ["files.default", "files.other"]);
  assert.deepEqual(await ids("other"), ["files.other"]);
});

test("the policy that enforces leads, and the whole stack follows", async () => {
  const { body } = await get("default", "/files/l7_policy");
  assert.deepEqual([body.mode, body.tools.deny], ["Enforce", ["delete_*"]]);
  assert.deepEqual(
    body.policies.map(({ mode }: any) => mode),
    ["Audit", "Enforce"],
  );
  assert.equal(body.policyId, body.policies[1].policyId);
});

test("without rights, a server that exists looks like one that does not", async () => {
  assert.deepEqual(await get("other", "/files.default"), await get("other", "/absent.default"));
});

test("each fault has its status and name", async () => {
  for (const [token, path, status, name] of [
    ["", "", 401, "authentication_failed"],
    ["wrong", "/a/b/c", 401, "authentication_failed"],
    ["nobody", "", 403, "AccessDeniedError"],
    ["other", "/files/l7_policy", 403, "AccessDeniedError"],
    ["admin", "/absent", 404, "McpServerNotFoundError"],
    ["admin", "/files.other/l7_policy", 404, "no_l7_policy"],
    ["admin", "/files.", 422, "ValidationError"],
    ["admin", "/%ff", 400, "ValidationError"],
    ["outage", "", 503, "ServiceUnavailableError"],
  ] as const) {
    const answer = await get(token, path);
    assert.deepEqual([answer.status, answer.body.error.code ?? answer.body.error], [status, name]);
  }
});
