import { isDeepStrictEqual } from "node:util";
import { isAlias, isCollection, isMap, isNode, isScalar, isSeq, type Pair, type ParsedNode, type YAMLMap } from "yaml";
import { isRecord, type Path } from "../../crds/schema.ts";
import { formatPath } from "../../policy/compile/rule-set.ts";
import { BLOCK_STYLE, type EntryStyle, entryLines, type Fields, flowMap, quoted } from "./field-text.ts";
import { parseDocuments } from "./documents.ts";

// Edits the text of a YAML or JSON file by the parser's ranges, so that all else stays byte for byte.

/** The file cannot be edited without changing more than was asked. */
export class UnsafeEdit extends Error {}

interface Edit {
  start: number;
  end: number;
  text: string;
}

/** The file's text with LF for each line's end, as the parser's ranges count it. */
interface Source {
  text: string;
  isJson: boolean;
}

type ParsedPair = Pair<ParsedNode, ParsedNode | null>;

/** What YAML would read as text with no quotes, of the digests that are written here. */
const PLAIN = /^(?!\d+(e\d+)?$|0b[01]+$)(none|(full:)?[\da-f]+)$/;

const insertion = (at: number, text: string): Edit => ({ start: at, end: at, text });
const lineBefore = (text: string, at: number): string => text.slice(text.lastIndexOf("\n", at - 1) + 1, at);
const restOfLine = (text: string, at: number): string => text.slice(at).split("\n", 1)[0] ?? "";
const indentAt = (text: string, at: number): string => /^[ \t]*/.exec(lineBefore(text, at))?.[0] ?? "";

function pairIn({ items }: YAMLMap.Parsed, name: string | number): ParsedPair | undefined {
  return items.find(({ key }) => isScalar(key) && String(key.value) === name);
}

/** Where a node's last value ends. The range of a block collection may take in comments that follow it. */
function endOf(node: ParsedNode | ParsedPair): number {
  if (!isNode(node)) return endOf(node.value ?? node.key);
  const last = isCollection(node) && !node.flow ? node.items.at(-1) : undefined;
  return last ? endOf(last) : node.range[1];
}

/** Adds lines after the one on which something ends at `end`. */
function linesAfter(text: string, end: number, lines: string[], indent: string): Edit {
  const at = text[end - 1] === "\n" ? end - 1 : end + restOfLine(text, end).length;
  return insertion(at, lines.map((line) => `\n${indent}${line}`).join(""));
}

