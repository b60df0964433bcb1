/** The path that names standard input. */
export const STANDARD_INPUT = "-";

/** What a file in `commands/` exports. */
export interface Command {
  usage: string;
  /** Gives the exit status. */
  execute(args: string[]): Promise<number>;
}

/** Takes over the signals that would end the process, so that it can end its children first. */
export function stopSignal(): AbortSignal {
  const stop = new AbortController();
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => stop.abort());
  return stop.signal;
}

/** Ends the command with a message and no stack trace. */
export class CommandError extends Error {
  readonly exitStatus: number = 1;
}

export class UsageError extends CommandError {
  override readonly exitStatus = 2;
}
