import type { Guards } from "../../crds/guards.ts";
import { FULL_PREFIX } from "../../policy/match/digest.ts";
import type { Fields } from "../manifests/field-text.ts";
import { type PinChange, pinChangesOf } from "./changes.ts";
import type { Listing } from "./listing.ts";
import { instructionsPinOf, type PinOptions, pinFields, pinsOf } from "./pins.ts";

/** One pin to write. With no `tool` it is that of the instructions. */
export interface PinUpdate {
  server: string;
  tool?: string;
  /** `widened` is from a plain pin that still matches to a `full:` one. */
  change: "added" | "widened" | "replaced";
  was?: string;
  pin: string;
}

/**
 * The pins to write, and the changes that writing them would leave. A `full:` pin stays one. A pin whose tool is gone
 * stays, or the tool could come back with any definition. A tenant's pin may be meant to differ.
 */
export function pinUpdatesOf(
  server: string,
  projection: Guards["toolProjection"],
  listing: Listing,
  { isFull, coversInstructions }: PinOptions,
): { updates: PinUpdate[]; changes: PinChange[] } {
  const changes = [...pinChangesOf(server, projection, listing)].filter(({ change }) => change !== "new");
  const changed = new Set(
    changes.filter(({ change, tenant }) => change === "changed" && tenant === undefined).map(({ tool }) => tool),
  );
  const present = new Map(Object.entries(projection?.pins ?? {}));
  const hasFull = present.values().some((pin) => pin.startsWith(FULL_PREFIX));
  const [plain, full] = [pinsOf(listing.tools, false), pinsOf(listing.tools, true)];

  const updates: PinUpdate[] = [];
  const update = (tool: string | undefined, was: string | undefined, pin: string | undefined): void => {
    if (!pin || pin === was) return;
    const change = was === undefined ? "added" : changed.has(tool) ? "replaced" : "widened";
    updates.push({ server, tool, change, was, pin });
  };
  for (const tool of plain.keys()) {
    const was = present.get(tool);
    if (was === undefined && projection?.withdrawn?.includes(tool)) continue;
    update(tool, was, (isFull || (was?.startsWith(FULL_PREFIX) ?? hasFull) ? full : plain).get(tool));
  }
  if (coversInstructions) update(undefined, projection?.instructionsPin, instructionsPinOf(listing));
  return { updates, changes };
}

export function fieldsOf(updates: PinUpdate[]): Fields {
  const pins = updates.flatMap(({ tool, pin }) => (tool === undefined ? [] : [[tool, pin] as const]));
  const instructionsPin = updates.find(({ tool }) => tool === undefined)?.pin;
  return pinFields({ pins: pins.length > 0 ? new Map(pins) : undefined, instructionsPin });
}
