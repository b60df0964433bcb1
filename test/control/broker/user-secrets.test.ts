import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { startCompany } from "../../support/broker/company.ts";
import { FormBrowser } from "../../support/broker/form-browser.ts";
import { folderOf, ROOT, serverYaml } from "../../support/cli/hangar.ts";
import { startPackageRegistry } from "../../support/package-registry.ts";
import { npmSample } from "../../support/sample-packages.ts";
import { eventually } from "../../support/wait.ts";

type Company = Awaited<ReturnType<typeof startCompany>>;

const onLinux = { skip: process.platform !== "linux" };
const published = (name: string) => join(ROOT, "node_modules/@modelcontextprotocol", name, "dist/index.js");
const serverOf = (args: string[], spec = {}) => ({
  mode: "container",
  image: "registry.example/tools:1",
  command: [process.execPath, ...args],
  transport: { type: "Stdio" },
  userSecrets: [{ env: "TOKEN", description: "<script>Your</script> API token" }],
  ...spec,
});

/** It prints its token, and exits unless that looks real. */
const STRICT = `console.error("my token is", process.env.TOKEN);
if (!process.env.TOKEN.startsWith("secret-")) process.exit(1);
require("readline").createInterface(process.stdin).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  const result = {
    initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "s", version: "1" } },
    "tools/list": { tools: [{ name: "whoami", inputSchema: { type: "object" } }] },
    "tools/call": { content: [{ type: "text", text: process.env.TOKEN }] },
  }[method];
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...(result ? { result } : { error: { code: -32601, message: "no" } }) }));
});`;

async function personAt(t: TestContext, company: Company, name: string, url = company.url) {
  const client = new Client({ name: "test", version: "1" });
  const headers = { authorization: `Bearer ${await company.providerToken(name)}` };
  await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } }));
  t.after(() => client.close());
  const browser = new FormBrowser(name);
  const call = async (tool: string, args = {}): Promise<string> => {
    const result: any = await client.callTool({ name: tool, arguments: args });
    return result.content[0].text;
  };
  const linkFrom = async (tool: string, args = {}) => {
    const text = await call(tool, args);
    return /http:\S+\/connect\/[\w.?=-]*\w[\w-]*/.exec(text)?.[0] ?? assert.fail(text);
  };
  const save = async (link: string, value: string) =>
    browser.press(await browser.open(link), /Save/, { "secret.TOKEN": value, "secret.NODE_OPTIONS": "--nonsense" });
  return { client, browser, call, linkFrom, save };
}

function processesWith({ pid }: Company, secret: string) {
  const children = readdirSync(`/proc/${pid}/task`).flatMap((task) =>
    readFileSync(`/proc/${pid}/task/${task}/children`, "utf8").split(" ").filter(Boolean),
  );
  return children.filter((child) => {
    try {
      return readFileSync(`/proc/${child}/environ`, "utf8").includes(`TOKEN=${secret}\0`);
    } catch {
      // It has just ended.
      return false;
    }
  });
}

test("each person types their own secret, and only their processes have it", onLinux, async (t) => {
  const company = await startCompany(t, {
    servers: {
      everything: serverOf([published("server-everything")]),
      files: serverOf([published("server-filesystem"), "/proc", tmpdir()], {
        transport: { type: "Stdio", isolation: "Caller" },
      }),
      strict: serverOf(["-e", STRICT]),
    },
  });
  const [ann, bob] = [await personAt(t, company, "ann"), await personAt(t, company, "bob")];
  const envOf = async (person: typeof ann) => JSON.parse(await person.call("get-env"));
  const link = await ann.linkFrom("get-env");

  await t.test("the form is its owner's, shows the team's words as text, and has limits", async () => {
    assert.equal((await bob.browser.open(link)).status, 403);
    const page = await ann.browser.open(link);
    assert.match(page.text, /registry\.example\/tools<.*&lt;script&gt;Your.*type="password"/s);
    for (const value of [" ", "x".repeat(4097), "a\0b"]) assert.equal((await ann.save(link, value)).status, 400);
    const elsewhere = await ann.browser.press(page, /Save/, { "secret.TOKEN": "secret-x", destination: "another" });
    assert.equal(elsewhere.status, 409);
    assert.equal(await ann.linkFrom("get-env"), link);
  });

  await t.test("the calls of each go to a process with their own declared variable", async () => {
    assert.doesNotMatch((await ann.save(link, "secret-of-ann")).text, /secret-of-ann/);
    assert.doesNotMatch((await ann.browser.open(link)).text, /secret-of-ann/);
    await bob.save(await bob.linkFrom("get-env"), "secret-of-bob");
    const [ofAnn, ofBob] = [await envOf(ann), await envOf(bob)];
    assert.deepEqual([ofAnn.TOKEN, ofBob.TOKEN, ofAnn.NODE_OPTIONS], ["secret-of-ann", "secret-of-bob", undefined]);
  });

  await t.test("a tool that reads files gets nothing of another process, of the command, or of its state", async () => {
    const read = (person: typeof ann, path: string) => person.call("read_text_file", { path });
    await ann.save(await ann.linkFrom("read_text_file", { path: "/" }), "secret-file-of-ann");
    await bob.save(await bob.linkFrom("read_text_file", { path: "/" }), "secret-file-of-bob");
    assert.match(await read(ann, "/proc/self/environ"), /TOKEN=secret-file-of-ann/);
    assert.match(await read(bob, "/proc/self/environ"), /TOKEN=secret-file-of-bob/);
    assert.match(await read(bob, join(company.folder, "main.yaml")), /MCPGateway/);
    const ofAnn = ["secret-of-ann", "secret-file-of-ann"].map((secret) => processesWith(company, secret)[0]);
    const paths = [...ofAnn, company.pid].map((pid) => `/proc/${pid}/environ`);
    for (const path of [...paths, join(company.stateFolder, "broker.key")])
      assert.match(await read(bob, path), /EACCES/);
  });

  await t.test("a server that exits without a real secret is connected through the MCPGateway", async () => {
    const connect = (await ann.client.listTools()).tools.find(({ name }) => /connect.*strict/.test(name));
    await ann.save(await ann.linkFrom(connect?.name ?? assert.fail("no tool connects it")), "secret-of-strict");
    await eventually(async () => assert.equal(await ann.call("whoami"), "secret-of-strict"));
  });

  await t.test("a new secret ends the processes that had the old one, and nobody else's", async () => {
    const ofBob = processesWith(company, "secret-of-bob");
    await ann.save(link, "secret-new");
    await eventually(() => assert.deepEqual(processesWith(company, "secret-of-ann"), []));
    await eventually(async () => assert.equal((await envOf(ann)).TOKEN, "secret-new"));
    assert.deepEqual(processesWith(company, "secret-of-bob"), ofBob);
  });

  await t.test("revoking ends them too, and the next call asks again", async () => {
    const account = `${company.issuer}/account`;
    for (let left = 2; left > 0; left--) await bob.browser.press(await bob.browser.open(account), /Revoke/);
    for (const secret of ["secret-of-bob", "secret-file-of-bob"])
      await eventually(() => assert.deepEqual(processesWith(company, secret), []));
    assert.match(await bob.linkFrom("get-env"), /connect\/everything/);
    assert.equal(processesWith(company, "secret-file-of-ann").length, 1);
  });

  await company.stop();
  assert.doesNotMatch(company.output.stdout + company.output.stderr, /secret-(of|file|new)/);
});

