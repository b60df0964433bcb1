import { RE2JS } from "re2js";
import { forgetStates, MAX_PATTERN_STEPS, regularExpression } from "../cel/regular-expression.ts";
import { remembered } from "../cel/remembered.ts";
import { spend } from "../cost.ts";
import type { Matcher, Span } from "./patterns.ts";

// RE2's DFA says quickly whether a text matches, and only its NFA says where. Finding every match can be quadratic
// even so, as with `a*b|a`, so the NFA pays for each character that it reads. The library has no hook for that.

const STEPS_PER_CHARACTER = 4;
const STEPS_PER_THREAD = 2;
/** Less than for a condition: a search reads every string, and their worst cases would use up a caller's share. */
const MAX_FLAT_STEPS = 2000;

export function startSearch(): void {
  forgetStates(MAX_FLAT_STEPS);
}

interface Threads {
  size: number;
  clear(): void;
}

interface Machine {
  q0: Threads;
  q1: Threads;
  step(threads: Threads, ...args: unknown[]): void;
}

/** What is used of the inside of re2js. */
interface Engine {
  prog: { start: number; inst: { op: number; out: number; arg: number }[] };
  executeEngine(...args: unknown[]): unknown;
  doExecuteNFA(...args: unknown[]): unknown;
  get(): Machine;
  put(machine: Machine): void;
}

const OP = { lastBranch: 2, fail: 5, match: 6, firstCharacter: 8 };

/** The fewest characters that a match takes, whatever stands around it. */
function minLengthOf({ start, inst }: Engine["prog"]): number {
  const seen = new Set<number>();
  for (let length = 0, reached = [start]; reached.length > 0; length++) {
    const next: number[] = [];
    for (const at of reached) {
      const instruction = inst[at];
      if (!instruction || instruction.op === OP.fail || seen.has(at)) continue;
      seen.add(at);
      if (instruction.op === OP.match) return length;
      (instruction.op >= OP.firstCharacter ? next : reached).push(instruction.out);
      if (instruction.op <= OP.lastBranch) reached.push(instruction.arg);
    }
    reached = next;
  }
  return Infinity;
}

/** Makes the program search with one NFA, which pays as it goes. */
function meter(program: RE2JS, engine: Engine): void {
  engine.executeEngine = (...args) => engine.doExecuteNFA(...args);
  program.test("");
  const machine = engine.get();
  const step = machine.step.bind(machine);
  machine.step = (threads, ...args) => {
    spend(STEPS_PER_CHARACTER + threads.size * STEPS_PER_THREAD);
    step(threads, ...args);
  };
  engine.put = () => {};
  engine.get = () => {
    // A search that was halted leaves its threads behind.
    machine.q0.clear();
    machine.q1.clear();
    return machine;
  };
}

function build(regex: string): Matcher | string {
  const program = RE2JS.compile(regex);
  const size = program.programSize();
  if (size > MAX_PATTERN_STEPS)
    return `it compiles to ${size} steps, over the limit of ${MAX_PATTERN_STEPS}; use smaller counts`;
  const engine = program.re2() as unknown as Engine;
  const minLength = minLengthOf(engine.prog);
  if (minLength === 0) return "it matches the empty text; make it need a character, as with + in place of *";
  if (minLength === Infinity) return "it can match no text";
  meter(program, engine);
  const whole = regularExpression(regex);
  return {
    minLength,
    test: (text) => whole.test(text),
    *spans(text): Generator<Span> {
      if (!whole.test(text)) return;
      for (const found = program.matcher(text); found.find(); ) yield { start: found.start(), end: found.end() };
    },
  };
}

/** The matcher for an RE2 expression, or why that is refused. */
export const regexMatcher = remembered(1024, (regex): Matcher | string => {
  if (!regex.isWellFormed()) return "it holds a lone surrogate";
  try {
    return build(regex);
  } catch (error) {
    return `${(error as Error).message}; write it in RE2's syntax, which has no lookaround and no backreferences`;
  }
});
