import type { Workload } from "../policy/compile/resources.ts";

/** The keys of the whole fleet that can be rotated by name. */
export const FLEET_KEYS = ["ca", "snapshots", "checkpoints", "arguments", "broker"] as const;
export type FleetKey = (typeof FLEET_KEYS)[number];

const ROTATION_PHASES = ["Distributing", "Retiring", "Complete"] as const;
export type RotationPhase = (typeof ROTATION_PHASES)[number];

/** One key, as the API shows it. */
export interface KeyStatus {
  key: string;
  /** Null for a key of the whole fleet. */
  namespace: string | null;
  phase: RotationPhase;
  /** How often it has been rotated. */
  generation: number;
  rotated_at: string | null;
  /** What holds up the next phase. */
  waiting_for: string[];
}

/** The key cannot be rotated at present, and the message says why. */
export class RotationRefused extends Error {}

export interface KeyRotations {
  list(): KeyStatus[];
  /** Resolves once the rotation is stored, with the keys that it concerns. */
  start(target: FleetKey | "all" | Workload, isImmediate: boolean, actor: string): Promise<KeyStatus[]>;
}
