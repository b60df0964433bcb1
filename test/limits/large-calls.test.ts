import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { MCP_GATEWAY } from "../support/aggregator.ts";
import { clientAs, KEYED_AUTH } from "../support/callers.ts";
import { assertPeakUnder, callWith, MIB, padded, peakOf } from "../support/capped.ts";
import { GUARD, SERVER } from "../support/gateway.ts";
import { compiled, mcpGateway, server } from "../support/manifests.ts";
import { type RawClient, toolCall } from "../support/raw-client.ts";
import { sendJson, startRecordingServer } from "../support/recording-server.ts";
import { startSidecar } from "../support/sidecar.ts";
import { freePort } from "../support/wait.ts";

/** What docs/reference/limits.md states for requests in flight, and for replies. */
const LIMIT_MIB = 256;
const CALLS = 64;
const OPTIONS = { timeout: 300_000, skip: process.platform !== "linux" };
const CALLERS = ["ci", "dba", "guest"] as const;
const LARGE_CALL = Buffer.from(padded(callWith('"@"'), 4 * MIB - 1024));
const LARGE_RESULT = { content: [{ type: "text", text: "x".repeat(4 * MIB) }] };

/** It takes a while over `echo`, so that calls pile up, and answers `read_file` at length. */
async function startServer(t: TestContext) {
  const mock = await startRecordingServer({
    script: async ({ message }, response) => {
      if (message?.method !== "tools/call") return false;
      mock.requests.length = 0;
      const result = message.params.name === "echo" ? await sleep(500, { content: [] }) : LARGE_RESULT;
      return sendJson(response, { jsonrpc: "2.0", id: message.id, result });
    },
  });
  t.after(() => mock.close());
  return mock.url;
}

const STDIO_SERVER = `
  const tools = [{ name: "echo" }, { name: "read_file" }];
  const large = "x".repeat(${4 * MIB});
  require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
    const { id, method, params } = JSON.parse(line);
    const answer = (result) => id === undefined || console.log(JSON.stringify({ jsonrpc: "2.0", id, result }));
    if (method !== "tools/call") answer({ protocolVersion: "2025-11-25", capabilities: {}, tools });
    else if (params.name === "echo") setTimeout(answer, 500, { content: [] });
    else answer({ content: [{ type: "text", text: large }] });
  });`;

const sessionsAt = (url: string) => Promise.all(CALLERS.map((name) => clientAs(url, name).session()));

/** A server's sidecar and an MCPGateway that lists its tools flat, each a process as in a cluster. */
async function startFrontDoor(t: TestContext, url: string) {
  const peerPort = await freePort();
  const files = server("files", { gatewayRefs: [{ name: "door", namespace: "team-a" }] });
  const toolProjection = { flat: ["files/*"] };
  const door = mcpGateway("door", { auth: KEYED_AUTH, toolAccess: { mode: "front_door" }, toolProjection });
  const resources = { servers: [files], gateways: [door], groups: [], namespaces: [] };
  const { snapshots } = compiled({
    ...resources,
    policies: [GUARD],
    joining: { ...resources, addressOf: () => ({ url: `https://127.0.0.1:${peerPort}/mcp` }) },
    reportedTools: new Map([[SERVER.uid, ["echo", "read_file"]]]),
  });
  const as = (identity: typeof SERVER) => ({ identity, versioned: { ...snapshots.get(identity.uid)!, revision: 1 } });
  const sidecar = await startSidecar(t, { ...as(SERVER), peerPort, upstream: { type: "local", url } });
  const gateway = await startSidecar(t, { ...as(MCP_GATEWAY), upstream: { type: "aggregate" } });
  return { pids: [gateway.pid, sidecar.pid], clients: await sessionsAt(gateway.url) };
}

const WAYS_IN = {
  "a sidecar": async (t: TestContext) => {
    const { client, pid } = await startSidecar(t, { upstream: { type: "local", url: await startServer(t) } });
    return { pids: [pid], clients: [client] };
  },
  "a stdio server's sidecar": async (t: TestContext) => {
    const upstream = { type: "process" as const, command: [process.execPath, "-e", STDIO_SERVER], env: {} };
    const { url, pid } = await startSidecar(t, { upstream, spec: { auth: KEYED_AUTH } });
    // Each session has a process of its own.
    const sessions = await Promise.all(Array.from({ length: 4 }, () => sessionsAt(url)));
    return { pids: [pid], clients: sessions.flat() };
  },
  "a front door": async (t: TestContext) => startFrontDoor(t, await startServer(t)),
};

async function sendAtOnce(clients: RawClient[], bodyOf: (id: number) => unknown): Promise<void> {
  const outcomes = Array.from({ length: CALLS }, async (_, id) => {
    const { message } = await clients[id % clients.length].send(bodyOf(id));
    return message.result?.content && !message.result.isError ? "result" : JSON.stringify(message);
  });
  assert.deepEqual(new Set(await Promise.all(outcomes)), new Set(["result"]));
}

const BODIES = { calls: () => LARGE_CALL, replies: (id: number) => toolCall("read_file", {}, id) };

for (const [way, start] of Object.entries(WAYS_IN))
  for (const [what, bodyOf] of Object.entries(BODIES))
    test(`64 ${what} of 4 MiB at once all pass through ${way}, within the stated memory`, OPTIONS, async (t) => {
      const { pids, clients } = await start(t);
      const idle = pids.map(peakOf);
      t.diagnostic(`idle: ${idle.join(" and ")} MiB`);
      await sendAtOnce(clients, bodyOf);
      for (const [index, pid] of pids.entries()) assertPeakUnder(t, pid, idle[index] + LIMIT_MIB);
    });
