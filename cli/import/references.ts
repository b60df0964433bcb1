import { isHarmless } from "./harmless.ts";
import { claim } from "./names.ts";
import { holdsToken, secretPart } from "./sensitive.ts";
import { substitute, variableName, variablesIn } from "./variables.ts";

/** Shorter values are too likely to be in a word by chance. */
const MIN_KNOWN_SECRET = 6;

export interface EnvVar {
  name: string;
  value?: string;
  valueFrom?: ValueFrom;
}

interface ValueFrom {
  secretKeyRef: { name: string; key: string; optional?: true };
}

/** One key of a server's Secret. */
export interface SecretValue {
  /** Absent while a variable that it needs is not set. */
  value?: string;
  unset: string[];
  /** The variables whose values it took from the environment. */
  taken: string[];
  isOptional: boolean;
}

/** In a pod's command, `$(NAME)` is a variable and `$$` is `$`. */
function escaped(text: string): string {
  return /\$[$(]/.test(text) ? text.replaceAll("$", "$$$$") : text;
}

/** Keeps one server's values in a Secret, and gives the references to them that its manifest holds. */
export class References {
  readonly secretName: string;
  readonly values = new Map<string, SecretValue>();
  readonly env: EnvVar[] = [];
  /** The keys of words that were kept out only because they are not plainly harmless. */
  readonly doubtful: string[] = [];
  readonly #keys = new Set<string>();
  readonly #environment: NodeJS.ProcessEnv;
  readonly #known: string[];

  /** `known` are texts that are secret wherever they appear. */
  constructor(secretName: string, environment: NodeJS.ProcessEnv, known: string[]) {
    this.secretName = secretName;
    this.#environment = environment;
    this.#known = known.filter((text) => text.length >= MIN_KNOWN_SECRET);
  }

  /** The text with its variables filled in from the environment. */
  filled(text: string, isOptional = false): SecretValue {
    const [unset, taken]: [string[], string[]] = [[], []];
    const value = substitute(text, ({ name, fallback }) => {
      const found = Object.hasOwn(this.#environment, name) ? this.#environment[name] : undefined;
      if (found) taken.push(name);
      else if (fallback === undefined) unset.push(name);
      return found || fallback;
    });
    return { value: unset.length > 0 ? undefined : value, unset, taken, isOptional };
  }

  store(wanted: string, value: SecretValue): ValueFrom {
    const key = claim(this.#keys, wanted, "_");
    this.values.set(key, value);
    return { secretKeyRef: { name: this.secretName, key, ...(value.isOptional && { optional: true }) } };
  }

  addVariable(name: string, value: SecretValue): void {
    const isEmpty = value.value === "";
    this.env.push(isEmpty ? { name, value: "" } : { name, valueFrom: this.store(name, value) });
  }

  /** A variable for a part of the command line. Its name is no setting that the server might read. */
  #argument(label: string, text: string): string {
    const valueFrom = this.store(
      `ARG_${variableName(holdsToken(label) ? "secret" : label).slice(0, 40)}`,
      this.filled(text),
    );
    this.env.push({ name: valueFrom.secretKeyRef.key, valueFrom });
    return valueFrom.secretKeyRef.key;
  }

  /** The words as a manifest holds them. Each is cut where what may be a secret starts, and the rest is a reference. */
  words(command: string[], args: string[]): string[] {
    const words = [...command, ...args];
    return words.map((word, index) => {
      const before = words[index - 1] ?? "";
      const [variable] = variablesIn(word);
      const isKnown = this.#known.some((secret) => word.includes(secret));
      const part = secretPart(word, before);
      const isSecret = part !== undefined || variable !== undefined || isKnown;
      if (!isSecret && (index < command.length || isHarmless(word, before))) return escaped(word);
      const flag = /^--[a-z-]+=/.exec(word)?.[0] ?? "";
      const start = isKnown ? 0 : (part?.start ?? flag.length);
      const place = flag || (/^--[a-z-]+$/.test(before) ? before : `${index - command.length + 1}`);
      const key = this.#argument(variable?.name ?? part?.name ?? (isKnown ? "secret" : place), word.slice(start));
      if (!isSecret) this.doubtful.push(key);
      return `${word.slice(0, start)}$(${key})`;
    });
  }
}
