import { parse } from "@bufbuild/cel";
import type { Concealed } from "../../lib/record/redact.ts";
import { namedKeysOf } from "../../policy/cel/named-keys.ts";
import { remembered } from "../../policy/cel/remembered.ts";
import { type Expr, lookupOf, nameOf, nodesOf } from "../../policy/cel/syntax.ts";
import type { Evidence } from "./evidence.ts";

export const LACKS = {
  arguments: "the arguments",
  concealed: "a concealed part of the arguments",
  groups: "the caller's groups",
  credential: "the caller's credential",
  definition: "the tool's definition",
  pastDefinition: "the tool's definition at the time, which was not the one in --tools",
} as const;

/** The keys that are looked up in a variable. Nothing if it is also used in another way, which may read any. */
function keysOf(nodes: Expr[], variable: string): string[] | undefined {
  const keys = nodes.map(lookupOf).flatMap((lookup) => (nameOf(lookup?.holder) === variable && lookup?.key) || []);
  return keys.length === nodes.filter((node) => nameOf(node) === variable).length ? keys : undefined;
}

const readsOf = remembered(16_384, (when) => {
  const { expr } = parse(when);
  const nodes = nodesOf(expr);
  const hasLoop = nodes.some(({ exprKind }) => exprKind.case === "comprehensionExpr");
  return {
    argumentKeys: keysOf(nodes, "args"),
    // Such a rule fails on a long list or a misspelt key anywhere in the arguments.
    mindsShape: hasLoop || namedKeysOf(expr).anywhere.length > 0,
    groups: keysOf(nodes, "caller")?.includes("groups") ?? true,
    annotations: keysOf(nodes, "tool")?.includes("annotations") ?? true,
  };
});

function touches({ path, why }: Concealed, { argumentKeys, mindsShape }: ReturnType<typeof readsOf>): boolean {
  const top = path.split("/")[1]?.replaceAll("~1", "/").replaceAll("~0", "~");
  const isInText = why === "characters cut" || why.startsWith("secret pattern ");
  return top === undefined || !argumentKeys || argumentKeys.includes(top) || (mindsShape && !isInText);
}

/** What a CEL condition reads and the log does not hold. */
export function lackOf(when: string, evidence: Evidence): string | undefined {
  const { concealed, hasGroups, definitions, hadOtherDefinition } = evidence;
  const reads = readsOf(when);
  if (reads.annotations && !definitions) return hadOtherDefinition ? LACKS.pastDefinition : LACKS.definition;
  if (reads.groups && !hasGroups) return LACKS.groups;
  if (reads.argumentKeys?.length === 0) return undefined;
  if (!concealed) return LACKS.arguments;
  return concealed.some((place) => touches(place, reads)) ? LACKS.concealed : undefined;
}
