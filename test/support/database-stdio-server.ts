import { DatabaseSync } from "node:sqlite";
import { fromJsonSchema, McpServer } from "@modelcontextprotocol/server";
import { StdioServerTransport, serveStdio } from "@modelcontextprotocol/server/stdio";

// A database server on the official SDK. Like the published ones, it has one connection for each process.
// Its argument is the one revision family that it speaks: `session` or `stateless`.

const database = new DatabaseSync(":memory:");
const inputSchema = fromJsonSchema<{ sql: string }>({ type: "object", properties: { sql: { type: "string" } } });

function databaseServer(): McpServer {
  const server = new McpServer({ name: "database", version: "1.0.0" });
  server.registerTool("query", { inputSchema }, ({ sql }) => {
    const text = JSON.stringify({ pid: process.pid, rows: database.prepare(sql).all() });
    return { content: [{ type: "text", text }] };
  });
  return server;
}

if (process.argv[2] === "stateless") serveStdio(databaseServer, { legacy: "reject" });
else await databaseServer().connect(new StdioServerTransport());
