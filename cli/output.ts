import { writeFileSync } from "node:fs";
import { Socket } from "node:net";
import { say } from "./terminal.ts";

/** Makes a command fail if its standard output cannot be written. `console.log` alone hides that. */
export function failOnLostOutput(): void {
  const { stdout } = process;
  const { fd } = stdout;
  if (!((stdout as unknown) instanceof Socket)) {
    // Node's own stream for a file takes a short write, as on a disk that fills up, for a whole one.
    stdout._write = (chunk: Buffer, _encoding, done): void => {
      try {
        writeFileSync(fd, chunk);
      } catch (error) {
        return done(error as Error);
      }
      done();
    };
  }
  let hasFailed = false;
  stdout.on("error", ({ code, message }: NodeJS.ErrnoException) => {
    // A reader such as `head` has had enough.
    if (code === "EPIPE" || hasFailed) return;
    hasFailed = true;
    say(`hangar: cannot write to standard output: ${message}`);
    process.on("exit", () => (process.exitCode ||= 1));
  });
}
