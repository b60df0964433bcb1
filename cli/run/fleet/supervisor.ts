import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { backoffMs } from "../../../lib/backoff.ts";
import { messageOf } from "../../../lib/logger.ts";
import { say } from "../../terminal.ts";
import type { Launch } from "../plan/environment.ts";
import { endWithThisProcess } from "../../../lib/orphans.ts";

const RETRY = { firstMs: 250, longestMs: 30_000 };
const GRACE_MS = 3000;

/** Runs the command until it ends or is stopped, and says how it ended. */
async function runOnce(
  id: string,
  { command: [program = "", ...args], env, cwd }: Launch,
  stop: AbortSignal,
): Promise<string> {
  // In a group of its own, so that a wrapper's children end with it.
  const child = spawn(program, args, { env, cwd, detached: true, stdio: ["ignore", "pipe", "pipe"] });
  endWithThisProcess(child);
  for (const output of [child.stdout, child.stderr]) {
    // The verdict log may be on standard error too, so no line of the server's starts a line there.
    output.setEncoding("utf8").on("data", (text: string) => {
      for (const line of text.trimEnd().split(/\r?\n/)) say(`${id}: ${line}`);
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

/** Keeps a command running until `stop`, and resolves once it has ended. */
export async function supervise(id: string, launch: Launch, stop: AbortSignal): Promise<void> {
  for (let failures = 0; !stop.aborted; failures++) {
    const started = performance.now();
    const end = await runOnce(id, launch, stop).catch((error: unknown) => `could not start (${messageOf(error)})`);
    if (stop.aborted) return;
    if (performance.now() - started > RETRY.longestMs) failures = 0;
    const delay = backoffMs(failures, RETRY);
    say(`${id} ${end}; starting it again in ${delay / 1000}s`);
    await sleep(delay, undefined, { signal: stop }).catch(() => undefined);
  }
}
