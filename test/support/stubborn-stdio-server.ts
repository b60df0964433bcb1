import { appendFileSync } from "node:fs";
import { createInterface } from "node:readline";

// A stdio server that counts its calls. Its first argument is the revision family that it speaks.
// Given a file as well, it adds its pid to that once a client named `counted` initializes it, and ignores EOF and SIGTERM.

const [protocol, pidFile] = process.argv.slice(2);
const send = (message: object) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
const capabilities = { tools: {} };
const tools = [{ name: "count", inputSchema: { type: "object" } }];
const held: (() => void)[] = [];
let calls = 0;

function call(id: unknown, { exit, hold, release, bytes, logBytes, endless }: any): void {
  const answer = (pad?: string) => {
    const text = JSON.stringify({ pid: process.pid, calls, held: held.length, pad });
    // As in the official SDK, the id comes after the result.
    send({ result: { content: [{ type: "text", text }] }, id });
  };
  const flood = () => process.stdout.write("x".repeat(2 ** 20), flood);
  calls++;
  if (exit) process.exit(1);
  if (logBytes) send({ method: "notifications/message", params: { level: "info", data: "x".repeat(logBytes) } });
  if (release) for (const finish of held.splice(0)) finish();
  if (endless) flood();
  else if (hold) held.push(answer);
  else answer(bytes && "x".repeat(bytes));
}

createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined || method === "subscriptions/listen") return;
  if (pidFile && params?.clientInfo?.name === "counted") {
    appendFileSync(pidFile, `${process.pid}\n`);
    process.on("SIGTERM", () => {});
    setTimeout(() => {}, 120_000);
  }
  if (method === "initialize") send({ id, result: { protocolVersion: params.protocolVersion, capabilities } });
  else if (method === "server/discover" && protocol === "stateless")
    send({ id, result: { supportedVersions: ["2026-07-28"], capabilities } });
  else if (method === "tools/list") send({ id, result: { tools } });
  else if (method === "tools/call") call(id, params.arguments ?? {});
  else send({ id, error: { code: -32601, message: "Method not found" } });
});
