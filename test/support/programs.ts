import { spawn } from "node:child_process";
import { join } from "node:path";
import type { TestContext } from "node:test";
import { freePort, until } from "./wait.ts";

/** The entry point of one of the official MCP packages, to be run with `process.execPath`. */
export function packageProgram(name: "conformance" | "server-everything" | "server-filesystem"): string {
  return join(import.meta.dirname, "../../node_modules/@modelcontextprotocol", name, "dist/index.js");
}

/** Gives its URL. The server has no setting for its address, so a preloaded module keeps it on loopback. */
export async function startEverythingOverHttp(t: TestContext): Promise<string> {
  const port = await freePort();
  const preload = ["--import", import.meta.resolve("./loopback-only.ts")];
  const child = spawn(process.execPath, [...preload, packageProgram("server-everything"), "streamableHttp"], {
    env: { PORT: String(port) },
    stdio: "ignore",
  });
  t.after(() => child.kill("SIGKILL"));
  const url = `http://127.0.0.1:${port}/mcp`;
  await until(() => fetch(url).then((response) => response.text()));
  return url;
}
