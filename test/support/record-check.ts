import { readFileSync, statSync, writeSync } from "node:fs";
import { Ajv, type ValidateFunction } from "ajv";
import { closedRecordSchema } from "../../lib/record/schema.ts";

let validate: ValidateFunction | undefined;
const faults = new Map<string, string>();

/** Why this version should not have written the record, if so. */
export function faultOf(record: unknown): string | undefined {
  validate ??= new Ajv().compile(closedRecordSchema);
  if (validate(record)) return undefined;
  const [{ instancePath, message, params }] = validate.errors!;
  return `${(record as any).event_type}${instancePath} ${message} ${JSON.stringify(params)}`;
}

/** A record that breaks the schema fails the test file as it exits: a throw in a hook would skip the clean-up after it. */
function checkRecord(record: unknown): void {
  const fault = faultOf(record);
  if (fault) faults.set(fault, JSON.stringify(record).slice(0, 2000));
}

/** Checks the records in a program's output. It may also hold diagnostics, and lines that a kill has torn. */
export function checkOutput(output: string): void {
  for (const line of output.split("\n")) {
    if (!line.includes('"event_type"')) continue;
    let record: any;
    try {
      record = JSON.parse(line);
    } catch {
      continue;
    }
    if (record.event_type !== undefined && record.level === undefined) checkRecord(record);
  }
}

export function checkLogFile(file: string): void {
  if (statSync(file, { throwIfNoEntry: false })?.isFile()) checkOutput(readFileSync(file, "utf8"));
}

process.on("exit", () => {
  for (const [fault, record] of faults) {
    writeSync(2, `A record breaks lib/record/schema.ts: ${fault}\n${record}\n`);
    process.exitCode = 1;
  }
});
