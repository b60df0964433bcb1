import { constants, fstatSync, openSync, write, writeSync } from "node:fs";
import { Socket } from "node:net";
import { isatty } from "node:tty";

const NEWLINE = 0x0a;
const WOULD_BLOCK = Object.assign(new Error("another line is being written"), { code: "EAGAIN" });

/** Writes what it can from `offset` on, and tells how much. After an error, call it again with the same arguments. */
export type Write = (
  bytes: Buffer,
  offset: number,
  done: (error: NodeJS.ErrnoException | null, count: number) => void,
) => void;

/** By file or pipe, the writer that has stopped in mid-line. Records and diagnostics can share one. */
const midLine = new Map<string, Write>();

/** Gives a descriptor for the same pipe or terminal, on which a write fails rather than waits. */
function nonBlocking(fd: number): number | undefined {
  const stats = fstatSync(fd);
  if (process.platform === "win32") return undefined;
  try {
    // A terminal is opened anew, so that the shell's own descriptor keeps its mode.
    if (isatty(fd)) return openSync(`/dev/fd/${fd}`, constants.O_WRONLY | constants.O_NONBLOCK | constants.O_NOCTTY);
    if (!stats.isFIFO() && !stats.isSocket()) return undefined;
    // Opening it as a stream is Node's way to set O_NONBLOCK.
    new Socket({ fd, readable: false }).unref();
    return fd;
  } catch {
    return undefined;
  }
}

export function directly(fd: number): Write {
  return (bytes, offset, done) => {
    let count = 0;
    try {
      count = writeSync(fd, bytes, offset);
    } catch (error) {
      return done(error as NodeJS.ErrnoException, 0);
    }
    done(null, count);
  };
}

function inThreadPool(fd: number): Write {
  return (bytes, offset, done) => write(fd, bytes, offset, bytes.length - offset, null, done);
}

/** Writes lines, and never waits for a reader: a thread that did would keep the process from exiting. */
export function linesTo(fd: number, toFile: (fd: number) => Write = inThreadPool): Write {
  const { dev, ino } = fstatSync(fd);
  const destination = `${dev}:${ino}`;
  const stream = nonBlocking(fd);
  const out = stream === undefined ? toFile(fd) : directly(stream);
  const self: Write = (bytes, offset, done) => {
    if ((midLine.get(destination) ?? self) !== self) return done(WOULD_BLOCK, 0);
    out(bytes, offset, (error, count) => {
      if (count > 0 && bytes[offset + count - 1] !== NEWLINE) midLine.set(destination, self);
      else if (count > 0 && midLine.size > 0) midLine.delete(destination);
      done(error, count);
    });
  };
  return self;
}
