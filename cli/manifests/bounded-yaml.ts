import { type CST, Lexer, type LineCounter, Parser } from "yaml";

/**
 * The parser keeps some hundreds of bytes for each token, and a token can be one byte.
 * @limit YAML tokens in a file of manifests. A file with more is an error.
 */
const MAX_TOKENS = 3_000_000;
/** @limit Levels of nesting in a manifest. */
const MAX_DEPTH = 256;

/** What the library's own parser gives, but it throws on a text that would cost too much. */
export function* boundedTokens(source: string, lines: LineCounter): Generator<CST.Token> {
  const parser = new Parser(lines.addNewLine);
  lines.addNewLine(0);
  let tokens = 0;
  for (const lexeme of new Lexer().lex(source)) {
    if (++tokens > MAX_TOKENS) throw new Error(`over the limit of ${MAX_TOKENS} YAML tokens a file; split it`);
    if (parser.stack.length > MAX_DEPTH)
      throw new Error(`line ${lines.linePos(parser.offset).line} is nested over the limit of ${MAX_DEPTH} levels`);
    yield* parser.next(lexeme);
  }
  yield* parser.end();
}
