/** What a reader does with one fenced block, or with one command of a `console` block. */
export interface Step {
  /** `<page>:<line>` of its block. */
  where: string;
  /** The command, or the block's content. */
  text: string;
  kind: "file" | "command" | "unmarked";
  file?: string;
  /** The output that the guide shows. */
  shown?: string;
  fails?: boolean;
  keepsRunning?: boolean;
}

const MARK = /^(fails|background|file=.+)$/;
export const HANGAR_RUN = /^(\w+=\S* )*hangar run (?!.*--help)/m;

function stepsOfBlock(where: string, info: string, text: string): Step[] {
  const [language, ...marks] = info.trim().split(/ +/);
  const unknown = marks.find((mark) => !MARK.test(mark));
  if (unknown) throw new Error(`${where}: ${unknown} is not a mark; use file=PATH, fails or background`);
  const file = marks.find((mark) => mark.startsWith("file="))?.slice("file=".length);
  if (file) return [{ where, text, kind: "file", file }];
  if (language === "text" || language === "mermaid") return [];
  const command = (line: string, isLast: boolean): Step => {
    const fails = isLast && marks.includes("fails");
    const keepsRunning = !fails && ((isLast && marks.includes("background")) || HANGAR_RUN.test(line));
    return { where, text: line, kind: "command", fails, keepsRunning };
  };
  if (language === "sh" || language === "bash") {
    // What follows a `hangar run` is typed in another terminal.
    const parts = text.split(/^((?:\w+=\S* )*hangar run (?:.*\\\n)*.*\n)/m).filter((part) => part.trim());
    return parts.map((part, at) => command(part, at === parts.length - 1));
  }
  if (language !== "console" || !text.startsWith("$ ")) return [{ where, text, kind: "unmarked" }];
  const prompts = text.split(/^\$ /m).slice(1);
  return prompts.map((prompt, at) => {
    const [, line, shown] = /^([^]*?)(?<!\\)\n([^]*)$/.exec(prompt)!;
    return { ...command(line, at === prompts.length - 1), shown };
  });
}

export function stepsOf(page: string, markdown: string): Step[] {
  return [...markdown.matchAll(/^( *)(`{3,})(.*)\n([^]*?)^\1\2$/gm)].flatMap((match) => {
    const [, indent, , info, text] = match;
    const line = markdown.slice(0, match.index).split("\n").length;
    return stepsOfBlock(`${page}:${line}`, info, text.replace(new RegExp(`^${indent}`, "gm"), ""));
  });
}

/** `…` stands for one word, or on a line of its own for any lines. */
export function patternOf(shown: string): string {
  const lines = (part: string) => part.split("…").map(RegExp.escape).join("\\S+");
  return shown
    .split(/^ *…\n/m)
    .map(lines)
    .join("(?:.*\\n)*");
}
