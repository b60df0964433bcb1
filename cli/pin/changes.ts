import type { Guards } from "../../crds/guards.ts";
import { isObject } from "../../lib/mcp/json.ts";
import type { Tool } from "../../policy/call.ts";
import { quote } from "../../policy/quote.ts";
import { FULL_PREFIX } from "../../policy/match/digest.ts";
import type { Listing } from "./listing.ts";
import { instructionsPinOf, pinOf, pinsOf } from "./pins.ts";

export interface PinChange {
  server: string;
  /** Absent for the server's instructions. */
  tool?: string;
  /** Set for a pin of `tenantOverrides`. */
  tenant?: string;
  change: "changed" | "gone" | "new";
  expected?: string;
  observed?: string;
  /** For a changed `full:` pin: the fields beyond a plain pin that are proved to be all that moved. */
  onlyIn?: string[];
}

const FULL_ONLY_FIELDS = ["annotations", "title", "icons", "execution", "_meta"];
const HINTS = ["readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint"];

/** Every way to give each key one of the values. */
function assignments<T>(keys: string[], values: T[]): (readonly [string, T])[][] {
  return keys.reduce<(readonly [string, T])[][]>(
    (partial, key) => partial.flatMap((chosen) => values.map((value) => [...chosen, [key, value] as const])),
    [[]],
  );
}

function withoutUnset(object: object): Record<string, unknown> {
  return Object.fromEntries(Object.entries(object).filter(([, value]) => value !== undefined));
}

/** A digest does not say what it was made from, but it does confirm a guess: fields were added, or hints were turned. */
function explain(tool: Tool, expected: string): string[] | undefined {
  const matches = (changes: object): boolean =>
    pinOf({ ...withoutUnset({ ...tool, ...changes }), name: tool.name }, true) === expected;
  for (const choice of assignments(
    FULL_ONLY_FIELDS.filter((field) => field in tool),
    [false, true],
  )) {
    const added = choice.filter(([, isAdded]) => isAdded).map(([field]) => field);
    if (matches(Object.fromEntries(added.map((field) => [field, undefined])))) return added;
  }
  const annotations = isObject(tool.annotations) ? tool.annotations : {};
  return assignments(HINTS, [undefined, false, true])
    .find((hints) => matches({ annotations: withoutUnset({ ...annotations, ...Object.fromEntries(hints) }) }))
    ?.filter(([hint, value]) => annotations[hint] !== value)
    .map(([hint]) => `annotations.${hint}`);
}

export function pinCount(projection: Guards["toolProjection"]): number {
  const scopes = [projection, ...Object.values(projection?.tenantOverrides ?? {})];
  return scopes.flatMap((scope) => Object.keys(scope?.pins ?? {})).length + (projection?.instructionsPin ? 1 : 0);
}

export function* pinChangesOf(
  server: string,
  projection: Guards["toolProjection"],
  listing: Listing,
): Generator<PinChange> {
  if (!projection) return;
  const { instructionsPin } = projection;
  const observed = instructionsPinOf(listing);
  if (instructionsPin && observed !== instructionsPin)
    yield { server, change: "changed", expected: instructionsPin, observed };
  const { tools } = listing;
  const byName = Map.groupBy(tools, ({ name }) => name);
  const scopes = [[undefined, projection] as const, ...Object.entries(projection.tenantOverrides ?? {})];
  for (const [tenant, { pins = {} }] of scopes) {
    for (const [tool, expected] of Object.entries(pins)) {
      const isFull = expected.startsWith(FULL_PREFIX);
      const changed = byName.get(tool)?.find((definition) => pinOf(definition, isFull) !== expected);
      if (!byName.has(tool)) yield { server, tool, tenant, change: "gone", expected };
      if (!changed) continue;
      const onlyIn = isFull ? explain(changed, expected) : undefined;
      yield { server, tool, tenant, change: "changed", expected, observed: pinOf(changed, isFull), onlyIn };
    }
  }
  if (projection.unpinned === "Ignore") return;
  const { pins = {}, withdrawn = [] } = projection;
  for (const [tool, observed] of pinsOf(
    tools,
    Object.values(pins).some((pin) => pin.startsWith(FULL_PREFIX)),
  )) {
    if (!Object.hasOwn(pins, tool) && !withdrawn.includes(tool)) yield { server, tool, change: "new", observed };
  }
}

export function describePinChange({ server, tool, tenant, change, expected, observed, onlyIn }: PinChange): string[] {
  const what = { changed: "has changed", gone: "is gone", new: "is new, and has no pin" }[change];
  const subject = tool === undefined ? "its instructions have changed" : `${quote(tool)} ${what}`;
  const lines = [`${server}: ${subject}${tenant === undefined ? "" : ` (the pin of tenant ${quote(tenant)})`}`];
  if (expected) lines.push(`  expected ${expected}`);
  if (change !== "gone") lines.push(`  observed ${observed ?? "a definition that has no digest"}`);
  if (onlyIn) lines.push(`  only in what a full: pin adds: ${onlyIn.join(", ")}`);
  else if (change === "changed" && expected?.startsWith(FULL_PREFIX))
    lines.push("  the digests do not show in which part");
  return lines;
}
