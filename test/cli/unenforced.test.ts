import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { startRecordingServer } from "../support/recording-server.ts";
import { call, folderOf, hangar, manifestYaml, policyYaml, serverYaml, startRun } from "../support/cli/hangar.ts";

const server = (spec = {}) => serverYaml("files", { mode: "remote", endpoint: "https://mcp.example/mcp", ...spec });
const ENFORCED = policyYaml("files", "delete_*");
const DRAFT = ENFORCED.replace("Enforce", "Audit");
const CLOSING = ENFORCED.replace("defaultAction: Allow", "defaultAction: Deny");
const floor = (spec: object) => manifestYaml("MCPClusterEgressPolicy", "floor", { mode: "Enforce", ...spec });

function checked(...documents: string[]) {
  const { status, stdout } = hangar(["check", "-f", "-"], undefined, documents.join("---\n"));
  assert.equal(status, 0, stdout);
  return stdout;
}

test("check warns of a server that nothing enforces, and of no other", () => {
  assert.match(
    checked(server()),
    /:4: warning: .*files.default: nothing enforces this server: no policy .*mode: Enforce/,
  );
  assert.match(checked(server(), DRAFT), /warning: .*nothing enforces this server: .* Audit mode/);
  assert.match(checked(server({ toolAccess: { tenants: { acme: { deny: ["*"] } } } })), /nothing enforces/);
  for (const documents of [[server(), ENFORCED], [server(), floor({})], [server({ toolAccess: { allow: ["echo"] } })]])
    assert.match(checked(...documents), /^\d resources? valid\n$/);
});

test("check names the servers whose prompts or resources a default closes, until their spec has allow lists", () => {
  assert.match(
    checked(server(), CLOSING),
    /:4: notice: .*MCPEgressPolicy\/default\/files closes its prompts and resources; .*spec.promptAccess.allow and spec.resourceAccess.allow.*\n2 resources valid, 1 notice\n$/,
  );
  assert.match(
    checked(
      server({ promptAccess: { allow: ["*"] }, resourceAccess: { deny: ["a://b"] } }),
      floor({ defaultAction: "Deny" }),
    ),
    /notice: .*MCPClusterEgressPolicy\/floor closes its resources; list those to serve in spec.resourceAccess.allow,/,
  );
  const decided = server({ promptAccess: { allow: [] }, resourceAccess: { allow: ["*"] } });
  assert.equal(checked(decided, CLOSING), "2 resources valid\n");
});

test("run says that nothing enforces a server, and closes it on an edit to Enforce that does not compile", async (t) => {
  const upstream = await startRecordingServer();
  t.after(() => upstream.close());
  const folder = folderOf({ "server.yaml": server({ endpoint: upstream.url }), "policy.yaml": DRAFT });
  const run = await startRun(t, ["-f", folder, "--trust-network", "127.0.0.0/8"]);
  const url = `${run.origin}/servers/files/mcp`;
  await run.said(/warning: .*files.default: nothing enforces this server/);

  writeFileSync(join(folder, "policy.yaml"), `${ENFORCED}          - "[z-a]"\n`);
  await run.said(/can match no name[^]*denies every call/);
  for (const tool of ["delete_file", "echo"])
    assert.match((await call(url, tool)).content[0].text, /cannot be applied yet/);
  assert.deepEqual(upstream.toolCalls, []);

  writeFileSync(join(folder, "policy.yaml"), ENFORCED);
  await run.said(/Reloaded 2 resources/);
  writeFileSync(join(folder, "policy.yaml"), `${ENFORCED}          - "[y-a]"\n`);
  await run.said(/\[y-a\][^]*Not reloaded/);
  assert.equal((await call(url, "delete_file")).isError, true);
  await call(url, "echo");
  assert.deepEqual(upstream.toolCalls, [{ name: "echo", arguments: {} }]);
});
