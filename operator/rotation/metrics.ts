import { Gauge, type Registry } from "prom-client";
import type { KeyRotations, KeyStatus } from "../../control/key-rotation.ts";
import { parseServerId } from "../../policy/names.ts";
import type { Keyring } from "../identity/keyring.ts";

/** A workload has series only once its own keys have been rotated, and none after it is gone. */
export function registerKeyMetrics(registry: Registry, rotations: KeyRotations, keyring: Keyring): void {
  const gauge = (
    name: string,
    help: string,
    valueOf: (status: KeyStatus) => number | undefined,
    hasPhase = false,
  ): Gauge =>
    new Gauge({
      name: `mcp_operator_${name}`,
      help,
      labelNames: ["namespace", "name", "key", ...(hasPhase ? ["phase"] : [])],
      registers: [registry],
      collect(): void {
        this.reset();
        for (const status of rotations.list()) {
          const [[key, id], value] = [status.key.split("/"), valueOf(status)];
          if (value === undefined || (id && status.rotated_at === null)) continue;
          const place = id ? parseServerId(id, "default") : { namespace: keyring.address.namespace, name: "" };
          this.set({ ...place, key, ...(hasPhase && { phase: status.phase }) }, value);
        }
      },
    });
  const madeAt = ({ rotated_at }: KeyStatus): number => Date.parse(rotated_at ?? keyring.stored.createdAt) / 1000;
  gauge("key_phase", "1 for the phase that a key's rotation is in.", () => 1, true);
  gauge(
    "key_age_seconds",
    "The time since a key was made or last rotated.",
    (status) => Date.now() / 1000 - madeAt(status),
  );
  gauge("rotation_started_timestamp_seconds", "When a rotation that is under way started.", (status) =>
    status.phase === "Complete" ? undefined : madeAt(status),
  );
}
