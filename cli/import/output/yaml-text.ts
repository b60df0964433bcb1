import { Document, isScalar, Scalar, visit } from "yaml";

/** The fields that are short enough to read on one line. */
const ONE_LINE = [
  "metadata",
  "package",
  "transport",
  "targetRef",
  "valueFrom",
  "gatewayRefs",
  "promptAccess",
  "resourceAccess",
];
const MAX_LIST_ON_ONE_LINE = 140;

/**
 * A document that means the same in YAML 1.1, which kubectl reads, and in 1.2. Nothing invisible is left unescaped.
 * Each of `comments` stands above the field with that path.
 */
export function yamlText(value: object, comments: Record<string, string> = {}): string {
  const document = new Document(value, { compat: "yaml-1.1", aliasDuplicateObjects: false });
  visit(document, {
    Scalar: (_key, node) => {
      if (typeof node.value === "string" && !/^[A-Za-z][\w./-]*$/.test(node.value)) node.type = Scalar.QUOTE_DOUBLE;
    },
    Seq: (_key, node) => {
      if (node.items.every(isScalar) && node.items.join(", ").length <= MAX_LIST_ON_ONE_LINE) node.flow = true;
    },
    Pair: (_key, { key, value: member }, ancestors) => {
      if (!isScalar(key)) return;
      if (ONE_LINE.includes(String(key.value)) && !isScalar(member)) Object.assign(member as object, { flow: true });
      const path = [...ancestors.flatMap((node) => ("key" in node ? [String(node.key)] : [])), String(key.value)].join(
        ".",
      );
      key.commentBefore = comments[path]?.replace(/^/gm, " ");
    },
  });
  const text = document.toString({ lineWidth: 0, flowCollectionPadding: false, doubleQuotedAsJSON: true });
  const escaped = (character: string): string => `\\U${character.codePointAt(0)?.toString(16).padStart(8, "0")}`;
  return text.replace(/(?![ \n])[\p{C}\p{Z}]/gu, escaped);
}
