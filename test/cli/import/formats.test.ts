import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { importFile, importServer } from "../../support/cli/import.ts";

const MEMORY = '{"command": "npx", "args": ["-y", "memory@1.0.0"]}';

test("the servers are found wherever a client or a README puts them", async () => {
  const files = [
    `{"mcpServers": {"memory": ${MEMORY}}}`,
    `\uFEFF// mine\r\n{"servers": {/* one */ "memory": ${MEMORY},},\r\n}\r\n`,
    `{"editor.tabSize": 2, "mcp": {"servers": {"memory": ${MEMORY}}}}`,
    `{"mcpServers": {"memory": ${MEMORY}}, "projects": {"/a": {"mcpServers": {"memory": ${MEMORY}}}, "/b": {}}}`,
    `{"projects": {"/a": {"mcpServers": {"memory": ${MEMORY}, "off": ${MEMORY}}, "disabledMcpServers": ["off"]}}}`,
    `"memory": ${MEMORY},`,
    `\`\`\`json\n"mcpServers": {"memory": ${MEMORY}}\n\`\`\``,
    MEMORY,
    'model = "o3"\r\n[mcp_servers.memory]\r\ncommand = "npx"\r\nargs = ["-y", "memory@1.0.0"]\r\n',
  ];
  for (const file of files) {
    const { specs } = await importFile("config", file);
    const joins = { requiredPolicies: ["memory"], gatewayRefs: [{ name: "main", prefix: "memory_" }] };
    assert.deepEqual(specs, { memory: { package: { npm: "memory@1.0.0" }, ...joins } }, file);
  }
});

test("a file that cannot be read is refused with a place, and none of its text", async () => {
  const faults: [string, RegExp][] = [
    ['{"mcpServers": {\n  "a": {"env": {"K": hunter2}}}}', /line 2, column 22: not valid JSON/],
    ['"a": {"command": "C:\\hunter2"}', /line 1, column 18: .*write each backslash twice/],
    ['{"a": “hunter2”}', /line 1, column 7: .*straight quotes/],
    ["[mcp_servers.a]\ntoken = hunter2\n", /line 2, column 9: not valid TOML/],
    ["[".repeat(100_000), /line 1, column 65: nested over the limit of 64/],
    [`[mcp_servers.a]\nx = ${"[".repeat(100_000)}`, /line 2, .*not valid TOML/],
    ['{"hunter2": 1}', /has no server/],
    [" \n", /is empty/],
    [
      JSON.stringify({ servers: Object.fromEntries(Array.from({ length: 1001 }, (_, n) => [`s${n}`, {}])) }),
      /limit of 1000/,
    ],
  ];
  for (const [text, expected] of faults)
    await assert.rejects(
      importFile("config", text),
      ({ message }) => expected.test(message) && !message.includes("hunter2"),
      expected.source,
    );
});

test("each way to start a package gives that package", async () => {
  const [npm, pypi] = [{ npm: "@a/b@1.2.3" }, { pypi: "a-b==1.2" }];
  const commands: [string, string[], object][] = [
    ["npx", ["-y", "@a/b@1.2.3", "./x y"], npm],
    ['npx --yes @a/b@v1.2.3 "./x y"', [], npm],
    ["/home/me/.nvm/versions/node/v22/bin/npx", ["@a/b@1.2.3", "./x y"], npm],
    ["C:\\Program Files\\nodejs\\npx.cmd", ["-y", "@a/b@1.2.3", "./x y"], npm],
    ["cmd", ["/c", "npx", "-y", "@a/b@1.2.3", "./x y"], npm],
    ["C:\\Windows\\System32\\cmd.exe", ["/d", "/C", 'npx -y @a/b@1.2.3 "./x y"'], npm],
    ["bash", ["-lc", "exec npx -y @a/b@1.2.3 './x y'"], npm],
    ["/usr/bin/env", ["A=b", "bunx", "@a/b@1.2.3", "./x y"], npm],
    ["pnpm", ["dlx", "@a/b@1.2.3", "./x y"], npm],
    ["npm", ["exec", "--yes", "--", "@a/b@1.2.3", "./x y"], npm],
    ["npx", ["-y", "-p", "@a/b@1.2.3", "serve", "./x y"], { ...npm, bin: "serve" }],
    ["npx", ["--package=@a/b@1.2.3", "serve", "./x y"], { ...npm, bin: "serve" }],
    ["uvx", ["a-b@1.2", "./x y"], pypi],
    ["uv", ["tool", "run", "--python", "3.12", "a-b==1.2", "./x y"], pypi],
    ["pipx", ["run", "--spec", "a-b==1.2", "a-b", "./x y"], pypi],
    ["uvx", ["--from", "a-b[cli]==1.2", "serve", "./x y"], { pypi: "a-b[cli]==1.2", bin: "serve" }],
  ];
  for (const [command, args, expected] of commands) {
    const { spec } = await importServer({ command, args });
    assert.deepEqual([spec?.package, spec?.args], [expected, ["./x y"]], command);
  }
});

