import { messageOf } from "../../../lib/logger.ts";
import { SerialQueue } from "../../run/state/serial-queue.ts";
import { LeftOut } from "../entry.ts";
import { holdsToken } from "../sensitive.ts";
import type { WantedPackage } from "../unwrap/runners.ts";
import { type ImageFacts, imageFacts } from "./image.ts";
import { newestVersion, type Registries, writtenVersion } from "./versions.ts";

export const LOOKUP_SECONDS = 60;
const AT_ONCE = 4;

/** Asks registries, a few questions at a time and each only once. */
export class Lookups {
  /** Whether a package's version could not be found, so that nothing should be written. */
  hasFailed = false;
  readonly #registries: Registries;
  readonly #deadlineMs: number;
  readonly #answers = new Map<string, Promise<unknown>>();
  readonly #queues: SerialQueue[] = [];
  /** Registries that let a deadline pass. They are not asked again. */
  readonly #silent = new Set<string>();

  constructor(registries: Registries, deadlineMs = LOOKUP_SECONDS * 1000) {
    this.#registries = registries;
    this.#deadlineMs = deadlineMs;
  }

  #once<T>(registry: string, question: string, lookUp: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const key = `${registry} ${question}`;
    const known = this.#answers.get(key);
    if (known) return known as Promise<T>;
    const run = async (): Promise<T> => {
      const signal = this.#silent.has(registry) ? AbortSignal.abort() : AbortSignal.timeout(this.#deadlineMs);
      try {
        signal.throwIfAborted();
        return await lookUp(signal);
      } catch (error) {
        if (!signal.aborted) throw error;
        this.#silent.add(registry);
        throw new Error(`the registry gave no answer within ${this.#deadlineMs / 1000} s`);
      }
    };
    const answer = (this.#queues[this.#answers.size % AT_ONCE] ??= new SerialQueue()).run(run);
    this.#answers.set(key, answer);
    return answer;
  }

  /** The package as `spec.package` names it. */
  async exactPackage(wanted: WantedPackage): Promise<string> {
    const { ecosystem, name } = wanted;
    // A key that stands where the package should is not sent to a registry.
    if (holdsToken(name) && !name.startsWith("@"))
      throw new LeftOut("its package's name looks like a key; check the order of its args");
    const separator = ecosystem === "npm" ? "@" : "==";
    try {
      const lookUp = (signal: AbortSignal): Promise<string> => newestVersion(wanted, this.#registries, signal);
      return (
        name + separator + (writtenVersion(wanted) ?? (await this.#once(ecosystem, `${name} ${wanted.wanted}`, lookUp)))
      );
    } catch (error) {
      this.hasFailed = true;
      const flag = ecosystem === "npm" ? "--npm-registry" : "--pypi-index";
      throw new LeftOut(
        `no version of ${name} was found: ${messageOf(error)}; write ${name}${separator}VERSION in the file, or use ${flag}`,
      );
    }
  }

  image(image: string): Promise<ImageFacts | { failure: string }> {
    const [registry = ""] = image.split("/");
    return this.#once(registry, image, (signal) => imageFacts(image, signal)).catch((error: unknown) => ({
      failure: messageOf(error),
    }));
  }
}
