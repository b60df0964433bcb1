import { sha256 } from "../hash.ts";

/** The pin of a server that gives no instructions. */
export const NO_INSTRUCTIONS = "none";
/** What no pin can equal. */
export const NOT_TEXT = "not text";

/** SHA-256 of the RFC 8785 form, which for a string is what `JSON.stringify` gives. */
export function instructionsDigestOf(instructions: unknown): string {
  if ((instructions ?? "") === "") return NO_INSTRUCTIONS;
  return typeof instructions === "string" ? sha256(JSON.stringify(instructions)) : NOT_TEXT;
}
