import { sha256 } from "../policy/hash.ts";

/** The field or file that keeps a key once another has taken its place. Earlier records are checked with it. */
export function replacedKeyName(name: string, key: string): string {
  return `${name}.replaced-${sha256(key).slice(0, 16)}`;
}
