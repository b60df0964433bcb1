import { spawn } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { styleText } from "node:util";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import type { CallToolResult } from "@modelcontextprotocol/sdk/types.js";
import type { Origin } from "../policy/snapshot.ts";
import { bundle, ROOT } from "./bundle.ts";

interface VerdictRecord {
  outcome?: "allow" | "deny";
  event_type: string;
  reasons: string[];
  rule: Origin;
  policy_id: string;
}

const FAKE_AWS_KEY = ["AKIA", "IOSFODNN7EXAMPLE"].join("");
const CALLS = [
  { title: "An allowed call", name: "read_text_file", arguments: { path: "notes.txt" } },
  { title: "A denied call", name: "move_file", arguments: { source: "notes.txt", destination: "gone.txt" } },
  { title: "A blocked secret", name: "write_file", arguments: { path: "keys.txt", content: FAKE_AWS_KEY } },
];

function row(label: string, value: string): void {
  console.log(`  ${styleText("dim", label.padEnd(10))} ${value}`);
}

await Promise.all([bundle("hangar"), bundle("cli")]);

const scratch = mkdtempSync(join(tmpdir(), "hangar-quickstart-"));
const workspace = mkdtempSync(join(scratch, "workspace-"));
const logFile = join(scratch, "verdicts.jsonl");
writeFileSync(join(workspace, "notes.txt"), "Hello from behind the sidecar.\n");

const hangar = spawn(
  process.execPath,
  [join(ROOT, "dist/hangar.js"), "run", "-f", join(ROOT, "examples/quickstart"), "--audit-log", logFile],
  {
    cwd: workspace,
    env: {
      HANGAR_LOG_LEVEL: "error",
      ...process.env,
      PATH: [join(ROOT, "node_modules/.bin"), process.env.PATH].join(delimiter),
    },
    stdio: ["ignore", "inherit", "pipe"],
  },
);

/** What `hangar run` says is held back during the calls, and shown only if they fail. */
let heldBack: string[] | undefined = [];
const link = Promise.withResolvers<string>();
createInterface(hangar.stderr).on("line", (line) => {
  if (heldBack) heldBack.push(line);
  else console.error(line);
  const found = /http:\S+token=\S+$/.exec(line);
  if (found) link.resolve(found[0]);
});
hangar.on("close", (code) => {
  if (code !== 0 || process.exitCode) console.error(heldBack?.join("\n") ?? "");
  rmSync(scratch, { recursive: true, force: true });
  process.exit(process.exitCode ?? code ?? 1);
});
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => hangar.kill());

function lastVerdict(): VerdictRecord | undefined {
  // The last piece is empty, or a record that is still being written.
  const lines = readFileSync(logFile, "utf8").split("\n").slice(0, -1);
  return lines.map((line) => JSON.parse(line) as VerdictRecord).findLast(({ outcome }) => outcome !== undefined);
}

async function showCall(client: Client, { title, ...call }: (typeof CALLS)[number]): Promise<void> {
  const { content } = (await client.callTool(call)) as CallToolResult;
  const verdict = lastVerdict();
  if (!verdict?.outcome) throw new Error(`the log has no verdict for ${call.name}`);
  const { outcome, event_type, reasons, rule, policy_id } = verdict;
  console.log(`\n${styleText("bold", title)}`);
  row("call", `${call.name} ${JSON.stringify(call.arguments)}`);
  row("verdict", `${styleText(outcome === "allow" ? "green" : "red", outcome)} (${event_type})`);
  row("reason", reasons.join("; "));
  row("rule", [rule.source, rule.field, rule.pattern].filter(Boolean).join("  "));
  row("policy_id", policy_id);
  row("reply", content.map((part) => (part.type === "text" ? part.text.trim() : part.type)).join(" "));
}

async function untilReady(adminLink: string): Promise<void> {
  const signal = AbortSignal.timeout(120_000);
  while (!(await fetch(new URL("/health/ready", adminLink), { signal })).ok) await sleep(100);
}

try {
  const adminLink = await link.promise;
  const url = /http:\S+\/servers\/\S+\/mcp/.exec(heldBack.join("\n"))?.[0];
  if (!url) throw new Error("examples/quickstart has no server to call");
  await untilReady(adminLink);
  console.log("A real filesystem server is running behind examples/quickstart/policy.yaml.");

  const client = new Client({ name: "quickstart", version: "1" });
  const transport = new StreamableHTTPClientTransport(new URL(url));
  await client.connect(transport);
  for (const call of CALLS) await showCall(client, call);
  await transport.terminateSession();
  await client.close();

  console.log(
    `\n${styleText("bold", "Still serving.")} Edit the policy and it reloads. Ctrl-C stops it and deletes the workspace.`,
  );
  row("MCP URL", url);
  row("workspace", workspace);
  row("verdicts", logFile);
  row("console", adminLink);
  heldBack = undefined;
} catch (error) {
  if (!hangar.killed) {
    console.error(error);
    process.exitCode = 1;
    hangar.kill();
  }
}