function additions({ text, isJson }: Source, map: YAMLMap.Parsed, fields: Fields, parent: EntryStyle): Edit[] {
  const last = map.items.at(-1);
  if (!last) {
    const [open] = map.range;
    const written = flowMap(fields, { ...parent, isFlow: true }).join(`\n${indentAt(text, open)}`);
    return [insertion(open + 1, written.slice(1, -1))];
  }
  const style = styleOf({ text, isJson }, map, parent);
  const [end, lines] = [endOf(last), entryLines(fields, style)];
  if (style.isOneLine) return [insertion(end, `, ${lines.join("")}`)];
  const indent = indentAt(text, last.key.range[0]);
  if (!map.flow) return [linesAfter(text, end, lines, indent)];
  // A comment stays beside the entry that it is about.
  const [rest, comma] = /^[ \t]*(,)?[ \t]*(?:#.*)?$/.exec(restOfLine(text, end)) ?? [];
  if (rest === undefined) return [insertion(end, `,${lines.map((line) => `\n${indent}${line}`).join("")}`)];
  const added = linesAfter(text, end, lines, indent);
  return comma ? [{ ...added, text: `${added.text},` }] : [insertion(end, ","), added];
}

/** New entries look like the map's last one. */
function styleOf({ text, isJson }: Source, map: YAMLMap.Parsed, parent: EntryStyle): EntryStyle {
  const key = map.items.at(-1)?.key;
  if (!key) return parent;
  const [isFlow, indent] = [map.flow === true, indentAt(text, key.range[0])];
  return {
    isJson,
    isFlow,
    isOneLine: isFlow && lineBefore(text, key.range[0]) !== indent,
    quotesFields: isScalar(key) && key.type === "QUOTE_DOUBLE",
    indent,
    step: indent.slice(parent.indent.length) || parent.step,
  };
}

function replacement(source: Source, node: ParsedNode, value: string | Fields, style: EntryStyle): Edit {
  const [start, end] = node.range;
  if (typeof value === "string") {
    const type = isScalar(node) ? node.type : undefined;
    const isPlain = type === "PLAIN" && PLAIN.test(value);
    return {
      start,
      end,
      text: isPlain ? value : type === "QUOTE_SINGLE" ? `'${value}'` : quoted(value, source.isJson),
    };
  }
  if (start === end && !style.isFlow)
    return linesAfter(source.text, end, entryLines(value, style), style.indent + style.step);
  return { start, end, text: flowMap(value, { ...style, isFlow: true }).join(`\n${style.indent}`) };
}

function refusal(path: Path, node: unknown): UnsafeEdit {
  const why = isAlias(node)
    ? `is the alias *${node.source}, so a change would reach all that share it`
    : "comes from a merge key, or is written in a form that is not edited";
  return new UnsafeEdit(`${formatPath(path)} ${why}; write it out in full`);
}

function editsIn(source: Source, map: YAMLMap.Parsed, fields: Fields, parent: EntryStyle, path: Path): Edit[] {
  const style = styleOf(source, map, parent);
  const edits = [...fields].flatMap(([name, value]) => {
    const node = pairIn(map, name)?.value;
    if (node === undefined) return [];
    if (isMap(node) && typeof value !== "string") return editsIn(source, node, value, style, [...path, name]);
    const isReplaceable =
      typeof value === "string"
        ? isAlias(node) || (isScalar(node) && !node.type?.startsWith("BLOCK"))
        : isScalar(node) && node.value === null;
    if (!node || !isReplaceable) throw refusal([...path, name], node);
    return [replacement(source, node, value, style)];
  });
  const missing = new Map([...fields].filter(([name]) => !pairIn(map, name)));
  return missing.size > 0 ? [...edits, ...additions(source, map, missing, parent)] : edits;
}

/** Edits at one place keep their order, in which inner maps come first. */
function applied(text: string, edits: Edit[]): string {
  const newline = /\r\n?|\n/.exec(text)?.[0] ?? "\n";
  const crlfs = [...text.matchAll(/\r\n/g)].map(({ index }, before) => index - before);
  const inText = (offset: number): number => offset + crlfs.findLastIndex((at) => at < offset) + 1;
  let [result, from] = ["", 0];
  for (const edit of edits.toSorted((a, b) => a.start - b.start)) {
    result += text.slice(from, inText(edit.start)) + edit.text.replaceAll("\n", newline);
    from = inText(edit.end);
  }
  return result + text.slice(from);
}

/** A copy, which shares with `value` only what is not changed. */
function withFields(value: unknown, [step, ...path]: Path, fields: Fields | string): unknown {
  if (typeof fields === "string") return fields;
  if (Array.isArray(value) && typeof step === "number") return value.with(step, withFields(value[step], path, fields));
  const entries = new Map(isRecord(value) ? Object.entries(value) : []);
  for (const [name, inner] of step === undefined ? fields : [[String(step), fields] as const])
    entries.set(name, withFields(entries.get(name), path, inner));
  return Object.fromEntries(entries);
}

function isJsonText(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** Sets fields of the map at `path`, whose first step is the index of a document. `text` has no byte order mark. */
export function setFields(text: string, path: Path, fields: Fields): string {
  const { documents } = parseDocuments("", text);
  const source = { text: text.replace(/\r\n?/g, "\n"), isJson: isJsonText(text) };
  const [index, ...steps] = path;
  let node = documents[Number(index)]?.root;
  let style: EntryStyle = BLOCK_STYLE;
  for (const [depth, step] of steps.entries()) {
    if (isMap(node)) {
      style = styleOf(source, node, style);
      node = pairIn(node, step)?.value;
    } else if (isSeq(node)) node = node.items[Number(step)];
    if (!isCollection(node)) throw refusal(steps.slice(0, depth + 1), node);
  }
  if (!isMap(node)) throw refusal(steps, node);
  const edited = applied(text, editsIn(source, node, fields, style, steps));

  const after = parseDocuments("", edited);
  const [was, is] = [documents, after.documents].map((all) => all.map(({ value }) => value));
  if (after.findings.length > 0 || !isDeepStrictEqual(is, withFields(was, path, fields)))
    throw new UnsafeEdit(
      "the edit would change more than these fields, as when an anchor or a merge key shares them; write them out in full",
    );
  return edited;
}
