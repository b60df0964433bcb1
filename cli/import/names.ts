import { RESERVED_PREFIX } from "../../policy/flat-names.ts";

export const GATEWAY_NAME = "main";
const MAX_NAME_LENGTH = 40;
/** Editors put their own name for the server before a tool's, and Cursor allows 60 characters for both. */
const MAX_PREFIX_LENGTH = 16;

/** The name, or else the first of `name-2`, `name-3`… that is free. It is then taken. */
export function claim(taken: Set<string>, name: string, separator = "-"): string {
  let free = name;
  for (let number = 2; taken.has(free); number++) free = `${name}${separator}${number}`;
  taken.add(free);
  return free;
}

function labelOf(text: string, maxLength: number): string {
  const words =
    text
      .normalize("NFKD")
      .replace(/\p{M}/gu, "")
      .toLowerCase()
      .match(/[a-z0-9]+/g) ?? [];
  const label = /^[a-z]/.test(words[0] ?? "") ? words.join("-") : ["server", ...words].join("-");
  return label.slice(0, maxLength).replace(/-$/, "");
}

/** Gives each server a DNS label and a prefix of its own. A prefix's only underscore is its end, so flat names cannot collide. */
export function namer(): (written: string) => { name: string; prefix: string } {
  const names = new Set([GATEWAY_NAME]);
  const prefixes = new Set([RESERVED_PREFIX.slice(0, -1)]);
  return (written) => {
    const name = claim(names, labelOf(written, MAX_NAME_LENGTH));
    const telling = name.split("-").filter((word) => word !== "mcp" && word !== "server");
    return { name, prefix: `${claim(prefixes, labelOf(telling.join("-") || name, MAX_PREFIX_LENGTH))}_` };
  };
}
