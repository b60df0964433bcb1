import { closeSync, fstatSync, openSync } from "node:fs";
import { messageOf } from "../../../lib/logger.ts";
import { linesTo, type Write } from "../../../lib/descriptor.ts";
import { LogFile } from "../../../lib/record/log-file.ts";
import { CommandError } from "../../command.ts";

const DELETED = "its file has been deleted; start the command again with --audit-log, which follows a rotation";

/** Where the verdict log goes. */
export interface LogOutput {
  write: Write;
  file?: LogFile;
}

/** A redirection has no path to follow, so once its file is deleted the log counts as unwritable. */
export function logToDescriptor(fd: number): LogOutput {
  const write = linesTo(fd);
  const stats = fstatSync(fd);
  if (!stats.isFile() || stats.nlink === 0) return { write };
  return {
    write: (bytes, offset, done) =>
      write(bytes, offset, (error, count) =>
        done(error ?? (fstatSync(fd).nlink > 0 ? null : new Error(DELETED)), count),
      ),
  };
}

export function logToPath(path: string): LogOutput {
  try {
    const fd = openSync(path, "a", 0o600);
    if (!fstatSync(fd).isFile()) return logToDescriptor(fd);
    closeSync(fd);
    // The file is read too, to see whether it ends in mid-line.
    closeSync(openSync(path, "a+"));
  } catch (error) {
    throw new CommandError(`cannot append to the --audit-log file: ${messageOf(error)}`);
  }
  const file = new LogFile(path);
  const write: Write = (bytes, _offset, done) =>
    void file.append(bytes).then(
      () => done(null, bytes.length),
      (error: NodeJS.ErrnoException) => done(error, 0),
    );
  return { write, file };
}
