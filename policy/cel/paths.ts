import { unescape } from "node:querystring";
import { foldCase } from "../match/values.ts";
import { allWithin, type Within } from "./within.ts";

/** @limit Characters in a path that a condition tests. A longer one denies the call. */
const MAX_PATH_LENGTH = 4096;
/** What some server reads as a separator or an end, or decodes into one or into a dot. */
const AMBIGUOUS = /[\\\p{Cc}]|%(?:2e|2f|5c|00|25)/iu;
/** `..`, also with the padding that some servers trim. */
const CLIMBS = /(?:^|\/)[\s"']*\.\.[.\s"']*(?:\/|$)/;
/** The lookbehind keeps the search linear in a long run of padding. */
const PADDING = /^[\s"']+|(?<![.\s"'])[.\s"']+$/g;
/** At the start of a value, these take the place of what it is joined to: a root, a home, a drive or a URL's scheme. */
const NOT_RELATIVE = /^[\s"']*(?:\.\/)*(?:[/~]|[a-z][a-z\d+.-]*:|[a-z]\|)/i;
/** In a URL: the end of the path, or what some servers decode into a dot or a slash. */
const NOT_IN_URL_PATH = /[?#]|%(?:c[01]|[ef]0%80|u[\da-f]{4})/i;
/** Some servers drop what follows these in a name, so `..;a` is `..`. */
const NAME_ENDS = /[;?#]/g;
const INVISIBLE = /\p{Cf}/gu;
const PARAMETERS = /(?:;|%3b)[^/]*/gi;
/**
 * Unicode's own limit for a stream of text (UAX 15). Normalizing a run costs the square of its length.
 * @limit Combining marks in a row, in a path that a condition tests. More deny the call.
 */
const MAX_MARKS = 30;
/** The last two are letters that normalize to marks. */
const MARKS = /[\p{M}\uff9e\uff9f]+/gu;

function normalized(path: string): string | undefined {
  return path.match(MARKS)?.some((run) => run.length > MAX_MARKS) ? undefined : path.normalize("NFKC");
}

/**
 * The names along an absolute path; nothing if servers could differ on where it leads. That holds for every `..`,
 * since the name before it may be a link.
 */
export function segmentsOf(path: string): string[] | undefined {
  if (!path.startsWith("/") || path.length > MAX_PATH_LENGTH) return undefined;
  const folded = normalized(path);
  if (folded === undefined || AMBIGUOUS.test(folded) || CLIMBS.test(folded)) return undefined;
  return path.split("/").filter((segment) => segment !== "" && segment !== ".");
}

/** The names as a server may read them that decodes escapes, trims padding, or ignores case and Unicode form. */
function looseSegmentsOf(path: string): string[] | undefined {
  return segmentsOf(normalized(unescape(path)) ?? "")
    ?.map((name) => foldCase(name.replace(PADDING, "")))
    .filter((name) => name !== "" && name !== ".");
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

/** Whether the path stays below whatever a server joins it to, be that a folder or a URL. */
export function isPlainRelative(path: string): boolean {
  if (path.length >= MAX_PATH_LENGTH) return false;
  return [...new Set([path, unescape(path)])].every((reading) => {
    const folded = normalized(reading)?.replace(INVISIBLE, "");
    if (folded === undefined) return false;
    if (NOT_IN_URL_PATH.test(reading) || NOT_RELATIVE.test(folded) || folded.includes("//")) return false;
    return segmentsOf(`/${reading}`) !== undefined && !CLIMBS.test(folded.replace(NAME_ENDS, "/"));
  });
}

/** `pathWithin`, for paths and a directory that are relative to a place which only the server knows. */
export function relativePathWithin(paths: readonly string[], directory: string): Within {
  if (!isPlainRelative(directory)) throw new Error("the directory is not a plain relative path");
  if (!paths.every(isPlainRelative)) return undefined;
  const within = (read: (path: string) => string): Within =>
    pathWithin(
      paths.map((path) => read(`/${path}`)),
      read(`/${directory}`),
    );
  const isWithin = within((path) => path);
  if (paths.every((path) => path.search(PARAMETERS) < 0)) return isWithin;
  return within((path) => path.replace(PARAMETERS, "")) === isWithin ? isWithin : undefined;
}
