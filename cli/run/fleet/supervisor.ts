import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { backoffMs } from "../../../lib/backoff.ts";
import { messageOf } from "../../../lib/logger.ts";
import { tryConnect } from "../../../lib/net/try-connect.ts";
import { say } from "../../terminal.ts";
import { LOOPBACK } from "../listen.ts";
import type { Launch } from "../plan/environment.ts";
import { endWithThisProcess } from "../../../lib/orphans.ts";

const RETRY = { firstMs: 250, longestMs: 30_000 };
const GRACE_MS = 3000;
const CLEAN_EXIT = "ended with status 0";
const WRITE_STDIO = "write transport: {type: Stdio}";

/** All the input that the command gets. An HTTP server does not read it, and a stdio server answers it. */
const PING = { jsonrpc: "2.0", id: "hangar-transport", method: "ping" };

function answersPing(line: string): boolean {
  return line.includes(`"${PING.id}"`) && /"(result|error)"/.test(line);
}

/** Runs the command until it ends or is stopped, and says how it ended. */
async function runOnce(
  id: string,
  { command: [program = "", ...args], env, cwd }: Launch,
  stop: AbortSignal,
  onStdioAnswer: () => void,
): Promise<string> {
  // In a group of its own, so that a wrapper's children end with it.
  const child = spawn(program, args, { env, cwd, detached: true });
  endWithThisProcess(child);
  child.stdin.on("error", () => {}).end(`${JSON.stringify(PING)}\n`);
  for (const output of [child.stdout, child.stderr]) {
    // The verdict log may be on standard error too, so no line of the server's starts a line there.
    output.setEncoding("utf8").on("data", (text: string) => {
      for (const line of text.trimEnd().split(/\r?\n/)) {
        if (output === child.stdout && answersPing(line)) onStdioAnswer();
        else say(`${id}: ${line}`);
      }
    });
  }
  const signalGroup = (signal: NodeJS.Signals): void => {
    try {
      if (child.pid) process.kill(-child.pid, signal);
    } catch {
      // The group has already ended.
    }
  };
  const kill = (): void => signalGroup("SIGKILL");
  let deadline: NodeJS.Timeout | undefined;
  const terminate = (): void => {
    signalGroup("SIGTERM");
    deadline = setTimeout(kill, GRACE_MS);
  };
  stop.addEventListener("abort", terminate);
  process.on("exit", kill);
  try {
    await once(child, "exit");
    return `ended with ${child.signalCode ?? `status ${child.exitCode}`}`;
  } finally {
    kill();
    clearTimeout(deadline);
    stop.removeEventListener("abort", terminate);
    process.off("exit", kill);
  }
}

/** For a server that has answered on its standard output. Some do that and listen too. */
async function reportIfOnlyStdio(id: string, port: number): Promise<boolean> {
  if ((await tryConnect(LOOPBACK, port)) === "connected") return false;
  say(`${id} speaks MCP on standard input and output, and nothing listens on port ${port}; ${WRITE_STDIO}`);
  return true;
}

/** Keeps an HTTP server running until `stop`, and resolves once it has ended. */
export async function supervise(
  id: string,
  { port, launch }: { port: number; launch: Launch },
  stop: AbortSignal,
): Promise<void> {
  for (let failures = 0; !stop.aborted; failures++) {
    const started = performance.now();
    let isOnlyStdio = Promise.resolve(false);
    const end = await runOnce(id, launch, stop, () => void (isOnlyStdio = reportIfOnlyStdio(id, port))).catch(
      (error: unknown) => `could not start (${messageOf(error)})`,
    );
    if (stop.aborted) return;
    const isClean = end === CLEAN_EXIT;
    if (isClean && (await isOnlyStdio)) return say(`${id} ${end}, and is not started again until its manifest changes`);
    if (performance.now() - started > RETRY.longestMs) failures = 0;
    const delay = backoffMs(failures, RETRY);
    const hint = isClean ? ` (if it speaks stdio, ${WRITE_STDIO})` : "";
    say(`${id} ${end}${hint}; starting it again in ${delay / 1000}s`);
    await sleep(delay, undefined, { signal: stop }).catch(() => undefined);
  }
}
