// The package's main file loads its parts in a way that a bundler cannot follow, so package.json gives it another.
import { getNodeValue, parseTree, printParseErrorCode, visit } from "#jsonc-parser";
import { parse, TomlError } from "smol-toml";
import { shownName } from "../sensitive.ts";

/** @limit Levels of nesting in a file that `hangar import` reads. */
const MAX_DEPTH = 64;
const CODE_FENCE = /^[ \t]*```\w*[ \t]*$/gm;
const TOML_START = /^[ \t]*(\[[ \t]*["']?)?mcp_?servers["']?[ \t]*[.=\]]/im;
/** A README often shows one member of an object, without the braces around it. */
const BARE_MEMBER = /^(?:\s|\/\/.*\n)*"/;
const SERVER_LISTS = ["mcpServers", "servers"];

/** The libraries' own messages quote the text, which may hold a secret. */
function syntaxError(line: number, column: number, what: string): Error {
  return new Error(`line ${line}, column ${column}: ${what}`);
}

function pastedHint(text = ""): string {
  return /[^\0-~]/.test(text) ? "; type this line again with straight quotes and plain spaces" : "";
}

function parseToml(text: string): unknown {
  try {
    return parse(text, { maxDepth: MAX_DEPTH, integersAsBigInt: "asNeeded" });
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    const { line, column } = error;
    const hint = pastedHint(text.split("\n")[line - 1]) || "; write a Windows path in single quotes, and each key once";
    throw syntaxError(line, column, `not valid TOML${hint}`);
  }
}

function parseJson(written: string, warn: (message: string) => void): unknown {
  // The added line keeps the columns as they are.
  const [text, firstLine] = BARE_MEMBER.test(written) ? [`{\n${written}\n}`, 0] : [written, 1];
  const options = { allowTrailingComma: true };
  const open: Set<string>[] = [];
  const begin = (_offset: number, _length: number, line: number, column: number): void => {
    if (open.push(new Set()) > MAX_DEPTH)
      throw syntaxError(line + firstLine, column + 1, `nested over the limit of ${MAX_DEPTH} levels`);
  };
  const end = (): void => void open.pop();
  visit(
    text,
    {
      onObjectBegin: begin,
      onArrayBegin: begin,
      onObjectEnd: end,
      onArrayEnd: end,
      onObjectProperty: (key, _offset, _length, line, _column, pathOf) => {
        if (open.at(-1)?.has(key) && [...pathOf(), key].some((step) => SERVER_LISTS.includes(String(step))))
          warn(`line ${line + firstLine}: ${shownName(key)} is there twice; as in a client, only the last counts`);
        open.at(-1)?.add(key);
      },
      onError: (code, offset, _length, line, column) => {
        const what = printParseErrorCode(code)
          .replace(/\B[A-Z]/g, " $&")
          .toLowerCase();
        const hint = what.includes("escape") ? "; write each backslash twice" : pastedHint(text[offset]);
        throw syntaxError(line + firstLine, column + 1, `not valid JSON: ${what}${hint}`);
      },
    },
    options,
  );
  const tree = parseTree(text, [], options);
  return tree && getNodeValue(tree);
}

/** Reads TOML, or JSON with comments and trailing commas. No error quotes the text. */
export function parseConfig(file: string, written: string, warn: (message: string) => void): unknown {
  const text = written.replace(/\r\n?/g, "\n").replace(CODE_FENCE, "");
  if (text.trim() === "") throw new Error("is empty");
  return /\.toml$/i.test(file) || TOML_START.test(text) ? parseToml(text) : parseJson(text, warn);
}