test("where processes are not apart, only a server that declares harmless tools runs", onLinux, async (t) => {
  const started = join(folderOf({}), "started");
  // With no Perl to be found, no process can be confined.
  const company = await startCompany(t, { servers: { idle: serverOf(["-e", ""]) }, env: { PATH: folderOf({}) } });
  const { auth, origin, admin, token } = company;
  const specs = {
    refused: serverOf(["-e", `require("fs").writeFileSync(${JSON.stringify(started)}, "")`], { auth }),
    mistyped: serverOf([], { auth, noFileOrCommandTools: true, command: ["no-such-program"] }),
    declared: serverOf(["-e", STRICT], { auth, noFileOrCommandTools: true }),
  };
  const manifests = Object.entries(specs).map(([name, spec]) => serverYaml(name, spec));
  writeFileSync(join(company.folder, "more.yaml"), manifests.join("---\n"));
  const statusOf = async (name: string) => {
    const headers = { authorization: `Bearer ${token}` };
    return (await fetch(`${admin}/api/mcp_servers/${name}.default/detail`, { headers })).text();
  };
  await company.said(/cannot be kept apart/);
  await eventually(async () => assert.match(await statusOf("refused"), /cannot be kept apart/));
  const refused = await personAt(t, company, "ann", `${origin}/servers/refused.default/mcp`);
  assert.match(await refused.call("any").catch(String), /cannot be kept apart.*noFileOrCommandTools/);
  assert.ok(!existsSync(started));

  await eventually(async () => assert.match(await statusOf("mistyped"), /no-such-program.* is missing/));
  assert.doesNotMatch(await statusOf("mistyped"), /"state":"ready"/i);

  // This one exits without a real secret, and is healthy and can be connected all the same.
  await eventually(async () => assert.match(await statusOf("declared"), /"state":"ready"/i));
  assert.match(await statusOf("declared"), /"upstream_detail":"[^"]*exited with code 1/);
  const ann = await personAt(t, company, "ann", `${origin}/servers/declared.default/mcp`);
  const [{ name }] = (await ann.client.listTools()).tools;
  await ann.save(await ann.linkFrom(name), "secret-of-ann");
  assert.equal(await ann.call("whoami"), "secret-of-ann");
  await company.stop();
  assert.match(company.output.stderr, /my token is unset/);
  assert.doesNotMatch(company.output.stdout + company.output.stderr, /secret-of-ann/);
});

test("a package is named to whoever gives it a secret, and another package must ask again", onLinux, async (t) => {
  const registry = await startPackageRegistry();
  t.after(registry.close);
  npmSample.helper(registry, "1.0.0");
  for (const name of ["sample", "other"]) npmSample.server(registry, { name });
  const specOf = (name: string) => ({ package: { npm: `${name}@1.0.0` }, userSecrets: [{ env: "TOKEN" }] });
  const company = await startCompany(t, { servers: { tools: specOf("sample") }, env: registry.env() });
  const [ann, bob] = [await personAt(t, company, "ann"), await personAt(t, company, "bob")];
  const link = await ann.linkFrom("about");
  assert.match((await ann.browser.open(link)).text, /goes to<\/dt><dd><bdi>npm:sample</);
  await ann.save(link, "secret-of-ann");
  await bob.save(await bob.linkFrom("about"), "secret-of-bob");
  const tokens = [await ann.call("about"), await bob.call("about")].map((text) => JSON.parse(text).token);
  assert.deepEqual(tokens, ["secret-of-ann", "secret-of-bob"]);

  writeFileSync(join(company.folder, "tools.yaml"), company.joined("tools", specOf("other")));
  await eventually(async () => assert.match((await ann.browser.open(await ann.linkFrom("about"))).text, /npm:other</), {
    timeoutMs: 90_000,
  });
  assert.deepEqual(processesWith(company, "secret-of-ann"), []);
});
