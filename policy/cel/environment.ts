import { type CelEnv, CelScalar, type CelValue, celEnv, celError, celFunc, isCelList } from "@bufbuild/cel";
import { spend } from "../cost.ts";
import { ITERATION, metered } from "./costs.ts";
import { hostWithin } from "./hosts.ts";
import { pathWithin, relativePathWithin } from "./paths.ts";
import { regularExpression } from "./regular-expression.ts";
import { STRING_FUNCTIONS } from "./strings.ts";
import type { Within } from "./within.ts";

const { BOOL, DOUBLE, DYN, STRING } = CelScalar;

const STEPS_PER_ITEM = 5;
const STEPS_PER_PATH_OR_URL = 150;
const STEPS_PER_PATH_CHARACTER = 6;

/** Any other type is an error, not `false`, so that it denies however the rule is phrased. */
function strings(value: CelValue): string[] {
  if (isCelList(value)) spend(value.size * STEPS_PER_ITEM);
  const items = isCelList(value) ? [...value] : [value];
  if (items.every((item) => typeof item === "string")) return items;
  throw new Error("expected a string or a list of strings");
}

export const WITHIN_FUNCTIONS = ["pathWithin", "relativePathWithin", "hostWithin"];
const UNREADABLE_PATH = "a path cannot be read for certain; send a plain absolute path, with no '..'";
const UNREADABLE_RELATIVE_PATH =
  "a path cannot be read for certain; send a plain relative path, with no leading '/' and no '..', '?' or '#'";
const UNREADABLE_URL = "a URL cannot be read for certain; send a plain http, https, ws or wss URL, with no user";

/** CEL drops an error when the other side of `||` or `&&` settles the result, so this is kept outside it. */
let unreadable: string | undefined;

/** Runs programs, and says why a path or URL that they were given cannot be read, if one cannot. */
export function noteUnreadable<T>(run: () => T): { result: T; unreadable: string | undefined } {
  unreadable = undefined;
  return { result: run(), unreadable };
}

function payForEach(items: string[], stepsFor: (item: string) => number): void {
  for (const item of items) spend(STEPS_PER_PATH_OR_URL + stepsFor(item));
}

function arePathsWithin(paths: string[], directory: string): Within {
  payForEach(paths, (path) => (path.length + directory.length) * STEPS_PER_PATH_CHARACTER);
  return pathWithin(paths, directory);
}

function areRelativePathsWithin(paths: string[], directory: string): Within {
  payForEach(paths, (path) => STEPS_PER_PATH_OR_URL + (path.length + directory.length) * 2 * STEPS_PER_PATH_CHARACTER);
  return relativePathWithin(paths, directory);
}

function areHostsWithin(urls: string[], patterns: string[]): Within {
  payForEach(urls, (url) => url.length / 4 + patterns.length * STEPS_PER_ITEM);
  return hostWithin(urls, patterns);
}

type AreWithin = (items: string[]) => Within;
/** Gives the function's result for a list that can be read, and that is or is not wholly within. */
type Answer = (isWithin: boolean, items: string[], areWithin: AreWithin) => boolean;

const NO_ANSWER = celError("no answer");

function environment(answer: Answer): CelEnv {
  const within = (value: CelValue, areWithin: AreWithin, why: string): boolean => {
    const items = strings(value);
    const isWithin = areWithin(items);
    if (isWithin !== undefined) return answer(isWithin, items, areWithin);
    unreadable ??= why;
    throw NO_ANSWER;
  };
  const unmetered = celEnv({
    re2: { compile: regularExpression },
    funcs: [
      ...STRING_FUNCTIONS,
      celFunc(ITERATION, [DOUBLE, BOOL], BOOL, (steps, goesOn) => {
        spend(steps);
        return goesOn;
      }),
      celFunc("pathWithin", [DYN, STRING], BOOL, (paths, directory) =>
        within(paths, (items) => arePathsWithin(items, directory), UNREADABLE_PATH),
      ),
      celFunc("relativePathWithin", [DYN, STRING], BOOL, (paths, directory) =>
        within(paths, (items) => areRelativePathsWithin(items, directory), UNREADABLE_RELATIVE_PATH),
      ),
      celFunc("hostWithin", [DYN, DYN], BOOL, (urls, hosts) => {
        const patterns = strings(hosts);
        return within(urls, (items) => areHostsWithin(items, patterns), UNREADABLE_URL);
      }),
    ],
  });
  return metered(unmetered);
}

/** A list that is only partly within is an error: `false` would let it past a rule that names what is closed. */
export const ENVIRONMENT = environment((isWithin, items, areWithin) => {
  if (!isWithin && items.length > 1 && items.some((item) => areWithin([item]))) throw NO_ANSWER;
  return isWithin;
});

/** Here such a list is simply not within. */
export const WHOLE_LISTS = environment((isWithin) => isWithin);

/** Here no answer ends a loop or settles `||` or `&&`, so the paths and URLs after it are read too. */
export const NO_SHORT_CIRCUIT = environment(() => {
  throw NO_ANSWER;
});
