import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { call, folderOf, hangar, startRun, stdioServerYaml } from "../../support/cli/hangar.ts";
import { packageProgram } from "../../support/programs.ts";
import { eventually } from "../../support/wait.ts";

const source = (kind: string, name: string, values: object) =>
  JSON.stringify({ apiVersion: "v1", kind, metadata: { name }, [kind === "Secret" ? "stringData" : "data"]: values });
const server = (spec: object) => stdioServerYaml("all", [packageProgram("server-everything"), "$(MODE)"], spec);

test("envFrom has a pod's precedence and expansion, and a changed Secret restarts the server", async (t) => {
  const secret = (token: string) => source("Secret", "vendor", { TOKEN: token, LATER: "secret", OWN: "secret" });
  const folder = folderOf({
    "server.yaml": server({
      envFrom: [
        { configMapRef: { name: "settings" } },
        { secretRef: { name: "vendor" } },
        { secretRef: { name: "vendor" }, prefix: "V_" },
        { secretRef: { name: "absent", optional: true } },
      ],
      env: [{ name: "OWN", value: "env after $(LATER)" }],
    }),
    "settings.json": source("ConfigMap", "settings", {
      MODE: "stdio",
      LATER: "map",
      PLAIN: "$(MODE)",
      MCP_POD_NAME: "map",
    }),
    "secret.json": secret("one"),
  });
  const run = await startRun(t, ["-f", folder]);
  const environment = async () =>
    JSON.parse((await call(`${run.origin}/servers/all.default/mcp`, "get-env")).content[0].text);
  assert.partialDeepStrictEqual(await environment(), {
    TOKEN: "one",
    V_TOKEN: "one",
    LATER: "secret",
    OWN: "env after secret",
    PLAIN: "$(MODE)",
    MCP_POD_NAME: "all",
  });
  assert.doesNotMatch(run.output.stderr, /no effect here: .*envFrom/);
  writeFileSync(join(folder, "secret.json"), secret("two"));
  await eventually(async () => assert.equal((await environment()).V_TOKEN, "two"), { timeoutMs: 90_000 });
});

test("a missing source, and a key that userSecrets names, are errors that show no value", () => {
  const folder = folderOf({
    "server.yaml": server({
      envFrom: [{ secretRef: { name: "vendor", optional: true }, prefix: "V_" }, { configMapRef: { name: "absent" } }],
      userSecrets: [{ env: "V_TOKEN" }],
      auth: { apiKeys: [{ principal: "ann", sha256: "0".repeat(64) }] },
    }),
    "secret.json": source("Secret", "vendor", { TOKEN: "hunter2" }),
  });
  const [run, check] = [
    ["run", "--port", "0", "--admin-port", "0"],
    ["check", "--strict"],
  ].map((words) => hangar([...words, "-f", folder]));
  for (const { status, stdout, stderr } of [run, check]) {
    assert.equal(status, 1, stderr);
    assert.match(stdout + stderr, /spec\.envFrom\[0\].*Secret 'vendor' sets V_TOKEN, which userSecrets names too/);
    assert.doesNotMatch(stdout + stderr, /hunter2/);
  }
  assert.match(run.stderr, /spec\.envFrom\[1\]: these files have no ConfigMap "absent"/);
});
