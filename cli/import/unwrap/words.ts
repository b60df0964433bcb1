import { existsSync } from "node:fs";

const WINDOWS_PROGRAM = /^[A-Za-z]:[\\/][^"]*?\.(?:exe|cmd|bat)(?=\s|$)/i;

/** Splits a line at the spaces outside quotes. A backslash stays, since it is mostly part of a Windows path. */
export function splitLine(line: string): string[] {
  const words = line.match(/(?:"(?:\\"|[^"])*"|'[^']*'|\S)+/g) ?? [];
  return words.map((word) =>
    word.replace(/"((?:\\"|[^"])*)"|'([^']*)'/g, (_whole, double?: string, single?: string) =>
      double === undefined ? (single ?? "") : double.replaceAll('\\"', '"'),
    ),
  );
}

/** Some clients take a whole command line as `command`. A path with spaces in it is still one word. */
export function commandWords(written: string, args: string[]): string[] {
  const command = written.trim();
  const [program] = WINDOWS_PROGRAM.exec(command) ?? [];
  if (program) return [program, ...splitLine(command.slice(program.length))];
  const isPath =
    /^(\/|[A-Za-z]:\\)/.test(command) && (existsSync(command) || (args.length > 0 && !/\s-/.test(command)));
  return isPath ? [command] : splitLine(command);
}

/** `npx`, for `/usr/bin/npx` and `C:\nodejs\npx.cmd` alike. */
export function programName(word = ""): string {
  return (word.split(/[\\/]/).at(-1) ?? "").toLowerCase().replace(/\.(exe|cmd|bat|ps1)$/, "");
}

export interface Option {
  flag: string;
  value?: string;
}

/** Reads the options before the first other word. `takesValue` tells which are followed by one. */
export function leadingOptions(
  words: string[],
  takesValue: (flag: string) => boolean,
): { options: Option[]; rest: string[] } {
  const options: Option[] = [];
  let at = 0;
  for (let word = words[at]; word?.startsWith("-"); word = words[at]) {
    at++;
    if (word === "--") break;
    const [, flag = word, value] = /^(--[^=]+|-\w)=([^]*)$/.exec(word) ?? [];
    const short = word.slice(0, 2);
    if (value !== undefined) options.push({ flag, value });
    else if (/^-\w./.test(word) && takesValue(short) && !/^-[dit]+$/.test(word))
      options.push({ flag: short, value: word.slice(2) });
    else options.push({ flag, value: takesValue(flag) ? words[at++] : undefined });
  }
  return { options, rest: words.slice(at) };
}

/** Splits at the first `separator`. */
export function splitAt(text: string, separator: string): [string, string?] {
  const at = text.indexOf(separator);
  return at < 0 ? [text] : [text.slice(0, at), text.slice(at + separator.length)];
}
