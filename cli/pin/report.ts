import { serverId } from "../../policy/names.ts";
import type { ManifestSet } from "../manifests/manifest-set.ts";
import { counted, printable, printJson } from "../terminal.ts";
import { describePinChange, pinChangesOf, pinCount } from "./changes.ts";
import type { Listed } from "./listing.ts";
import { type PinOptions, pinsYaml, usablePins } from "./pins.ts";

export function printPins(listed: Listed, options: PinOptions, asJson: boolean): boolean {
  const all = [...listed].map(([id, listing]) => ({ id, ...usablePins(id, listing, options) }));
  if (asJson) printJson(Object.fromEntries(all.map(({ id, pins }) => [id, Object.fromEntries(pins)])));
  else if (all.length > 0) console.log(all.map((server) => pinsYaml(server.id, server)).join("\n---\n"));
  return all.every(({ isComplete }) => isComplete);
}

export function printPinChanges(listed: Listed, set: ManifestSet, unlisted: string[], asJson: boolean): boolean {
  const servers = set.all("MCPServer").flatMap(({ resource }) => {
    const [id, projection] = [serverId(resource), resource.spec.toolProjection];
    const listing = listed.get(id);
    return listing ? [{ pins: pinCount(projection), moves: [...pinChangesOf(id, projection, listing)] }] : [];
  });
  const moves = servers.flatMap((server) => server.moves);
  const pins = servers.reduce((sum, server) => sum + server.pins, 0);
  if (asJson) printJson({ pins, moves, unlisted });
  else {
    for (const line of moves.flatMap(describePinChange)) console.log(printable(line));
    const missed = unlisted.length > 0 ? `, ${counted(unlisted.length, "server")} not checked` : "";
    console.log(`${counted(pins, "pin")} checked, ${moves.length} moved${missed}`);
  }
  return moves.length === 0;
}
