import {
  Composer,
  type Document,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  type ParsedNode,
  type ScalarTag,
  visit,
  type YAMLError,
} from "yaml";
import type { Path } from "../../crds/schema.ts";
import { shown } from "../../crds/validate/suggest.ts";
import { messageOf } from "../../lib/logger.ts";
import { boundedTokens } from "./bounded-yaml.ts";
import type { ManifestFinding } from "./finding.ts";
import { pastedSpaceHint, pastedValues } from "./pasted-text.ts";

/** @limit YAML aliases in a manifest. */
const MAX_ALIASES = 1000;
const STANDARD_TAG = /^tag:yaml\.org,2002:[a-z]+$/;

interface Fault {
  offset: number;
  message: string;
}

export interface ParsedDocument {
  value: unknown;
  /** Its ranges count each line's end as one character. */
  root: ParsedNode | null;
  /** The line of a field or, if it is not written out, of the nearest one that holds it. */
  lineOf(path: Path): number;
}

/** kubectl reads these words as booleans, so a manifest that needs them quoted must fail here too. */
const wordBoolean: ScalarTag = {
  tag: "tag:yaml.org,2002:bool",
  default: true,
  test: /^(?:[yYnN]|[yY]es|YES|[nN]o|NO|[oO]n|ON|[oO]ff|OFF)$/,
  resolve: (word) => /^(y|on)/i.test(word),
};

function offsetOf(document: Document.Parsed, path: Path): number {
  let node: unknown = document.contents;
  let offset = document.contents?.range[0] ?? 0;
  for (const step of path) {
    if (isAlias(node)) node = node.resolve(document);
    const pair = isMap(node) ? node.items.find(({ key }) => isScalar(key) && String(key.value) === step) : undefined;
    const marker = isSeq(node) && typeof step === "number" ? node.items[step] : pair?.key;
    if (!isNode(marker)) break;
    offset = marker.range?.[0] ?? offset;
    node = pair ? pair.value : marker;
  }
  return offset;
}

/** YAML takes a leading `!` for a tag and drops it, which would turn a negated condition into its opposite. */
function strayTag(document: Document.Parsed, source: string): Fault | undefined {
  let fault: Fault | undefined;
  visit(document, {
    Value: (_key, { tag, range }) => {
      if (tag === undefined || STANDARD_TAG.test(tag)) return;
      const message = "YAML takes this ! for a tag, not as part of the text; put the whole value in quotes";
      fault ??= { offset: source.lastIndexOf("!", (range?.[0] ?? 0) - 1), message };
    },
  });
  return fault;
}

/** The library's own check for repeated keys takes quadratic time, and does not name the key. */
function firstFault(document: Document.Parsed, source: string): Fault | undefined {
  const error: YAMLError | undefined = document.errors[0] ?? document.warnings[0];
  if (error)
    return {
      offset: error.pos[0],
      message: `not valid YAML: ${error.message}${pastedSpaceHint(source, error.pos[0])}`,
    };
  let fault: Fault | undefined;
  let aliases = 0;
  visit(document, {
    Alias: (_key, alias) => {
      const offset = alias.range?.[0] ?? 0;
      if (++aliases > MAX_ALIASES) fault ??= { offset, message: `over the limit of ${MAX_ALIASES} aliases a document` };
      else if (!alias.resolve(document)) {
        fault ??= { offset, message: `no anchor ${shown(alias.source)}; put a glob that starts with * in quotes` };
      }
    },
    Map: (_key, { items }) => {
      const seen = new Set<string>();
      for (const { key } of items) {
        if (!isScalar(key) || typeof key.value === "symbol") continue;
        const name = String(key.value);
        const message = `the key ${shown(name)} is given twice; join the two, or put --- between two manifests`;
        if (seen.has(name)) fault ??= { offset: key.range?.[0] ?? 0, message };
        seen.add(name);
      }
    },
  });
  return fault;
}

/** Reads YAML, and so JSON too. Empty documents are left out. */
export function parseDocuments(
  file: string,
  text: string,
  { hasWordBooleans = true } = {},
): { documents: ParsedDocument[]; findings: ManifestFinding[]; warnings: ManifestFinding[] } {
  const lineCounter = new LineCounter();
  const lineAt = (offset: number): number => Math.max(1, lineCounter.linePos(offset).line);
  const documents: ParsedDocument[] = [];
  const findings: ManifestFinding[] = [];
  const warnings: ManifestFinding[] = [];
  let offset = 0;
  try {
    const customTags = hasWordBooleans ? [wordBoolean] : [];
    const options = { customTags, merge: true, uniqueKeys: false, logLevel: "error" } as const;
    // A lone CR ends a line in YAML but not for the library, which would let one comment swallow the whole file.
    const source = text.replace(/\r\n?/g, "\n");
    for (const document of new Composer(options).compose(boundedTokens(source, lineCounter))) {
      offset = offsetOf(document, []);
      const fault = strayTag(document, source) ?? firstFault(document, source);
      if (fault) findings.push({ severity: "error", file, line: lineAt(fault.offset), message: fault.message });
      for (const { offset: at, message } of fault ? [] : pastedValues(document))
        warnings.push({ severity: "warning", file, line: lineAt(at), message });
      const value: unknown = fault ? null : document.toJS({ maxAliasCount: MAX_ALIASES });
      if (value !== null)
        documents.push({ value, root: document.contents, lineOf: (path) => lineAt(offsetOf(document, path)) });
    }
  } catch (error) {
    findings.push({ severity: "error", file, line: lineAt(offset), message: `cannot be read: ${messageOf(error)}` });
  }
  return { documents, findings, warnings };
}
