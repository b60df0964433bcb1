import { connect } from "node:net";
import { LONGEST_ENDING_MS, type Pipe } from "./child-process.ts";

/** Starts one run of the server, by connecting to the stdio host in the server's container. */
export function connectToHost(path: string): Pipe {
  const socket = connect(path);
  let how = "ended; the log of the server's container may say why";
  socket.on("error", (error: NodeJS.ErrnoException) => {
    if (error.syscall === "connect") how = `could not be started (${error.message})`;
  });
  const ended = new Promise<string>((resolve) => socket.on("close", () => resolve(how)));
  // The host closes its side once the process has gone, and until then the process counts as live.
  const close = (): void => {
    socket.end().resume();
    setTimeout(() => socket.destroy(), 2 * LONGEST_ENDING_MS).unref();
  };
  return { input: socket, output: socket, ended, close };
}
