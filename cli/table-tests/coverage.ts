import type { Path } from "../../crds/schema.ts";
import type { AnyPolicy } from "../../policy/compile/policy.ts";
import { compileRuleSet } from "../../policy/compile/rule-set.ts";
import { globList } from "../../policy/match/glob.ts";
import { sourceOf } from "../../policy/names.ts";
import type { Origin } from "../../policy/snapshot.ts";
import type { ManifestSet } from "../manifests/manifest-set.ts";
import { accessScopes, LISTS, policyGlobs } from "../manifests/tool-globs.ts";
import type { TestResult } from "./run.ts";

/** A rule as a verdict would name it, and where it is written. */
export type PlacedRule = Origin & { file: string; line?: number };

interface Rule {
  field: string;
  pattern?: string;
  path: Path;
  isToolGlob?: boolean;
}

function* policyRules(policy: AnyPolicy): Generator<Rule> {
  const { upstreams = [], rules = [] } = policy.spec;
  const compiled = compileRuleSet(policy.spec);
  const ruleSet = "ruleSet" in compiled ? compiled.ruleSet : undefined;
  const globs = policyGlobs(policy).filter(({ list }) => list !== "rules");
  for (const { list, pattern, path } of globs) yield { field: `tools.${list}`, pattern, path, isToolGlob: true };
  for (const [index, { headers, arguments: args }] of upstreams.entries()) {
    const at = ["spec", "upstreams", index];
    for (const list of LISTS) {
      for (const [place, { name, values }] of (headers?.[list] ?? []).entries()) {
        const path = [...at, "headers", list, place];
        for (const value of values)
          yield { field: `headers.${list}`, pattern: `${name.toLowerCase()}: ${value}`, path };
      }
    }
    const { secretPatterns = [], patterns = [], maxPayloadBytes } = args?.deny ?? {};
    const under = (name: string): Rule => ({
      field: `arguments.deny.${name}`,
      path: [...at, "arguments", "deny", name],
    });
    for (const pattern of secretPatterns) yield { ...under("secretPatterns"), pattern };
    for (const [place, { name }] of patterns.entries()) {
      const { field, path } = under("patterns");
      yield { field, pattern: name, path: [...path, place] };
    }
    if (maxPayloadBytes === ruleSet?.arguments.maxPayloadBytes)
      yield { ...under("maxPayloadBytes"), pattern: String(maxPayloadBytes) };
  }
  for (const [index, { name }] of rules.entries())
    yield { field: "rules", pattern: name, path: ["spec", "rules", index] };
  for (const name of Object.keys(ruleSet?.require ?? {}))
    yield { field: `require.${name}`, path: ["spec", "require", name] };
  if (!globs.some(({ pattern }) => pattern === "*")) yield { field: "defaultAction", path: ["spec", "defaultAction"] };
}

/** The rules of policies, and the servers' deny and approval lists. */
export class Rules {
  readonly #rules: { placed: PlacedRule; isToolGlob?: boolean }[] = [];

  constructor(set: ManifestSet) {
    for (const { resource, locate } of [
      ...set.all("MCPEgressPolicy"),
      ...set.all("MCPClusterEgressPolicy"),
      ...set.all("MCPServer"),
    ]) {
      const rules: Iterable<Rule> =
        resource.kind === "MCPServer"
          ? accessScopes(resource)
              .flat()
              .filter(({ list }) => list !== "allow")
              .map(({ pattern, path }) => ({ field: path.slice(1, -1).join("."), pattern, path, isToolGlob: true }))
          : policyRules(resource);
      for (const { field, pattern, path, isToolGlob } of rules) {
        const { file, line } = locate({ path, message: "" });
        this.#rules.push({ placed: { source: sourceOf(resource), field, pattern, file, line }, isToolGlob });
      }
    }
  }

  get size(): number {
    return this.#rules.length;
  }

  find({ source, field, pattern }: Origin): PlacedRule | undefined {
    return this.#rules.find(
      ({ placed }) => placed.source === source && placed.field === field && placed.pattern === pattern,
    )?.placed;
  }

  /** A verdict names one glob of the deciding list, but each that matches the tool would have done. */
  unreached(results: readonly TestResult[]): PlacedRule[] {
    const decisions = Map.groupBy(
      results.flatMap(({ test, verdict, policyVerdicts }) =>
        [verdict ?? [], policyVerdicts].flat().map(({ rule }) => ({ ...rule, tool: test.call.tool })),
      ),
      ({ source, field }) => `${source} ${field}`,
    );
    return this.#rules.flatMap(({ placed, isToolGlob }) => {
      const matches = globList(isToolGlob && placed.pattern ? [placed.pattern] : []);
      const isReached = decisions
        .get(`${placed.source} ${placed.field}`)
        ?.some(
          ({ pattern, tool }) => pattern === placed.pattern || (tool !== undefined && matches(tool) !== undefined),
        );
      return isReached ? [] : [placed];
    });
  }
}
