import { standardError } from "../lib/stderr.ts";

/** Text from a manifest or a file name cannot move the cursor, or start a line of its own. */
export function printable(line: string): string {
  return line.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);
}

/** One line for the person at the terminal. Standard output is kept for results. */
export function say(line: string): void {
  standardError.write(`${printable(line)}\n`);
}

/** JSON in which nothing invisible is left unescaped. */
export function jsonText(value: unknown): string {
  const escaped = (character: string): string =>
    character.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
  return JSON.stringify(value, null, 2).replace(/(?!\n)[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, escaped);
}

export function printJson(value: unknown): void {
  console.log(jsonText(value));
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}
