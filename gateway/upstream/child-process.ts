import { spawn } from "node:child_process";
import { PassThrough, type Readable, type Writable } from "node:stream";
import { LineSplitter, type LongLine } from "../../lib/lines.ts";
import { type Logger, messageOf } from "../../lib/logger.ts";
import { endWithThisProcess } from "../../lib/orphans.ts";

/** The standard input and output of one run of a stdio server. */
export interface Pipe {
  input: Writable;
  output: Readable;
  /** Resolves, with a few words on how, when the server has gone. */
  ended: Promise<string>;
  close(): void;
}

export interface ProcessSpec {
  command: string[];
  env: Record<string, string>;
  cwd?: string;
  /** It runs in a container, whose end is that of all its processes. */
  isInContainer?: boolean;
  /** Its standard error is not logged, since it may print a secret in any encoding. */
  hasSecrets?: boolean;
}

const GRACE_MS = 2000;
/** After `close`, a process is gone within this time. */
export const LONGEST_ENDING_MS = 3 * GRACE_MS;
/** @limit A line of a stdio server's standard error. A longer one is cut. */
const MAX_STDERR_LINE_BYTES = 16 * 1024;

/** The start of a line that is too long for the log. */
class CutLine implements LongLine {
  #start = "";

  add(bytes: Buffer): void {
    this.#start += bytes.toString("utf8", 0, Math.max(0, MAX_STDERR_LINE_BYTES - this.#start.length));
  }

  toString(): string {
    return `${this.#start}…`;
  }
}

function logLines(stream: Readable, logger: Logger): void {
  const log = (line: Buffer | CutLine): void => logger.info({ line: line.toString() }, "server output");
  const lines = new LineSplitter(MAX_STDERR_LINE_BYTES, log, () => new CutLine());
  stream.on("data", (chunk: Buffer) => lines.push(chunk)).on("close", () => lines.end());
}

function notStarted(error: unknown): string {
  return `could not start (${messageOf(error)})`;
}

function pipeToProcess(
  { command: [program = "", ...args], env, cwd, isInContainer, hasSecrets }: ProcessSpec,
  logger: Logger,
): Pipe {
  // In a process group of its own, so that a launcher such as npx does not leave the real server behind.
  const child = spawn(program, args, { env, cwd, detached: process.platform !== "win32" });
  if (!isInContainer) endWithThisProcess(child);
  const signal = (name: NodeJS.Signals): void => {
    try {
      if (child.pid !== undefined) process.kill(process.platform === "win32" ? child.pid : -child.pid, name);
    } catch {
      // Already gone.
    }
  };
  const timers: NodeJS.Timeout[] = [];
  let isOver = false;
  // A descendant that has left the group may hold the pipes open for ever.
  const closePipesLater = (): void =>
    void timers.push(setTimeout(() => child.stdio.forEach((stream) => stream?.destroy()), LONGEST_ENDING_MS));
  const ended = new Promise<string>((resolve) => {
    child.on("error", (error) => resolve(notStarted(error)));
    child.on("exit", () => (signal("SIGKILL"), closePipesLater()));
    child.on("close", (code, killedBy) => resolve(killedBy ? `was killed by ${killedBy}` : `exited with code ${code}`));
  }).finally(() => {
    isOver = true;
    timers.forEach(clearTimeout);
  });
  child.stdin.on("error", () => signal("SIGTERM"));
  if (hasSecrets) child.stderr.resume();
  else logLines(child.stderr, logger);

  const close = (): void => {
    if (isOver || timers.length > 0) return;
    child.stdin.end();
    child.stdout.resume();
    timers.push(setTimeout(signal, GRACE_MS, "SIGTERM"), setTimeout(signal, 2 * GRACE_MS, "SIGKILL"));
    closePipesLater();
  };
  return { input: child.stdin, output: child.stdout, ended, close };
}

export function endedPipe(how: string): Pipe {
  return { input: new PassThrough(), output: new PassThrough(), ended: Promise.resolve(how), close() {} };
}

/** Never throws. `spawn` reports some failures as events and throws others, and here both end the pipe. */
export function spawnServer(
  spec: ProcessSpec,
  logger: Logger,
  prepare = (same: ProcessSpec): ProcessSpec => same,
): Pipe {
  try {
    return pipeToProcess(prepare(spec), logger);
  } catch (error) {
    // Node's error quotes a variable that it cannot pass.
    return endedPipe(spec.hasSecrets ? "could not start" : notStarted(error));
  }
}
