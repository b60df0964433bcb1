import { createInterface } from "node:readline";

// A stdio server with the faults that the official ones lack. It is of MCP 2026-07-28 if started with `--stateless`.

const heard: string[] = [];
const held: (() => void)[] = [];
const send = (message: object) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));

const TOOLS: Record<string, (request: any, answer: () => void) => void> = {
  /** Like every answer, it holds the lines that this process has read, less any listing. */
  report: (_request, answer) => answer(),
  exit: () => process.exit(1),
  hold: (_request, answer) => held.push(answer),
  release: (_request, answer) => [...held.splice(0).toReversed(), answer].forEach((finish) => finish()),
  chatter(request, answer) {
    console.log(`Listening!\n\n[debug] got ${JSON.stringify(request)}\n${JSON.stringify({ level: "debug", request })}`);
    // More than a pipe holds.
    process.stderr.write("noise ".repeat(50_000), answer);
  },
  /** Logs its marker only once it has been released. */
  log: ({ params }, answer) =>
    held.push(() => {
      send({ method: "notifications/message", params: { level: "info", data: params.arguments.marker } });
      answer();
    }),
  spoil: ({ id }) => console.log(`{"jsonrpc":"2.0","id":${JSON.stringify(id)},"result":{},"result":{}}`),
};

createInterface({ input: process.stdin }).on("line", (line) => {
  const request = JSON.parse(line);
  const { id, method, params } = request;
  if (method === "tools/list") return send({ id, result: { tools: Object.keys(TOOLS).map((name) => ({ name })) } });
  heard.push(line);
  if (id === undefined) return;
  if (method === "initialize") send({ id, result: { protocolVersion: params.protocolVersion, capabilities: {} } });
  else if (method === "server/discover" && process.argv.includes("--stateless")) {
    send({ id, result: { supportedVersions: ["2026-07-28"], capabilities: {} } });
  } else if (method === "tools/call") {
    TOOLS[params.name](request, () => {
      const progressToken = params._meta?.progressToken;
      const marker = params.arguments?.marker;
      if (progressToken !== undefined) {
        send({ method: "notifications/progress", params: { progressToken, progress: 1, message: marker } });
      }
      send({ id, result: { content: [], pid: process.pid, heard, marker } });
    });
  } else send({ id, error: { code: -32601, message: "Method not found" } });
});
