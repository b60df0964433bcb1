import { isRecord } from "../../../crds/schema.ts";
import { LeftOut } from "../entry.ts";
import { shownName } from "../sensitive.ts";

/** People write ports and switches without quotes. */
function asText(value: unknown, key: string): string {
  if (typeof value === "string") return value;
  if (typeof value === "number" || typeof value === "boolean" || typeof value === "bigint") return String(value);
  throw new LeftOut(`${shownName(key)} must be text`);
}

/** Reads the fields of one object, and knows which were never asked for. Null counts as absent. */
export class Fields {
  readonly #unread: Map<string, unknown>;

  constructor(value: Record<string, unknown>) {
    this.#unread = new Map(Object.entries(value).filter(([, member]) => member !== null));
  }

  /** The first of these spellings that is there. */
  take(...keys: string[]): unknown {
    const key = keys.find((one) => this.#unread.has(one)) ?? "";
    const value = this.#unread.get(key);
    this.#unread.delete(key);
    return value;
  }

  text(key: string, ...others: string[]): string | undefined {
    const value = this.take(key, ...others);
    return value === undefined ? undefined : asText(value, key);
  }

  list(key: string, ...others: string[]): string[] | undefined {
    const value = this.take(key, ...others);
    if (value === undefined) return undefined;
    if (!Array.isArray(value)) throw new LeftOut(`${key} must be a list`);
    return value.map((item) => asText(item, key));
  }

  object(key: string, ...others: string[]): Record<string, unknown> {
    const value = this.take(key, ...others) ?? {};
    if (!isRecord(value)) throw new LeftOut(`${key} must be an object`);
    return value;
  }

  texts(key: string, ...others: string[]): Record<string, string> {
    const members = Object.entries(this.object(key, ...others)).filter(([, value]) => value !== null);
    return Object.fromEntries(members.map(([name, value]) => [name, asText(value, name)]));
  }

  /** Empty lists and objects say nothing, so they do not count. */
  unread(): string[] {
    const isEmpty = (value: unknown): boolean => typeof value === "object" && Object.keys(value ?? {}).length === 0;
    return [...this.#unread].filter(([, value]) => !isEmpty(value)).map(([key]) => key);
  }
}
