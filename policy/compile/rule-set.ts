import { type ApprovalTerms, DEFAULT_TERMS } from "../../crds/approval-terms.ts";
import type { ClusterPolicySpec } from "../../crds/cluster-egress-policy.ts";
import type { FieldProblem, Path } from "../../crds/schema.ts";
import { loadCel } from "../cel/load.cjs";
import { canonicalJson } from "../hash.ts";
import { matchesNothing } from "../match/glob.ts";
import { compileNetwork, hostProblems } from "./network.ts";
import { quote } from "../quote.ts";
import type { RuleSet } from "../snapshot.ts";
import { compileTextRules, textRuleProblems } from "./text-rules.ts";
import { united } from "./united.ts";
import { durationMs } from "./duration.ts";
import { compileRequirements, requirementProblems } from "./requirements.ts";

/** @limit One policy's rule set. A larger one does not compile. */
const MAX_RULE_SET_BYTES = 128 * 1024;

/** What policies of both scopes have. */
type PolicySpec = Omit<ClusterPolicySpec, "namespaceSelector" | "serverSelector">;

type Selectors = NonNullable<RuleSet["headers"]>["allow"];

const LISTS = ["allow", "deny", "requireApproval"] as const;

function* globProblems(patterns: readonly string[] | undefined, path: Path): Generator<FieldProblem> {
  for (const [place, pattern] of (patterns ?? []).entries()) {
    if (pattern.isWellFormed() && !matchesNothing(pattern)) continue;
    const message = `the glob ${quote(pattern)} can match no name; write a range from low to high, as in [a-z]`;
    yield { path: [...path, place], message };
  }
}

/** A rule set has only `when`, so `require` is its negation. A line break ends a comment that the text may end with. */
function whenOf({ require, when = "" }: { require?: string; when?: string }): string {
  return require === undefined ? when.trim() : `!(${require.trim()}${require.includes("//") ? "\n" : ""})`;
}

function* problemsOf({ upstreams = [], rules = [], results }: PolicySpec): Generator<FieldProblem> {
  for (const [index, upstream] of upstreams.entries()) {
    const path = ["spec", "upstreams", index];
    for (const list of LISTS) {
      yield* globProblems(upstream.tools?.[list], [...path, "tools", list]);
      for (const [place, { values }] of (upstream.headers?.[list] ?? []).entries()) {
        yield* globProblems(values, [...path, "headers", list, place, "values"]);
      }
    }
  }
  yield* textRuleProblems(
    upstreams.map((upstream, index) => [upstream.arguments?.deny, ["spec", "upstreams", index, "arguments", "deny"]]),
  );
  for (const [index, rule] of rules.entries()) {
    const path = ["spec", "rules", index];
    yield* globProblems(rule.tools, [...path, "tools"]);
    const field = rule.require === undefined ? "when" : "require";
    // The text must compile as it was written too, or `a) || (b` would pass.
    const { conditionOf } = loadCel();
    const fault = [rule[field] ?? "", whenOf(rule)].map(conditionOf).find((condition) => typeof condition === "string");
    if (fault !== undefined) yield { path: [...path, field], message: `rule ${quote(rule.name)}: ${fault}` };
  }
  yield* textRuleProblems([[results, ["spec", "results"]]]);
  yield* globProblems(results?.exceptTools, ["spec", "results", "exceptTools"]);
}

/** One selector for each header. */
function unitedSelectors(lists: (Selectors | undefined)[]): Selectors {
  const byName = Map.groupBy(
    lists.flatMap((list) => list ?? []),
    ({ name }) => name.toLowerCase(),
  );
  return [...byName.keys()]
    .sort()
    .map((name) => ({ name, values: united((byName.get(name) ?? []).map(({ values }) => values)) }));
}

function normalTerms({ approvers, allowSelf, hold, timeout, notify = [] }: ApprovalTerms): ApprovalTerms {
  const inSeconds = (duration: string): string => `${durationMs(duration) / 1000}s`;
  const hooks = united([notify.map((hook) => canonicalJson(hook))]);
  return {
    ...(approvers && { approvers: united([approvers.map((approver) => approver.toWellFormed())]) }),
    allowSelf,
    hold: inSeconds(hold),
    timeout: inSeconds(timeout),
    ...(hooks.length > 0 && { notify: hooks.map((hook) => JSON.parse(hook) as (typeof notify)[number]) }),
  };
}

/** The parts that are absent when unused, so that a policy without them keeps its id. */
function optionalParts({ upstreams = [], rules = [], results, require, approvals }: PolicySpec): Partial<RuleSet> {
  const requirements = compileRequirements(require);
  const terms = approvals && normalTerms(approvals);
  const selectors = (list: (typeof LISTS)[number]): Selectors =>
    unitedSelectors(upstreams.map(({ headers }) => headers?.[list]));
  const headers = { allow: selectors("allow"), deny: selectors("deny"), requireApproval: selectors("requireApproval") };
  const conditions = rules
    .map(({ name, tools, action, message, ...condition }) => ({
      name: name.toWellFormed(),
      tools: united([tools]),
      when: whenOf(condition),
      action,
      ...(message && { message: message.trim().toWellFormed() }),
    }))
    .sort((a, b) => (a.name < b.name ? -1 : 1));
  return {
    ...(LISTS.some((list) => headers[list].length > 0) && { headers }),
    ...(conditions.length > 0 && { rules: conditions }),
    ...(results && {
      results: {
        ...compileTextRules([results]),
        action: results.action,
        exceptTools: united([results.exceptTools]),
      },
    }),
    ...(terms && canonicalJson(terms) !== canonicalJson(normalTerms(DEFAULT_TERMS)) && { approvals: terms }),
    ...(requirements && { require: requirements }),
  };
}

/** The rule set is a normal form: order, repeats and the split into upstreams leave no trace in it. */
export function compileRuleSet(spec: PolicySpec): { ruleSet: RuleSet } | { problems: FieldProblem[] } {
  const problems = [...problemsOf(spec), ...hostProblems(spec), ...requirementProblems(spec.require)];
  if (problems.length > 0) return { problems };

  const upstreams = spec.upstreams ?? [];
  const limits = upstreams
    .map((upstream) => upstream.arguments?.deny?.maxPayloadBytes ?? 0)
    .filter((limit) => limit > 0);
  const network = compileNetwork(spec);
  const ruleSet: RuleSet = {
    mode: spec.mode,
    defaultAction: spec.defaultAction,
    tools: {
      allow: united(upstreams.map(({ tools }) => tools?.allow)),
      deny: united(upstreams.map(({ tools }) => tools?.deny)),
      requireApproval: united(upstreams.map(({ tools }) => tools?.requireApproval)),
    },
    arguments: {
      ...compileTextRules(upstreams.map((upstream) => upstream.arguments?.deny)),
      maxPayloadBytes: limits.length > 0 ? Math.min(...limits) : null,
    },
    ...optionalParts(spec),
    ...(network && { network }),
  };
  const bytes = Buffer.byteLength(canonicalJson(ruleSet));
  if (bytes <= MAX_RULE_SET_BYTES) return { ruleSet };
  const message = `the rules take ${bytes} bytes, over the limit of ${MAX_RULE_SET_BYTES}; use fewer, wider globs`;
  return { problems: [{ path: ["spec"], message }] };
}

export function formatPath(path: readonly (string | number)[]): string {
  return path.map((step, index) => (typeof step === "number" ? `[${step}]` : index > 0 ? `.${step}` : step)).join("");
}
