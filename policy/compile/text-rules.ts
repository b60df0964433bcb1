import { BUILT_IN_GROUPS, MAX_PATTERNS } from "../../crds/egress-policy.ts";
import type { FieldProblem, Path } from "../../crds/schema.ts";
import { loadRegexMatcher } from "../match/load.cjs";
import { quote } from "../quote.ts";
import type { TextRules } from "../snapshot.ts";
import { united } from "./united.ts";

type Written = Partial<TextRules> | undefined;

/** Marks and records use these names already. */
const RESERVED_NAMES: readonly string[] = [...BUILT_IN_GROUPS, "credential"];

function faultOf(name: string, regex: string, earlier: ReadonlyMap<string, string>): [string, string] | undefined {
  if (RESERVED_NAMES.includes(name)) return ["name", "that name is built in; choose another"];
  if ((earlier.get(name) ?? regex) !== regex)
    return ["name", "another upstream gives that name to another regex; choose another"];
  if (!earlier.has(name) && earlier.size === MAX_PATTERNS)
    return ["name", `the policy is over the limit of ${MAX_PATTERNS} patterns; join some with |`];
  if (regex.endsWith("\n")) return ["regex", "it ends with a line break; in YAML write |- or >- in place of | or >"];
  if (regex.includes("\b")) return ["regex", "YAML has read \\b as a backspace; put the regex in single quotes"];
  const matcher = loadRegexMatcher().regexMatcher(regex);
  return typeof matcher === "string" ? ["regex", matcher] : undefined;
}

/** Each part comes with its place. A newer CRD may admit a group that this compiler does not know. */
export function* textRuleProblems(parts: [Written, Path][]): Generator<FieldProblem> {
  const regexes = new Map<string, string>();
  for (const [{ secretPatterns = [], patterns = [] } = {}, path] of parts) {
    for (const [place, group] of secretPatterns.entries()) {
      if (BUILT_IN_GROUPS.includes(group)) continue;
      const message = `${quote(group)} is not a secret group; use one of ${BUILT_IN_GROUPS.join(", ")}`;
      yield { path: [...path, "secretPatterns", place], message };
    }
    for (const [place, { name, regex }] of patterns.entries()) {
      const [field, fault] = faultOf(name, regex, regexes) ?? [];
      if (field) yield { path: [...path, "patterns", place, field], message: `pattern ${quote(name)}: ${fault}` };
      if (!regexes.has(name) && regexes.size === MAX_PATTERNS) return;
      regexes.set(name, regex);
    }
  }
}

/** `patterns` is absent when unused, so that a policy without them keeps its id. */
export function compileTextRules(parts: Written[]): TextRules {
  const byName = new Map(
    parts.flatMap((part) => part?.patterns ?? []).map(({ name, regex }) => [name, { name, regex }]),
  );
  const patterns = [...byName.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
  return {
    secretPatterns: united(parts.map((part) => part?.secretPatterns)),
    ...(patterns.length > 0 && { patterns }),
  };
}
