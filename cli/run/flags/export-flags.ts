import { appendFileSync, readFileSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { EXPORT_FLAGS, type ExportConfig, exportConfigOf, type ExportFlags } from "../../../lib/export/config.ts";
import { messageOf } from "../../../lib/logger.ts";
import { UsageError } from "../../command.ts";

export const SINK_FLAGS = { ...EXPORT_FLAGS, "siem-file": { type: "string" } } as const;

function pemIn(flag: string, file: string | undefined): string | undefined {
  try {
    return file && readFileSync(file, "utf8");
  } catch (error) {
    throw new Error(`cannot read the ${flag} file: ${messageOf(error)}`, { cause: error });
  }
}

function checkFile(file: string, auditLog: string | undefined): void {
  if (auditLog && resolve(auditLog) === resolve(file)) throw new Error("--siem-file and --audit-log must differ");
  try {
    // A write to a pipe with no reader would never return.
    if (statSync(file, { throwIfNoEntry: false })?.isFile() === false) throw new Error("it is not a regular file");
    appendFileSync(file, "", { mode: 0o600 });
  } catch (error) {
    throw new Error(`cannot append to the --siem-file file: ${messageOf(error)}`, { cause: error });
  }
}

export function sinksOf(flags: ExportFlags & { "audit-log"?: string }): ExportConfig | undefined {
  try {
    const config = exportConfigOf({
      ...flags,
      "siem-ca": pemIn("--siem-ca", flags["siem-ca"]),
      "otlp-ca": pemIn("--otlp-ca", flags["otlp-ca"]),
    });
    if (flags["siem-file"]) checkFile(flags["siem-file"], flags["audit-log"]);
    return config;
  } catch (error) {
    throw new UsageError(messageOf(error));
  }
}
