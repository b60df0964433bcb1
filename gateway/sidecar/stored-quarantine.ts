import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Report } from "../../lib/channel/messages.ts";
import type { SidecarConfig } from "../../lib/channel/sidecar-config.ts";
import { type Logger, messageOf } from "../../lib/logger.ts";
import type { QuarantineStore } from "../catalog/drift-watch.ts";

const UNREADABLE = {
  violationType: "unknown",
  detail: "drift that was seen before a restart",
  action: "quarantine",
} as const;

/** The file's presence is the quarantine, so one that a full disk has cut short still holds. */
export function storedQuarantine({ stateDirectory }: SidecarConfig, logger: Logger): QuarantineStore {
  const file = join(stateDirectory, "quarantine.json");
  return {
    read: (): Report["drift"] => {
      try {
        return existsSync(file) ? (JSON.parse(readFileSync(file, "utf8")) as Report["drift"]) : undefined;
      } catch {
        return UNREADABLE;
      }
    },
    write: (drift): void => {
      try {
        if (drift) writeFileSync(file, JSON.stringify(drift));
        else rmSync(file, { force: true });
      } catch (error) {
        logger.error({ error: messageOf(error) }, "the state of the quarantine is not kept for a restart");
      }
    },
  };
}
