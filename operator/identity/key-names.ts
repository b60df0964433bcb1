import type { FleetKey } from "../../control/key-rotation.ts";

const WORKLOADS = "workloads/";

/** `shared` is the fleet's part of every workload's shared key, and `seals` is for approvals and Deployments. */
export type KeyName = FleetKey | "shared" | "seals" | `workloads/${string}`;

export function keyNameOf(uid: string): KeyName {
  return `${WORKLOADS}${uid}`;
}

export function uidIn(name: KeyName): string | undefined {
  return name.startsWith(WORKLOADS) ? name.slice(WORKLOADS.length) : undefined;
}
