import { unescape } from "node:querystring";
import { foldCase } from "../match/values.ts";
import { allWithin, type Within } from "./within.ts";

const MAX_PATH_LENGTH = 4096;
/** What some server reads as a separator or an end, or decodes into one or into a dot. */
const AMBIGUOUS = /[\\\p{Cc}]|%(?:2e|2f|5c|00|25)/iu;
/** `..`, also with the padding that some servers trim. */
const CLIMBS = /(?:^|\/)[\s"']*\.\.[.\s"']*(?:\/|$)/;
/** The lookbehind keeps the search linear in a long run of padding. */
const PADDING = /^[\s"']+|(?<![.\s"'])[.\s"']+$/g;

/**
 * The names along an absolute path; nothing if servers could differ on where it leads. That holds for every `..`,
 * since the name before it may be a link.
 */
export function segmentsOf(path: string): string[] | undefined {
  if (!path.startsWith("/") || path.length > MAX_PATH_LENGTH) return undefined;
  const folded = path.normalize("NFKC");
  if (AMBIGUOUS.test(folded) || CLIMBS.test(folded)) return undefined;
  return path.split("/").filter((segment) => segment !== "" && segment !== ".");
}

/** The names as a server may read them that decodes escapes, trims padding, or ignores case and Unicode form. */
function looseSegmentsOf(path: string): string[] | undefined {
  return segmentsOf(unescape(path).normalize("NFKC"))
    ?.map((name) => foldCase(name.replace(PADDING, "")))
    .filter((name) => name !== "");
}

function startsWith(segments: readonly string[], root: readonly string[]): boolean {
  return root.every((name, depth) => segments[depth] === name);
}

export function pathWithin(paths: readonly string[], directory: string): Within {
  const root = segmentsOf(directory);
  if (!root) throw new Error("the directory is not a plain absolute path");
  return allWithin(paths, (path) => {
    const segments = segmentsOf(path);
    if (!segments) return undefined;
    const isWithin = startsWith(segments, root);
    if (isWithin && !path.includes("%")) return true;
    const loose = looseSegmentsOf(path);
    return loose && startsWith(loose, looseSegmentsOf(directory) ?? root) === isWithin ? isWithin : undefined;
  });
}
