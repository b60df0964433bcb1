import { type Document, Scalar, visit } from "yaml";
import { LOOKALIKE_SPACES } from "../../crds/mistakes/texts.ts";

const LOOKALIKE_SPACE = new RegExp(`[${LOOKALIKE_SPACES}]`);
const CURLY_QUOTED = /^[‘“„]\S*[’”“]$/;

const named = (character: string): string => `U+${character.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}`;

/** To follow a syntax error at this offset. */
export function pastedSpaceHint(source: string, offset: number): string {
  const [line = ""] = source.slice(source.slice(0, offset).lastIndexOf("\n") + 1).split("\n", 1);
  const [space] = LOOKALIKE_SPACE.exec(line) ?? [];
  return space ? `; the line holds ${named(space)}, which is not a space to YAML, so type it again` : "";
}

/** Values that are valid, but not what they look like. */
export function pastedValues(document: Document.Parsed): { offset: number; message: string }[] {
  const found: { offset: number; message: string }[] = [];
  visit(document, {
    Scalar: (_key, { type, value, range }) => {
      if (type !== Scalar.PLAIN || typeof value !== "string") return;
      const offset = range?.[0] ?? 0;
      const [space] = LOOKALIKE_SPACE.exec(value.charAt(0) + value.slice(-1)) ?? [];
      if (space) found.push({ offset, message: `an unseen ${named(space)} is part of the text here; delete it` });
      else if (CURLY_QUOTED.test(value))
        found.push({ offset, message: "the curly quotes are part of the text here; use straight ones" });
    },
  });
  return found;
}
