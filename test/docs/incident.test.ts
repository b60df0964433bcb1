import assert from "node:assert/strict";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { sha256 } from "../../policy/hash.ts";
import { ROOT, serverYaml, startRun } from "../support/cli/hangar.ts";
import { runGuide } from "../support/guide.ts";
import { until } from "../support/wait.ts";

const keyOf = (name: string, principal: string) => ({ name, principal, sha256: sha256(`secret-of-${name}`) });
const OTHER_KEYS = [keyOf("ann-desktop", "ann"), keyOf("bob-laptop", "bob")];
const API_AUTH = {
  apiKeys: [keyOf("console", "on-call")],
  roleAssignments: [{ principal: "user:on-call", role: "admin" }],
};
/** The addresses are only named in a header, as a load balancer would name them. */
const OFFICE = "192.0.2.10";
const STRANGER = "203.0.113.7";
const READ = ["read_text_file", { path: "notes.txt" }] as const;
const write = (path: string) => ["write_file", { path, content: "text" }] as const;

/** The real filesystem server behind the quick start's policy, as it runs before the incident. */
async function serve(t: TestContext, folder: string) {
  const [manifest, workspace, log, apiAuth] = ["files.yaml", "workspace", "verdicts.log", "api.yaml"].map((name) =>
    join(folder, name),
  );
  mkdirSync(workspace);
  writeFileSync(join(workspace, "notes.txt"), "notes");
  writeFileSync(apiAuth, JSON.stringify({ auth: API_AUTH }));
  const command = [process.execPath, join(ROOT, "node_modules/.bin/mcp-server-filesystem"), workspace];
  const accept = (apiKeys: object[]) =>
    writeFileSync(manifest, serverYaml("files", { command, transport: { type: "Stdio" }, auth: { apiKeys } }));
  accept([keyOf("ann-laptop", "ann"), ...OTHER_KEYS]);
  const inputs = ["-f", manifest, join(ROOT, "examples/quickstart/policy.yaml"), "--api-auth", apiAuth];
  const outputs = ["--state-dir", join(folder, "state"), "--audit-log", log];
  const run = await startRun(t, [...inputs, ...outputs, "--trust-proxy", "127.0.0.1/32"]);
  async function call(key: string, from: string, [name, args]: readonly [string, Record<string, string>]) {
    const client = new Client({ name: "test", version: "1" });
    const requestInit = { headers: { "x-api-key": `secret-of-${key}`, "x-forwarded-for": from } };
    const url = new URL(`${run.origin}/servers/files.default/mcp`);
    await client.connect(new StreamableHTTPClientTransport(url, { requestInit }));
    const { isError } = await client.callTool({ name, arguments: args }).finally(() => client.close());
    return isError ? "refused" : "done";
  }
  const records = (): any[] =>
    readFileSync(log, "utf8")
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  return { run, accept, call, records, files: () => readdirSync(workspace).sort() };
}

test("the guide stops a leaked key, finds and proves what it did, and lifts the block", async (t) => {
  const options = {
    env: { TZ: "UTC" },
    replace: { YOUR_TOKEN: "secret-of-console" },
    skip: { kubectl: "it is the form for a cluster, and the guide is followed under `hangar run`" },
  };
  await runGuide(t, "docs/guides/incident.md", options, async (guide) => {
    const { run, accept, call, records, files } = await serve(t, guide.folder);
    guide.replace("http://127.0.0.1:8932", run.admin);
    const move = ["move_file", { source: "notes.txt", destination: "gone.txt" }] as const;
    assert.equal(await call("ann-laptop", OFFICE, READ), "done");
    assert.equal(await call("ann-laptop", STRANGER, write("planted.txt")), "done");
    assert.equal(await call("ann-laptop", STRANGER, move), "refused");

    await guide.through("--name leak");
    await assert.rejects(call("ann-laptop", STRANGER, READ), /not found/);
    assert.equal(await call("ann-desktop", OFFICE, READ), "done");
    await guide.through("--name no-writes");
    await assert.rejects(call("bob-laptop", OFFICE, write("early.txt")), /not found/);
    assert.deepEqual(files(), ["notes.txt", "planted.txt"]);

    const { seq } = records().at(-1);
    await until(() => records().some(({ checkpoint }) => checkpoint?.seq >= seq), { timeoutMs: 90_000 });
    const calls = records().filter((record) => record.outcome && record.identity_context.credential === "ann-laptop");
    const block = records().find(({ operation }) => operation === "block");
    const times = ["08:55:10", "09:12:04", "09:12:09", "09:31:40", "09:30:02"];
    for (const [at, { occurred_at }] of [...calls, block].entries())
      guide.replace(`2027-01-31T${times[at]}Z`, occurred_at.replace(/\.\d+/, ""));
    guide.replace("cefb7bde-607f-4980-9a16-1e6e32ca8840", calls[1].correlation_id);
    guide.replace("05cf17aa-c2b2-4812-9c6d-8a820dd4782a", calls[2].correlation_id);
    guide.replace("24eaf377-8e88-4e3e-bf65-59477eb9c6e6", calls[3].correlation_id);
    await guide.through("--actions");

    accept(OTHER_KEYS);
    await run.said(/Reloaded/);
    await guide.through("hangar unblock");
    await assert.rejects(call("ann-laptop", STRANGER, write("late.txt")), { code: 401 });
    assert.equal(await call("bob-laptop", OFFICE, write("work.txt")), "done");
    assert.deepEqual(files(), ["notes.txt", "planted.txt", "work.txt"]);
    const lifted = records().filter(({ operation }) => operation === "unblock");
    assert.deepEqual(
      lifted.map(({ actor }) => actor),
      ["on-call", "on-call"],
    );
    assert.equal(await run.stop(), 0);
  });
});
