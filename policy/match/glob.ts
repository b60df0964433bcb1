import { LRUCache } from "lru-cache";
import { spend } from "../cost.ts";

type Range = readonly [low: number, high: number];
/** One character's worth of pattern. `?` is the negation of no ranges. */
interface CharacterSet {
  negated: boolean;
  ranges: Range[];
}
type Token = CharacterSet | "*";

function codePoint(character: string | undefined): number {
  return character?.codePointAt(0) ?? 0;
}

function rangesOf(members: string[]): Range[] {
  const ranges: Range[] = [];
  for (let at = 0; at < members.length; at++) {
    const low = codePoint(members[at]);
    if (members[at + 1] === "-" && at + 2 < members.length) at += 2;
    ranges.push([low, codePoint(members[at])]);
  }
  return ranges;
}

function tokenize(pattern: string): Token[] {
  const characters = Array.from(pattern);
  const tokens: Token[] = [];
  for (let at = 0; at < characters.length; at++) {
    const character = characters[at] ?? "";
    const negated = characters[at + 1] === "!";
    const first = at + (negated ? 2 : 1);
    // A `]` in first place is a member, and a `[` that is never closed is itself.
    const close = character === "[" ? characters.indexOf("]", first + 1) : -1;
    if (close >= 0) {
      tokens.push({ negated, ranges: rangesOf(characters.slice(first, close)) });
      at = close;
    } else if (character === "*") tokens.push("*");
    else if (character === "?") tokens.push({ negated: true, ranges: [] });
    else tokens.push({ negated: false, ranges: rangesOf([character]) });
  }
  return tokens;
}

function admits(set: CharacterSet, code: number): boolean {
  return set.ranges.some(([low, high]) => low <= code && code <= high) !== set.negated;
}

/** Only the latest star is ever widened, so the work is at most the pattern's length for each character. */
function matches<T>(tokens: Token[], name: T[], fits: (set: CharacterSet, item: T) => boolean): boolean {
  let token = 0;
  let at = 0;
  let afterStar = -1;
  let starEnd = 0;
  while (at < name.length) {
    const current = tokens[token];
    if (current === "*") {
      afterStar = ++token;
      starEnd = at;
    } else if (current && fits(current, name[at] as T)) {
      token++;
      at++;
    } else if (afterStar >= 0) {
      token = afterStar;
      at = ++starEnd;
    } else return false;
  }
  while (tokens[token] === "*") token++;
  return token === tokens.length;
}

/** True for a glob such as `[z-a]`, which would make a rule that does nothing. */
export function matchesNothing(pattern: string): boolean {
  return tokenize(pattern).some(
    (token) => token !== "*" && !token.negated && token.ranges.every(([low, high]) => low > high),
  );
}

function includesToken(outer: CharacterSet, inner: Token): boolean {
  if (inner === "*") return false;
  const isWithin = (ranges: Range[], others: Range[]): boolean =>
    ranges.every(([low, high]) => others.some(([from, to]) => from <= low && high <= to));
  if (inner.negated) return outer.negated && isWithin(outer.ranges, inner.ranges);
  if (!outer.negated) return isWithin(inner.ranges, outer.ranges);
  return inner.ranges.every(([low, high]) => outer.ranges.every(([from, to]) => high < from || to < low));
}

/** Finds a pattern that matches every name that a glob matches. It may miss one, but never gives a wrong one. */
export function widerGlobIn(patterns: readonly string[]): (glob: string) => string | undefined {
  const exact = new Set(patterns);
  const wild = [...exact].filter((text) => /[*?[]/.test(text)).map((text) => ({ text, tokens: tokenize(text) }));
  return (glob) => {
    if (exact.has(glob)) return glob;
    const inner = tokenize(glob);
    return wild.find(({ tokens }) => matches(tokens, inner, includesToken))?.text;
  };
}

/** Gives the first pattern that matches the whole name. */
export type GlobList = (name: string) => string | undefined;

const STEPS_PER_CHARACTER = 3;
const REMEMBERED_NAMES = 4096;
/** A caller chooses a URI, and a table of long ones would hold tens of megabytes for each list. */
const MAX_REMEMBERED_LENGTH = 256;

interface Answer {
  pattern?: string;
  /** Paid again when the answer is remembered, so that the count does not depend on earlier calls. */
  steps: number;
}

export function globList(patterns: readonly string[]): GlobList {
  if (patterns.length === 0) return () => undefined;
  const globs = patterns.map((pattern) => ({ pattern, tokens: tokenize(pattern) }));
  // With `max`, each list would allocate its whole table at once.
  const answers = new LRUCache<string, Answer>({ maxSize: REMEMBERED_NAMES, sizeCalculation: () => 1 });
  return (name) => {
    const known = answers.get(name);
    if (known) {
      spend(known.steps);
      return known.pattern;
    }
    const codes = Array.from(name, codePoint);
    const answer: Answer = { steps: 0 };
    const pay = (steps: number): void => {
      spend(steps);
      answer.steps += steps;
    };
    pay(codes.length * STEPS_PER_CHARACTER);
    answer.pattern = globs.find(({ tokens }) => {
      let comparisons = 0;
      const isMatch = matches(tokens, codes, (set, code) => {
        comparisons++;
        return admits(set, code);
      });
      pay(comparisons);
      return isMatch;
    })?.pattern;
    if (name.length <= MAX_REMEMBERED_LENGTH) answers.set(name, answer);
    return answer.pattern;
  };
}
