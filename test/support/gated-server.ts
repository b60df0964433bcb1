import { appendFileSync, existsSync } from "node:fs";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

// A server on stdio, or on the port that it is given. It notes each call in the file `calls` of its working
// directory, and answers one of `wait` only once the file `open` is there.

async function replyTo({ id, method, params }: any): Promise<string | undefined> {
  const reply = (body: object) => JSON.stringify({ jsonrpc: "2.0", id, ...body });
  if (id === undefined) return undefined;
  if (method === "initialize") {
    const serverInfo = { name: "gated", version: "1" };
    return reply({ result: { protocolVersion: params.protocolVersion, capabilities: { tools: {} }, serverInfo } });
  }
  if (method === "tools/list")
    return reply({ result: { tools: ["wait", "now"].map((name) => ({ name, inputSchema: { type: "object" } })) } });
  if (method !== "tools/call") return reply({ error: { code: -32601, message: "Method not found" } });
  appendFileSync("calls", `${params.name}\n`);
  while (params.name === "wait" && !existsSync("open")) await sleep(20);
  return reply({ result: { content: [{ type: "text", text: "finished" }] } });
}

const [port] = process.argv.slice(2);
if (port) {
  const answer = async (request: IncomingMessage, response: ServerResponse) => {
    if (request.method !== "POST") return void response.writeHead(405).end();
    const reply = await replyTo(JSON.parse(await text(request)));
    response.writeHead(reply ? 200 : 202, { "content-type": "application/json" }).end(reply);
  };
  createServer((request, response) => void answer(request, response)).listen(Number(port), "127.0.0.1");
} else {
  createInterface({ input: process.stdin })
    .on("line", (line) => void replyTo(JSON.parse(line)).then((reply) => reply && console.log(reply)))
    .on("close", () => process.exit());
}
