import assert from "node:assert/strict";
import { lstatSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import * as fc from "fast-check";
import { folderOf, hangar } from "../../support/cli/hangar.ts";
import { documentsIn, importFile, importServer } from "../../support/cli/import.ts";
import { FAKE_SECRETS } from "../../support/fake-secrets.ts";
import { holds, stringOf } from "../../support/property.ts";

const MARK = "zqzq";
/** Any piece of it that is printed holds the mark. */
const passwords = fc
  .array(fc.constantFrom(..."@/:#?&=$%'\" \\;é-".split(""), "$$", "$(A)", "\n"), { maxLength: 3 })
  .map((pieces) => MARK + pieces.map((piece) => piece + MARK).join(""));

const ARGUMENTS: ((secret: string) => string[])[] = [
  (secret) => ["--api-key", secret],
  (secret) => ["--accessToken", secret],
  (secret) => ["-p", secret],
  (secret) => [`--token=${secret}`],
  (secret) => ["-e", `anything=${secret}`],
  (secret) => [`--env=anything=${secret}`],
  (secret) => [`ANYTHING=${secret}`],
  (secret) => ["--header", `X-Mine: ${secret}`],
  (secret) => [`postgresql://me:${secret}@db.example/app`],
  (secret) => [`--url=redis://:${secret}@db.example`],
  (secret) => [`https://a.example/feed?apikey=${secret}`],
  (secret) => [`Server=db;User Id=me;Password=${secret}`],
  (secret) => ["--config", JSON.stringify({ anything: secret })],
  (secret) => [`cd /srv && serve --password ${secret}`],
  (secret) => [`${FAKE_SECRETS["github-tokens"]}${secret}`],
];

const SERVERS: ((secret: string) => object)[] = [
  (secret) => ({ command: "a", env: { ANYTHING: secret } }),
  (secret) => ({ command: "a", env: { A: `\${A:-${secret}}` }, args: [`\${B:-${secret}}`] }),
  (secret) => ({ command: "a", env: { A: [secret] } }),
  (secret) => ({ command: "a", apiKey: secret }),
  (secret) => ({ command: "a", args: [`${secret}-pw`], env: { PASSWORD: `${secret}-pw` } }),
  (secret) => ({ command: "env", args: [`anything=${secret}`, "npx", "a@1.0.0"] }),
  (secret) => ({ command: "docker", args: ["run", `-eanything=${secret}`, "a"] }),
  (secret) => ({ command: "npx", args: ["--_authToken", secret, "a"] }),
  (secret) => ({ command: "npx", args: ["mcp-remote", "https://a.example/mcp", "--header", secret] }),
  (secret) => ({ command: "npx", args: ["mcp-remote", "https://a.example/mcp", "--static-oauth-client-info", secret] }),
  (secret) => ({ url: "https://a.example/mcp", headers: { "X-Mine": secret } }),
  (secret) => ({ url: `https://me:${secret}@a.example/mcp` }),
  (secret) => ({ url: `https://me:1/${secret}@a.example/mcp` }),
  (secret) => ({ url: `https://a.example/mcp?profile=a&api_key=${encodeURIComponent(secret)}` }),
  (secret) => ({ url: `https://a.example/api/mcp/s/${secret}/mcp` }),
  (secret) => ({ url: `https://a.example/0123456789ab${secret}/mcp` }),
];

test("no secret is in the manifests or the notes, and the server still gets each word as it was", async () => {
  await holds(
    fc.asyncProperty(passwords, async (secret) => {
      const lines = ARGUMENTS.map((make) => make(secret));
      const servers = [
        ...lines.map((args) => ({ command: "npx", args: ["a@1.0.0", ...args] })),
        ...SERVERS.map((make) => make(secret)),
      ];
      const mcpServers = Object.fromEntries(servers.map((server, index) => [`s${index}`, server]));
      const { text, notes, launch } = await importFile("mcp.json", { mcpServers }, { keepsDocker: true });
      assert.deepEqual(
        `${text}\n${notes}`.split("\n").filter((line) => line.toLowerCase().includes(MARK)),
        [],
      );
      for (const [index, args] of lines.entries()) assert.deepEqual(launch(`s${index}`).command, args);
    }),
    10,
  );
});

test("any word reaches the server as it was written", async () => {
  const word = stringOf(
    ["$", "$$", "$(", "MCP_POD_NAME", ")", "no", "0o7", "1", " ", "#", "\u2028", "\u00a0", "\n", "\\", "😀"],
    5,
  );
  await holds(
    fc.asyncProperty(fc.array(word, { minLength: 30, maxLength: 30 }), async (args) => {
      const { launch, spec } = await importServer({ command: "a", args });
      assert.deepEqual(launch("s").command, ["a", ...args]);
      assert.ok(spec.args.every((one: unknown) => typeof one === "string"));
    }),
    20,
  );
});

test("an argument that is not plainly harmless becomes a reference", async () => {
  const secrets = ["S3cret!", "hunter2", "Summer", "123456", "-phunter", "Ab3/xYz9", "/S3cret!", "me:1234", "one two"];
  for (const secret of [...secrets, "https://a.example/?k=hunter2"]) {
    const args = ["localhost", "root", secret, "shop", `--login=${secret}x9`];
    const { spec, launch, notes } = await importServer({ command: "npx", args: ["mysql-mcp@1.0.0", ...args] });
    assert.deepEqual(spec.args, ["localhost", "root", "$(ARG_3)", "shop", "--login=$(ARG_LOGIN)"], secret);
    assert.deepEqual(launch("s").command, args);
    assert.match(notes, /may be secret .*ARG_3, ARG_LOGIN/);
    assert.ok(!notes.includes(secret));
  }
});

test("ordinary arguments stay readable", async () => {
  const args = [
    "--port",
    "8080",
    "-t",
    "stdio",
    "--key-file",
    "/etc/a.pem",
    "--no-auth",
    "/data",
    "postgresql://localhost/app",
    "--author",
    "me",
    "C:\\Users\\me",
    "/Users/José/My Notes (2)",
    ...`. ~/notes build/index.js server.py -m mcp_server_time -jar --local-timezone=America/New_York --timeout 300000
      --s3-region us-east-1 db1.example.com:5432 127.0.0.1 --toolsets repos,issues @scope/name@1.2.3 @Owner/name name==1.2
      -e GITHUB_TOKEN -v /a:/b:ro --mount type=bind,src=/a,dst=/b ghcr.io/a/b2:v1.2 https://a.example/v1?mode=full`.split(
      /\s+/,
    ),
    "-c",
    "cd /srv && node index.js",
  ];
  const { spec } = await importServer({ command: "python3", args });
  assert.deepEqual([spec.command, spec.args], [["python3"], args]);
});

test("a URL's password becomes a header, and a token in it is reported", async () => {
  const { spec, secretOf, notes } = await importServer({ url: "https://me:p%40ss@a.example/mcp?profile=a&token=abc" });
  assert.equal(spec.endpoint, "https://a.example/mcp?profile=a");
  assert.deepEqual(secretOf("s"), { Authorization: `Basic ${btoa("me:p@ss")}` });
  assert.match(notes, /not carried over: token in its URL/);
});

const CONFIG = JSON.stringify({ mcpServers: { a: { command: "npx a@1.0.0", env: { TOKEN: MARK } } } });

test("--secrets writes a private file, and never over a file or through a link", () => {
  const folder = folderOf({});
  const { status, stdout, stderr } = hangar(["import", "-", "--secrets", "s.yaml", "-n", "team"], folder, CONFIG);
  assert.equal(status, 0, stderr);
  assert.ok(!(stdout + stderr).includes(MARK));
  assert.equal(lstatSync(join(folder, "s.yaml")).mode & 0o777, 0o600);
  const written = readFileSync(join(folder, "s.yaml"), "utf8");
  assert.deepEqual(documentsIn(written)[0].stringData, { TOKEN: MARK });
  assert.deepEqual(
    documentsIn(`${stdout}---\n${written}`).map(({ metadata }) => metadata.namespace),
    Array(4).fill("team"),
  );
  const check = hangar(["check", "--strict", "-f", "-", "-f", "s.yaml"], folder, stdout);
  assert.equal(check.status, 0, check.stdout);

  symlinkSync("elsewhere", join(folder, "api-key"));
  for (const flags of [
    ["--secrets", "s.yaml"],
    ["--secrets", "api-key"],
    ["--out", "."],
  ]) {
    const refused = hangar(["import", "-", ...flags], folder, CONFIG.replace(MARK, "other"));
    assert.deepEqual([refused.status, refused.stdout], [1, ""]);
    assert.match(refused.stderr, /exists, and import overwrites nothing/);
  }
  assert.deepEqual(readdirSync(folder).sort(), ["api-key", "s.yaml"]);
  assert.equal(readFileSync(join(folder, "s.yaml"), "utf8"), written);
});
