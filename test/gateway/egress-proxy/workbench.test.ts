import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { parse } from "yaml";
import { folderOf, hangarAsync, serverYaml } from "../../support/cli/hangar.ts";
import { hosts, scene } from "../../support/egress-proxy.ts";

test("learn turns what the proxy saw into host rules, and replay shows what removing one would refuse", async (t) => {
  const s = await scene(t, [hosts("files", ["known.example.com"], "Audit")]);
  for (const url of ["https://api.example.com", "http://API.example.com", "http://files.example.com:8080"])
    assert.equal((await s.curl(url)).out, "hello");
  const log = join(s.directory, "proxy.log");

  const learned = await hangarAsync(["learn", "--mode", "Enforce", log]);
  assert.deepEqual(
    parse(learned.stdout).spec.upstreams.map(({ tools, match }) => tools ?? match),
    [{ allow: ["*"] }, { host: "api.example.com", ports: [80, 443] }, { host: "files.example.com", ports: [8080] }],
  );

  const server = serverYaml("files", { mode: "container", image: "any:1" }).replace(
    "\nspec",
    "\n  namespace: team-a\nspec",
  );
  const replay = (policy: string) =>
    hangarAsync(["replay", "-f", folderOf({ "s.yaml": server, "p.yaml": policy }), log]);
  assert.match((await replay(learned.stdout)).stdout, /0 would change, 0 undetermined, 3 unchanged/);
  const narrowed = await replay(learned.stdout.replace("[8080]", "[443]"));
  assert.equal(narrowed.status, 1);
  assert.match(narrowed.stdout, /host 'files.example.com', port 8080\n {2}allow -> deny {2}1 connection\n/);

  const explained = await hangarAsync(["audit", "explain", s.verdicts()[0].correlation_id, log]);
  assert.equal(explained.status, 0, explained.stdout);
  assert.match(explained.stdout, /CONNECT api.example.com 443[^]*let the server connect/);
  assert.match(
    (await hangarAsync(["audit", "export", "--format", "cef", log])).stdout,
    /dhost=api.example.com dpt=443/,
  );
});

test("check refuses a policy that contains nothing, and warns of a host that opens nothing", async () => {
  const spec = { mode: "container", image: "any:1", capabilities: { network: { egress: [{ host: "127.1" }] } } };
  const abstaining = { ...hosts("files", ["a.example"]), metadata: { name: "p" } };
  abstaining.spec.defaultAction = "Allow";
  const check = (files: Record<string, string>) => hangarAsync(["check", "-f", folderOf(files)]);
  assert.match((await check({ "p.json": JSON.stringify(abstaining) })).stdout, /error: .*the policy contains nothing/);
  assert.match((await check({ "s.yaml": serverYaml("files", spec) })).stdout, /warning: .*'127.1' is not a host name/);
});