test("what no package can stand for stays a command, and is reported", async () => {
  const commands: [string[], RegExp][] = [
    [["node", "build/index.js"], /a program of this machine/],
    [["npx", "tsx", "server.ts"], /a program of this machine/],
    [["npx", "--registry", "https://npm.corp.example", "inner"], /npx's option --registry/],
    [["uvx", "--with", "extra", "a"], /uvx's option --with/],
    [["uvx", "--from", "git+https://git.example/a", "a"], /a path, a URL or Git/],
    [["sh", "-c", "cd /srv && npx a"], /a program of this machine/],
    [["docker", "run", "-i", "a/b"], /--docker image/],
  ];
  for (const [[command, ...args], why] of commands) {
    const { launch, notes } = await importServer({ command, args }, { keepsDocker: true });
    assert.deepEqual(launch("s").command, [command, ...args]);
    assert.match(notes, /only hangar run can start it/);
    assert.match(notes, why);
  }
  const { spec } = await importServer({
    command: "npx inner",
    env: { NPM_CONFIG_REGISTRY: "https://npm.corp.example" },
  });
  assert.deepEqual(spec.command, ["npx"]);
});

test("a local command starts in its project, with the variables that docker passes on", async () => {
  const options = { keepsDocker: true, environment: { TOKEN: "t" } };
  const { folder, launch } = await importServer({ command: "docker run -i -e TOKEN a/b" }, options);
  assert.deepEqual([launch("s").cwd, launch("s").env.TOKEN], [folder, "t"]);
});

test("names become DNS labels, and no two servers share a name or a prefix", async () => {
  const names = [
    "My Server",
    "my_server",
    "21st.dev",
    "Café",
    "检索",
    "main",
    "hangar",
    "no",
    "a".repeat(70),
    `${"a".repeat(20)}b`,
  ];
  const { specs } = await importFile("mcp.json", {
    mcpServers: Object.fromEntries(names.map((name) => [name, JSON.parse(MEMORY)])),
  });
  assert.deepEqual(Object.keys(specs).slice(0, 4), ["my-server", "my-server-2", "server-21st-dev", "cafe"]);
  const prefixes = new Set(Object.values(specs).map(({ gatewayRefs }) => gatewayRefs[0].prefix));
  assert.equal(prefixes.size, names.length);
  for (const prefix of prefixes) assert.match(prefix, /^(?!hangar_)[a-z0-9-]{1,18}_$/);
});

test("what is left out is named, with its reason, and the rest is imported", async () => {
  const { specs, notes } = await importFile("mcp.json", {
    mcpServers: {
      off: { command: "a", disabled: true },
      old: { type: "sse", url: "https://a.example/events" },
      bridged: { command: "npx", args: ["mcp-remote", "https://a.example/sse"] },
      wrong: { command: "a", args: "b" },
      long: { command: "a", args: Array(300).fill("b") },
      kept: { command: "npx a@1.0.0 /Users/me/notes", alwaysAllow: ["x"], autoApprove: [], colour: "red" },
    },
  });
  assert.deepEqual(Object.keys(specs), ["kept"]);
  for (const note of [
    /off:\n.*disabled/,
    /old:\n.*SSE/,
    /bridged:\n.*SSE/,
    /args must be a list/,
    /long:\n.*spec\.args/,
    /alwaysAllow; /,
    /colour/,
    /pod lacks \/Users\/me\/notes/,
  ])
    assert.match(notes, note);
});

test("VS Code's variables, inputs and envFile are carried over", async () => {
  const files = {
    command: "npx",
    args: ["a@1.0.0", "${workspaceFolder}${/}docs", "--team=${env:TEAM}", "${input:region}"],
    env: { TOKEN: "${input:api-token}", LEVEL: "${LEVEL:-info}", PORT: 80, EMPTY: "", A: "own" },
    envFile: "${workspaceFolder}/.env",
  };
  const config = { inputs: [{ id: "region", default: "eu" }, { id: "api-token" }], servers: { files } };
  const beside = { ".env": '# mine\r\nexport A=file\r\nB="x ${y}"\r\n' };
  const { folder, launch, notes, secretOf } = await importFile(".vscode/mcp.json", config, {
    environment: { TEAM: "blue" },
    beside,
  });
  assert.deepEqual(launch("files").command, [join(folder, "docs"), "--team=blue", "eu"]);
  assert.deepEqual(secretOf("files"), {
    A: "own",
    B: "x ${y}",
    LEVEL: "info",
    PORT: "80",
    ARG_TEAM: "blue",
    ARG_INPUT_REGION: "eu",
  });
  assert.match(notes, /value of TEAM from your environment/);
  assert.match(notes, /INPUT_API_TOKEN is not set; .*fill in TOKEN in secrets.yaml/);
});

test("a folder of a VS Code workspace with several is asked for", async () => {
  const { notes } = await importServer({ command: "npx", args: ["a@1.0.0", "${workspaceFolder:api}/src"] });
  assert.match(notes, /INPUT_API is not set; .*fill in ARG_INPUT_API/);
});

test("a remote server keeps its headers, also behind mcp-remote", async () => {
  const url = "https://mcp.example/v1/mcp?toolset=a";
  const servers = [
    { type: "http", url, headers: { Authorization: "Bearer ${TOKEN}", Accept: "*/*" } },
    {
      command: "npx",
      args: ["-y", "mcp-remote@latest", url, "--header", "Authorization:${AUTH}"],
      env: { AUTH: "Bearer abc" },
    },
    { url, bearer_token_env_var: "TOKEN" },
  ];
  for (const server of servers) {
    const { spec, secretOf, notes } = await importServer(server, { environment: { TOKEN: "abc" } });
    assert.deepEqual([spec.mode, spec.endpoint, secretOf("s")], ["remote", url, { Authorization: "Bearer abc" }]);
    assert.doesNotMatch(notes, /userOAuth/);
  }
  assert.match(
    (await importServer({ command: "npx", args: ["mcp-remote", url] })).notes,
    /add upstream: \{userOAuth: \{\}\}/,
  );
});

test("Codex's lists of tools and approval modes become the policy", async () => {
  const { policies } = await importFile(
    "config.toml",
    `[mcp_servers.listed]
command = "a"
enabled_tools = ["read", "write", "drop"]
disabled_tools = ["drop"]
default_tools_approval_mode = "prompt"
tools.read.approval_mode = "approve"
tools.unlisted.approval_mode = "prompt"
[mcp_servers.open]
command = "a"
default_tools_approval_mode = "writes"
tools.send.approval_mode = "prompt"`,
  );
  const action = "RequireApproval";
  assert.equal(policies.listed.defaultAction, "Deny");
  assert.deepEqual(policies.listed.upstreams[0].tools, { allow: ["read", "write", "drop"], deny: ["drop"] });
  assert.deepEqual(policies.listed.rules, [{ name: "ask-first", tools: ["write", "drop"], require: "false", action }]);
  assert.deepEqual(policies.open.rules, [
    { name: "ask-first", tools: ["send"], require: "false", action },
    {
      name: "ask-before-writes",
      tools: ["*"],
      require: 'tool.annotations.readOnlyHint || tool.name in ["send"]',
      action,
    },
  ]);
});

test("Copilot's list of tools becomes the policy", async () => {
  const policyOf = async (tools: string[]) => (await importServer({ type: "local", command: "a", tools })).policies.s;
  assert.equal((await policyOf(["*"])).defaultAction, "Allow");
  const { defaultAction, upstreams } = await policyOf(["read"]);
  assert.deepEqual([defaultAction, upstreams[0].tools.allow], ["Deny", ["read"]]);
});

test("a package that the project's .npmrc sends to a registry is not taken from another", async () => {
  const specOf = async (name: string, npmrc: string) =>
    (await importServer({ command: `npx ${name}@1.0.0` }, { beside: { ".npmrc": npmrc } })).spec;
  const scoped = "; registry=https://old.example\n@corp:registry = https://npm.corp.example\n";
  assert.deepEqual((await specOf("@corp/a", scoped)).command, ["npx"]);
  assert.deepEqual((await specOf("a", "registry=https://npm.corp.example")).command, ["npx"]);
  for (const npmrc of [scoped, "registry=https://registry.npmjs.org/"])
    assert.deepEqual((await specOf("@other/a", npmrc)).package, { npm: "@other/a@1.0.0" });
});

test("the owner of a memory server is told where its data is, unless the file says", async () => {
  const command = "npx @modelcontextprotocol/server-memory@1.0.0";
  assert.match((await importServer({ command })).notes, /_npx.*MEMORY_FILE_PATH/);
  assert.doesNotMatch((await importServer({ command, env: { MEMORY_FILE_PATH: "/a" } })).notes, /_npx/);
});

test("a registry's server.json is read in each schema, and as its API wraps it", async () => {
  const item = {
    registryType: "npm",
    identifier: "@a/weather",
    version: "1.0.2",
    transport: { type: "stdio" },
    packageArguments: [
      { type: "named", name: "--units", default: "metric" },
      { type: "named", name: "--verbose" },
      { type: "positional", value: "{city}", variables: { city: { isRequired: true } } },
    ],
    environmentVariables: [{ name: "WEATHER_KEY", isRequired: true, isSecret: true }, { name: "LOG_LEVEL" }],
  };
  const server = { name: "io.github.a/weather", packages: [{ registryType: "nuget" }, item] };
  const snakeCase = JSON.stringify(server).replace(/"[a-z]+[A-Z]\w+":/g, (key) =>
    key.replace(/[A-Z]/g, "_$&").toLowerCase(),
  );
  const earliest = snakeCase.replaceAll("registry_type", "registry_name").replace("identifier", "name");
  for (const file of [server, snakeCase, earliest, { server }, { servers: [{ server, _meta: {} }] }]) {
    const { specs, launch, notes } = await importFile("server.json", file, {
      environment: { WEATHER_KEY: "k", INPUT_CITY: "Oslo" },
    });
    assert.deepEqual(specs.weather.package, { npm: "@a/weather@1.0.2" });
    assert.deepEqual(
      [launch("weather").command, launch("weather").env.WEATHER_KEY],
      [["--units", "metric", "Oslo"], "k"],
    );
    assert.match(notes, /also takes LOG_LEVEL/);
  }

  const headers = [{ name: "Authorization", value: "Bearer {token}", isRequired: true }];
  const remotes = [
    { type: "sse", url: "https://a.example/e" },
    { type: "streamable-http", url: "https://a.example/mcp", headers },
  ];
  const remote = await importFile(
    "server.json",
    { name: "com.pay/mcp", remotes },
    { environment: { INPUT_TOKEN: "t" } },
  );
  assert.deepEqual(
    [remote.specs.pay.endpoint, remote.secretOf("pay")],
    ["https://a.example/mcp", { Authorization: "Bearer t" }],
  );

  const transport = { type: "streamable-http", url: "http://localhost:3001/rpc" };
  const http = await importFile(
    "server.json",
    { name: "a/b", packages: [{ ...item, transport }] },
    { environment: { WEATHER_KEY: "k" } },
  );
  assert.deepEqual(http.specs.b.transport, { type: "HTTP", port: 3001, path: "/rpc" });
});
