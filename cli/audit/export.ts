import { pipeline } from "node:stream/promises";
import { type SiemFormat, SIEM_FORMATS } from "../../lib/export/config.ts";
import { eventReader } from "../../lib/export/event.ts";
import { lineOf } from "../../lib/export/formats.ts";
import { UsageError } from "../command.ts";
import { parseFlags } from "../flags.ts";
import { shownPlace } from "../logs/entry.ts";
import { readLogs } from "../logs/read.ts";
import { counted, say } from "../terminal.ts";

const MAX_FAULTS_SHOWN = 20;

async function* linesOf(paths: string[], format: SiemFormat, seen: { faults: number }): AsyncIterable<string> {
  const read = eventReader();
  for await (const entries of readLogs(paths)) {
    let text = "";
    for (const entry of entries) {
      if ("record" in entry) text += `${lineOf(read(entry.record), format)}\n`;
      else if (++seen.faults <= MAX_FAULTS_SHOWN) say(`${shownPlace(entry.place)}: ${entry.fault}`);
    }
    yield text;
  }
}

/** `hangar audit export`: one line of standard output for each record. */
export async function exportLogs(args: string[]): Promise<number> {
  const { values, positionals } = parseFlags(args, { format: { type: "string" } });
  const format = SIEM_FORMATS.find((known) => known === values.format);
  if (!format) throw new UsageError("name the format with --format cef, leef or syslog");
  const seen = { faults: 0 };
  await pipeline(linesOf(positionals, format, seen), process.stdout, { end: false }).catch((error: unknown) => {
    // A failure of standard output is handled once, for all commands.
    if ((error as NodeJS.ErrnoException).syscall !== "write") throw error;
  });
  if (seen.faults > 0) say(`Left out ${counted(seen.faults, "line")} that could not be read.`);
  return seen.faults > 0 ? 1 : 0;
}
