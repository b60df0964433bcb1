import { flatName, namesTool, parseTarget, RESERVED_PREFIX, targetOf } from "../flat-names.ts";
import type { GatewaySnapshot, MemberServer } from "../snapshot.ts";

/**
 * What one server's names may take, and what all may. They bound the snapshot, so no server's tools can close it.
 * @limit One server's flat names at an MCPGateway, with their targets. The rest are reported as collisions.
 */
const MAX_FLAT_BYTES_PER_SERVER = 256 * 1024;
/** @limit All the flat names of an MCPGateway, with their targets. */
const MAX_FLAT_BYTES = 448 * 1024;

/** The owner of a reserved name, and of one for which there is no room. */
export const THE_GATEWAY = "the gateway";
export const NO_ROOM = "nobody: the flat names are over their size limit";

/** A flat name that some tools would have and do not get. `hangar_call` still reaches them. */
export interface Collision {
  name: string;
  owner: string;
  losers: string[];
}

type AggregatorConfig = GatewaySnapshot["front"];

interface Claim {
  name: string;
  target: string;
  server: string;
  tool: string;
}

function claimOf({ id, prefix }: MemberServer, tool: string): Claim {
  return { name: flatName(tool, prefix), target: targetOf(id, tool), server: id, tool };
}

/** The earlier owners that are among these members, and would still get the same name. */
function heldClaims(members: readonly MemberServer[], owners: readonly string[][] = []): Claim[] {
  const stayed = new Map(members.map((member) => [member.id, member]));
  return owners.flatMap(([name, target = ""]) => {
    const { server, tool } = parseTarget(target);
    const member = stayed.get(server);
    const claim = member && claimOf(member, tool);
    return claim && claim.name === name ? claim : [];
  });
}

/** Gives each flat name to the first claim on it: those restored, those held already, then the members' tools, the oldest's first. */
export function assignFlatNames(
  { members, flat }: Pick<AggregatorConfig, "members" | "flat">,
  reportedTools: ReadonlyMap<string, readonly string[]> | undefined,
  previous: AggregatorConfig | undefined,
  room: number,
  restored?: readonly string[][],
): { flatOwners: string[][]; collisions: Collision[] } {
  const reported = members.flatMap((member) =>
    (reportedTools?.get(member.uid) ?? []).toSorted().map((tool) => claimOf(member, tool)),
  );
  const owners = new Map<string, string>();
  const collisions = new Map<string, Collision>();
  const bytesByServer = new Map<string, number>();
  let bytesLeft = Math.min(room, MAX_FLAT_BYTES);

  const take = ({ name, target, server }: Claim): string => {
    const bytes = Buffer.byteLength(JSON.stringify([name, target])) + 1;
    const serverBytes = (bytesByServer.get(server) ?? 0) + bytes;
    if (bytes > bytesLeft || serverBytes > MAX_FLAT_BYTES_PER_SERVER) return NO_ROOM;
    bytesLeft -= bytes;
    bytesByServer.set(server, serverBytes);
    owners.set(name, target);
    return target;
  };
  // A recreated server is a newcomer.
  const earlierUids = new Set(previous?.members.map(({ uid }) => uid));
  const stayed = members.filter(({ uid }) => earlierUids.has(uid));
  const held = [...heldClaims(members, restored), ...heldClaims(stayed, previous?.flatOwners)];
  const claims = new Map([...held, ...reported].map((claim) => [claim.target, claim]));
  for (const claim of claims.values()) {
    const { name, target, server, tool } = claim;
    if (!target.isWellFormed() || !namesTool(flat, server, tool)) continue;
    const owner = name.startsWith(RESERVED_PREFIX) ? THE_GATEWAY : (owners.get(name) ?? take(claim));
    if (owner === target) continue;
    const collision = collisions.get(name) ?? { name, owner, losers: [] };
    collision.losers.push(target);
    collisions.set(name, collision);
  }
  return {
    flatOwners: [...owners].sort(([a], [b]) => (a < b ? -1 : 1)),
    collisions: [...collisions.values()]
      .map((collision) => ({ ...collision, owner: owners.get(collision.name) ?? collision.owner }))
      .sort((a, b) => (a.name < b.name ? -1 : 1)),
  };
}
