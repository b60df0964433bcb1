/** How far a server has come: its pods all run, and then its sidecars have all acknowledged. */
const LEVELS = ["Nothing", "Running", "Acknowledged"] as const;
export type Level = (typeof LEVELS)[number];

/** What a server's last reconcile found. */
export interface UpgradeStatus {
  isOutdated: boolean;
  /** Its spec or a missing reference keeps the operator from changing its Deployment. */
  isHeldBack: boolean;
  /** The API server did not take one of its children. */
  isRefused: boolean;
  isAtZero: boolean;
  /** A sidecar cannot read its snapshot, and so denies every call. */
  isRejecting: boolean;
  /** Calls through its MCPGateway fail until it has rolled. */
  lacksMutualTls?: boolean;
  /** Its pods trust a network, a proxy or a snapshot key that the installation does not. */
  trustsTooMuch?: boolean;
  reached: Level;
  /** What it has to reach again if it is rolled now. */
  owed: Level;
  /** What its namespace refuses. It says nothing of the new installation, so no other server waits for it. */
  namespaceRefusal?: string;
  failure?: string;
}

export interface Member {
  namespace: string;
  name: string;
  uid: string;
  owed: Level;
}

export interface Batch {
  members: Member[];
  startedAt: number;
}

export function isCandidate({ isOutdated, isHeldBack, isRefused }: UpgradeStatus): boolean {
  return isOutdated && !isHeldBack && !isRefused;
}

export function isDone({ owed }: Member, status: UpgradeStatus): boolean {
  if (status.isOutdated) return status.isHeldBack;
  return status.isAtZero || LEVELS.indexOf(status.reached) >= LEVELS.indexOf(owed);
}

/** The healthy go first, since only they can show that the new installation works. */
export function nextMembers(candidates: Member[], size: number): Member[] {
  const nameOf = ({ namespace, name }: Member): string => `${namespace}/${name}`;
  return candidates
    .toSorted((a, b) => LEVELS.indexOf(b.owed) - LEVELS.indexOf(a.owed) || (nameOf(a) < nameOf(b) ? -1 : 1))
    .slice(0, size);
}
