import { shown } from "../../crds/validate/suggest.ts";
import type { Tool } from "../../policy/call.ts";
import { serverId } from "../../policy/names.ts";
import type { ManifestSet } from "../manifests/manifest-set.ts";
import { counted, printable, printJson, say } from "../terminal.ts";
import { describePinChange, pinChangesOf, pinCount } from "./changes.ts";
import { pinsOf, pinsYaml } from "./pins.ts";

/** Each server's tools, by its id. */
export type Listed = Map<string, Tool[]>;

export function printPins(listed: Listed, isFull: boolean, asJson: boolean): boolean {
  let isComplete = true;
  const all = [...listed].map(([id, tools]) => {
    const pins = [...pinsOf(tools, isFull)].flatMap(([name, pin]) => {
      if (pin) return [[name, pin] as const];
      say(`${id}: ${shown(name)} has no pin: it is listed twice, or its name or definition is malformed`);
      isComplete = false;
      return [];
    });
    return [id, Object.fromEntries(pins)] as const;
  });
  if (asJson) printJson(Object.fromEntries(all));
  else if (all.length > 0) console.log(all.map(([id, pins]) => pinsYaml(id, pins)).join("\n---\n"));
  return isComplete;
}

export function printPinChanges(listed: Listed, set: ManifestSet, unlisted: string[], asJson: boolean): boolean {
  const servers = set.all("MCPServer").flatMap(({ resource }) => {
    const [id, projection] = [serverId(resource), resource.spec.toolProjection];
    const tools = listed.get(id);
    return tools ? [{ pins: pinCount(projection), moves: [...pinChangesOf(id, projection, tools)] }] : [];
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
