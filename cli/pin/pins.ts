import { shown } from "../../crds/validate/suggest.ts";
import { MAX_NAME_LENGTH } from "../../lib/mcp/protocol.ts";
import type { Tool } from "../../policy/call.ts";
import { digestOf, fullDigestOf } from "../../policy/match/digest.ts";
import { instructionsDigestOf, NOT_TEXT } from "../../policy/match/instructions.ts";
import { BLOCK_STYLE, entryLines, type Fields } from "../manifests/field-text.ts";
import { printable, say } from "../terminal.ts";
import type { Listing } from "./listing.ts";

export interface PinOptions {
  isFull: boolean;
  coversInstructions: boolean;
}

export interface ServerPins {
  pins: Map<string, string>;
  instructionsPin?: string;
}

/** Gives nothing for a definition that has no canonical form. */
export function pinOf(tool: Tool, isFull: boolean): string | undefined {
  return isFull ? fullDigestOf(tool) : digestOf(tool);
}

/** By name, in order. A name that is given two definitions, or that no call could carry, has no pin. */
export function pinsOf(tools: readonly Tool[], isFull: boolean): Map<string, string | undefined> {
  const pins = new Map<string, string | undefined>();
  for (const tool of tools.toSorted((a, b) => (a.name < b.name ? -1 : 1))) {
    const pin = tool.name.length <= MAX_NAME_LENGTH && tool.name.isWellFormed() ? pinOf(tool, isFull) : undefined;
    pins.set(tool.name, pins.has(tool.name) && pins.get(tool.name) !== pin ? undefined : pin);
  }
  return pins;
}

/** Gives nothing for instructions that are not text. */
export function instructionsPinOf({ instructions }: Listing): string | undefined {
  const digest = instructionsDigestOf(instructions);
  return digest === NOT_TEXT ? undefined : digest;
}

/** Says what can have no pin. */
export function usablePins(id: string, listing: Listing, options: PinOptions): ServerPins & { isComplete: boolean } {
  const all = pinsOf(listing.tools, options.isFull);
  const pins = new Map<string, string>();
  for (const [name, pin] of all) {
    if (pin) pins.set(name, pin);
    else say(`${id}: ${shown(name)} has no pin: it is listed twice, or its name or definition is malformed`);
  }
  const instructionsPin = options.coversInstructions ? instructionsPinOf(listing) : undefined;
  const lacksPin = options.coversInstructions && !instructionsPin;
  if (lacksPin) say(`${id}: its instructions have no pin, since they are not text`);
  return { pins, instructionsPin, isComplete: pins.size === all.size && !lacksPin };
}

/** The fields of `spec` that hold these pins. */
export function pinFields({ pins, instructionsPin }: Partial<ServerPins>): Fields {
  const projection = new Map<string, string | Fields>();
  if (pins) projection.set("pins", pins);
  if (instructionsPin) projection.set("instructionsPin", instructionsPin);
  return new Map([["toolProjection", projection]]);
}

export function pinsYaml(id: string, pins: ServerPins): string {
  return [`# ${printable(id)}`, ...entryLines(new Map([["spec", pinFields(pins)]]), BLOCK_STYLE)].join("\n");
}
