import assert from "node:assert/strict";
import { hash } from "node:crypto";
import { renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { RawClient, stateless, toolCall } from "../../support/raw-client.ts";
import { startRecordingServer } from "../../support/recording-server.ts";
import { until } from "../../support/wait.ts";
import { documents, gatewayYaml, memberYaml, TRUST } from "../../support/cli/gateways.ts";
import { folderOf, policyYaml, startRun } from "../../support/cli/hangar.ts";

const authOf = (...names: string[]) => ({
  apiKeys: names.map((principal) => ({ principal, sha256: hash("sha256", `key-of-${principal}`) })),
  roleAssignments: names.map((principal) => ({ principal, role: "developer" })),
});
const SLOWLY = { intervalMs: 200, timeoutMs: 60_000 };

/** The servers `files` and `mail`, each with a policy, behind a gateway. Each resource has its own file. */
async function scene(t: TestContext) {
  const upstream = await startRecordingServer();
  t.after(upstream.close);
  const server = (name: string, ...keys: string[]) => memberYaml(name, upstream.url, { auth: authOf(...keys) });
  const folder = folderOf({
    "main.yaml": gatewayYaml("main", { auth: authOf("ann") }),
    "files.yaml": server("files", "ann", "bob"),
    "mail.yaml": server("mail", "ann", "bob"),
    "files-policy.yaml": policyYaml("files", "delete_*"),
    "mail-policy.yaml": policyYaml("mail", "delete_*"),
  });
  const run = await startRun(t, ["-f", folder, ...TRUST]);
  const write = (name: string, text: string) => writeFileSync(join(folder, name), text);
  const clientOf = (path: string, who: string) =>
    new RawClient(`${run.origin}/${path}/mcp`, { "x-api-key": `key-of-${who}` });
  const arrives = async (sent: Promise<unknown>) => {
    const before = upstream.toolCalls.length;
    await sent;
    return upstream.toolCalls.length > before;
  };
  return {
    run,
    server,
    write,
    replace(name: string, text: string) {
      write(".draft", text);
      renameSync(join(folder, ".draft"), join(folder, name));
    },
    every(ms: number, step: (round: number) => void) {
      let round = 0;
      step(round);
      const timer = setInterval(() => step(++round), ms);
      t.after(() => clearInterval(timer));
      return () => clearInterval(timer);
    },
    reaches: (name: string, who: string, tool = "echo") =>
      arrives(clientOf(`servers/${name}`, who).send(toolCall(tool))),
    reachesThroughGateway: (mcp_server: string) =>
      arrives(
        clientOf("gateways/main", "ann").send(
          ...stateless(toolCall("hangar_call", { calls: [{ mcp_server, tool: "echo", arguments: {} }] })),
        ),
      ),
  };
}

test("a removed key stops working though another file keeps changing, which closes only its own server", async (t) => {
  const { run, server, write, every, reaches, reachesThroughGateway } = await scene(t);
  assert.ok(await reaches("files", "bob"));
  const stop = every(500, (round) => write("mail-policy.yaml", policyYaml("mail", `tool_${round}`)));
  write("files.yaml", server("files", "ann"));
  await until(async () => !(await reaches("files", "bob")), SLOWLY);
  assert.ok(await reaches("files", "ann"));

  await run.said(/MCPServer\/default\/mail denies every call: \S+mail-policy.yaml keeps changing/);
  assert.ok(!(await reaches("mail", "ann")));
  assert.ok(await reachesThroughGateway("files"));
  stop();
  await until(() => reaches("mail", "ann", "delete_file"), SLOWLY);
});

test("a file that is replaced by renames without pause is read, and closes nothing", async (t) => {
  const { run, server, replace, every, reaches } = await scene(t);
  every(20, (round) => replace("files.yaml", server("files", "ann", `guest-${round}`)));
  await until(async () => !(await reaches("files", "bob")), SLOWLY);
  assert.ok(await reaches("files", "ann"));
  assert.doesNotMatch(run.output.stderr, /denies every call/);
});

test("a file that is always found half-written loosens nothing, and holds up no other", async (t) => {
  const { run, server, write, every, reaches } = await scene(t);
  const whole = policyYaml("mail", "delete_*");
  every(100, () => write("mail-policy.yaml", whole.slice(0, whole.indexOf("  upstreams"))));
  write("files.yaml", server("files", "ann"));
  let hasLeaked = false;
  await until(async () => {
    hasLeaked ||= await reaches("mail", "ann", "delete_file");
    return !(await reaches("files", "bob")) && run.output.stderr.includes("mail denies every call");
  }, SLOWLY);
  assert.ok(!hasLeaked && !(await reaches("mail", "ann", "delete_file")));
});

test("a policy that moves into a busy file is never out of force", async (t) => {
  const { run, write, every, reaches } = await scene(t);
  const both = documents(policyYaml("mail", "delete_*"), policyYaml("files", "delete_*"));
  every(50, (round) => write("mail-policy.yaml", `${both}# ${round}\n`));
  write("files-policy.yaml", "# moved\n");
  let hasLeaked = false;
  await until(async () => {
    const hasReloaded = run.output.stderr.includes("Reloaded");
    hasLeaked ||= await reaches("files", "ann", "delete_file");
    return hasReloaded;
  });
  assert.ok(!hasLeaked);
});

test("a removed key stops working though another file has an error", async (t) => {
  const { run, server, write, reaches } = await scene(t);
  write("broken.yaml", "kind: MCPServer\n");
  write("mail.yaml", server("mail", "ann", "bob", "cat"));
  write("files.yaml", server("files", "ann"));
  await until(async () => !(await reaches("files", "bob")), SLOWLY);
  await run.said(/MCPServer\/default\/files denies every call: its auth has changed/);
  assert.ok(await reaches("mail", "ann"));
  write("broken.yaml", "# repaired\n");
  await until(() => reaches("files", "ann"), SLOWLY);
  assert.ok(!(await reaches("files", "bob")));
});
