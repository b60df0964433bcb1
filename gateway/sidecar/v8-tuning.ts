import { setFlagsFromString } from "node:v8";

/** V8 gives back what the start has used after about eight quiet seconds. */
const AFTER_THE_START_MS = 15_000;

/**
 * A flag stays only if it saves 5% of memory or CPU. Each figure is the cost of leaving it out, from three to ten new
 * sidecars under the benchmark's full policy, which took turns with sidecars that had it.
 */
const FLAGS = [
  // 29% more CPU a call in 4 sidecars of 10, where V8 takes each call's objects for long-lived ones.
  "--no-allocation-site-pretenuring",
  // 10% more CPU a call, if a full collection after exactly six requests turns Node's responses into dictionaries.
  "--fast-properties-soft-limit=64",
  // 26% more peak memory: the middle compiler's threads take memory that malloc never gives back.
  "--no-maglev",
  // 40% more peak memory with calls of 60 KB: the heap grows to four times what is alive before it is collected.
  "--heap-growing-percent=30",
  // 13% more idle memory without either of these, from optimizing undici's WebAssembly parser.
  "--no-wasm-dynamic-tiering",
  "--no-wasm-tier-up",
];

/** Call once the imports have loaded. On the command line these flags void Node's cache of its own compiled modules. */
export function tuneV8(): void {
  for (const flag of FLAGS) setFlagsFromString(flag);
  // Without it a later quiet spell can discard compiled code, and the next calls then take 2.8 times the CPU.
  setTimeout(() => setFlagsFromString("--no-memory-reducer-favors-memory"), AFTER_THE_START_MS).unref();
}
