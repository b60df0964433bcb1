import { RE2JS } from "re2js";
import { spend } from "../cost.ts";
import { remembered } from "./remembered.ts";

// At worst a match costs the pattern's size for each character. Most cost far less, since RE2 builds a DFA as it reads
// and soon has every state that it needs. So a long match pays for the work that the engine does. The library has no
// hook for that, and two methods of its DFA are wrapped.

/** @limit Instructions of a policy's compiled regular expression. A larger one is refused. */
export const MAX_PATTERN_STEPS = 1000;

/** A match that costs no more than this at worst just pays that, and keeps the states of earlier calls. */
const MAX_FLAT_STEPS = 10_000;
/** In a long loop, the worst case would add up to far more than the work. */
const MAX_FLAT_MATCHES = 16;
const STEPS_PER_STATE = 200;
const STEPS_PER_STATE_INSTRUCTION = 4;
const STEPS_PER_NFA_INSTRUCTION = 2;
const STEPS_PER_ONE_PASS_CHARACTER = 4;
const SCANNED_CHARACTERS_PER_STEP = 8;

interface State {
  nfaStates: ArrayLike<number>;
}

/** What is used of the inside of re2js. */
interface Engine {
  onepass: object | null;
  /** Looks for the pattern's literals first, in `cost` scans. */
  prefilter: { cost: number } | null;
  dfa: {
    numClasses: number;
    clearCache(): void;
    /** Gives null when it gives up, after which the NFA reads the text. */
    match(...args: unknown[]): boolean | null;
    /** Builds a transition that is not in the cache. */
    stepOrReset(from: State, ...args: unknown[]): State | null;
  };
}

export interface RegularExpression {
  size: number;
  test(text: string): boolean;
}

const emptied = new Set<Engine>();
let flatMatches = 0;
let maxFlatSteps = MAX_FLAT_STEPS;

/** Each evaluation builds its own states, so that what it pays does not depend on earlier calls. */
export function forgetStates(flatSteps = MAX_FLAT_STEPS): void {
  if (emptied.size > 0) emptied.clear();
  flatMatches = 0;
  maxFlatSteps = flatSteps;
}

export const regularExpression = remembered(1024, (pattern): RegularExpression => {
  const program = RE2JS.compile(pattern);
  const size = program.programSize();
  const engine = program.re2() as unknown as Engine;
  const { dfa, onepass, prefilter } = engine;
  const match = dfa.match.bind(dfa);
  const stepOrReset = dfa.stepOrReset.bind(dfa);
  /** Of the text being matched, or 0 if it has been paid for. */
  let length = 0;

  dfa.match = (...args) => {
    spend(length);
    const result = match(...args);
    if (result === null) spend(length * size * STEPS_PER_NFA_INSTRUCTION);
    return result;
  };
  dfa.stepOrReset = (from, ...args) => {
    const to = stepOrReset(from, ...args);
    const instructions = from.nfaStates.length + (to?.nfaStates.length ?? 0);
    if (length > 0) spend(STEPS_PER_STATE + dfa.numClasses / 4 + instructions * STEPS_PER_STATE_INSTRUCTION);
    return to;
  };

  const payFor = (text: string): void => {
    const atWorst = text.length * size * STEPS_PER_STATE_INSTRUCTION;
    const isFlat = atWorst <= maxFlatSteps && !emptied.has(engine) && flatMatches++ < MAX_FLAT_MATCHES;
    length = isFlat ? 0 : text.length;
    if (isFlat) return spend(atWorst);
    if (!emptied.has(engine)) dfa.clearCache();
    emptied.add(engine);
    const scans = Math.max(1, prefilter?.cost ?? 0);
    spend(length * (scans / SCANNED_CHARACTERS_PER_STEP + (onepass ? STEPS_PER_ONE_PASS_CHARACTER : 0)));
  };

  return {
    size,
    test(text) {
      payFor(text);
      return program.test(text);
    },
  };
});
