import type { LogRecord } from "../../control/api/wire/explanation.ts";

export type { LogRecord };

export interface Place {
  file: string;
  line: number;
}

export interface RecordEntry {
  record: LogRecord;
  /** The record's JSON as it was found, without what the runtime put around it. */
  text: string;
  place: Place;
}

/** A record, or a line that looks like one and cannot be read. `isForged` if no accident explains it. */
export type LogEntry = RecordEntry | { fault: string; place: Place; isForged?: true };

export function shownPlace({ file, line }: Place): string {
  return `${file}:${line}`;
}
