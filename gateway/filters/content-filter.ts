import { errorResponse, type Message, resultResponse, toolError } from "../../lib/mcp/message.ts";
import { ERROR } from "../../lib/mcp/protocol.ts";
import type { Caller, Finding, Tool } from "../../policy/call.ts";
import { CHEAP_STEPS, MAX_STEPS, OVER_SHARE, stepsSpent } from "../../policy/cost.ts";
import { firstMatch } from "../../policy/match/cached-globs.ts";
import { allPatternsOf, credentialGroupsOf, patternsOf, searchWithin } from "../../policy/match/patterns.ts";
import { quote } from "../../policy/quote.ts";
import type { BoundPolicy, Snapshot, TextRules } from "../../policy/snapshot.ts";
import type { RateLimits } from "../limits/rate-limits.ts";
import { isAboutTask, outputFinding } from "./output-schema.ts";
import { fieldOf, findPatterns, findSecrets, redact, type SecretMatch } from "./secret-search.ts";

export interface FilterContext {
  snapshot: Snapshot;
  /** The tool whose output the message is, where that is known. */
  tool?: string;
  definition?: Tool;
  /** It is about a task, so any result in it is some tool's. */
  isTaskOutput?: boolean;
  /** The search for patterns is charged to the share that this caller has there. */
  rateLimits?: RateLimits;
  caller?: Caller;
}

export interface Filtered {
  /** Absent for a notification or request that is withheld. */
  text: string | undefined;
  findings: Finding[];
}

interface ResultRule {
  policy: BoundPolicy;
  sought: TextRules;
  action: "observed" | "redacted" | "withheld";
}

/** What one rule has found. `failure` says why its patterns could not be sought to the end. */
interface Search {
  rule: ResultRule;
  matches: SecretMatch[];
  failure?: string;
}

const OVER_LIMIT = `the search is over the limit of ${MAX_STEPS} steps; ask for less, or have an administrator simplify the patterns`;

const LISTINGS = ["tools", "prompts", "resources", "resourceTemplates"];

/** One example token in a description must not take a whole list away, so a list is only ever redacted. */
function isListing(message: Message, tool: string | undefined): boolean {
  return (
    tool === undefined && message.kind === "response" && LISTINGS.some((list) => Array.isArray(message.result?.[list]))
  );
}

function resultRules(message: Message, { snapshot, tool }: FilterContext): ResultRule[] {
  const rules: ResultRule[] = [];
  for (const policy of snapshot.policies) {
    const { results, mode } = policy.ruleSet;
    if (!results || (tool !== undefined && firstMatch(results.exceptTools, tool) !== undefined)) continue;
    const enforced = results.action === "Deny" && !isListing(message, tool) ? "withheld" : "redacted";
    rules.push({ policy, sought: results, action: mode === "Audit" ? "observed" : enforced });
  }
  return rules;
}

function byStart(matches: SecretMatch[]): SecretMatch[] {
  return matches.sort((a, b) => a.start - b.start);
}

/** Adds the matches of the rules' patterns. They have one limit together, and what only reports has its own. */
function searchPatterns(searches: Search[], message: Message, text: string, context: FilterContext): void {
  const { rateLimits, caller, tool } = context;
  for (const share of ["cost", "audit-cost"] as const) {
    const own = searches.filter(
      ({ rule }) => patternsOf(rule.sought).length > 0 && (rule.action === "observed") === (share === "audit-cost"),
    );
    if (own.length === 0) continue;
    const isOverShare = rateLimits?.isOverCostShare({ caller }, share);
    const before = stepsSpent();
    for (const search of own) {
      const patterns = patternsOf(search.rule.sought);
      const left = (isOverShare ? CHEAP_STEPS : MAX_STEPS) - (stepsSpent() - before);
      const { isOverLimit } = searchWithin(left, patterns, () => {
        // A list's numbers are the bounds in its schemas, which a mark would make invalid.
        search.matches = byStart(search.matches.concat(findPatterns(text, patterns, !isListing(message, tool))));
      });
      if (isOverLimit) search.failure = isOverShare ? OVER_SHARE : OVER_LIMIT;
    }
    rateLimits?.chargeCost({ caller }, stepsSpent() - before, share);
  }
}

function fieldsOf(matches: SecretMatch[], snapshot: Snapshot): string[] {
  const patterns = allPatternsOf(snapshot);
  const fields = new Set<string>();
  searchWithin(CHEAP_STEPS, patterns, () => {
    for (const { path } of matches) if (path) fields.add(fieldOf(path, patterns));
  });
  return [...fields];
}

/** What could not be searched cannot be redacted, so it is withheld. */
function findingOf({ rule, matches, failure }: Search, snapshot: Snapshot): Finding | [] {
  const found = [...new Set(matches.map(({ group }) => group))];
  if (found.length === 0 && !failure) return [];
  const { source, policyId } = rule.policy;
  const action = failure && rule.action === "redacted" ? "withheld" : rule.action;
  const field = patternsOf(rule.sought).find(({ name }) => name === found[0])?.field ?? "secretPatterns";
  return {
    eventType: "ToolResultFiltered",
    effect: action === "withheld" ? "deny" : "allow",
    gate: "result",
    policyId,
    rule: failure ? { source, field: "results" } : { source, field: `results.${field}`, pattern: found[0] },
    reasons: [
      ...(failure ? [`the result could not be searched for patterns: ${failure}`] : []),
      ...found.map((group) => `the result contains a secret matching ${quote(group)}`),
    ],
    details: {
      result_action: action,
      secret_groups: found,
      result_fields: fieldsOf(matches, snapshot),
      matches: matches.length,
    },
  };
}

/** The server has done the work, and the sentence says so, or a model would have it done again. */
export function withheldResponse(message: Message, tool: string | undefined, { reasons }: Finding): string | undefined {
  if (message.kind !== "response") return undefined;
  const { id, result } = message;
  const text = `Result withheld: ${reasons.join("; ")}. The server did receive the request, so do not repeat it; tell the user.`;
  const isToolResult = result && (tool === undefined ? Array.isArray(result.content) : !isAboutTask(result));
  if (id === undefined || !isToolResult) return errorResponse(id, ERROR.refused, text).text;
  const resultType = result.resultType === undefined ? undefined : "complete";
  return resultResponse(id, { resultType, ...toolError(text) }).text;
}

/** Applies the result rules and the output schema to one message from the server. `text` is its text so far. */
export function filterContent(message: Message, text: string, context: FilterContext): Filtered {
  const { snapshot, tool, definition, isTaskOutput } = context;
  const rules = resultRules(message, context);
  const offSchema = tool !== undefined || isTaskOutput ? outputFinding(message, snapshot, tool, definition) : undefined;
  if (rules.length === 0 && !offSchema) return { text, findings: [] };

  const credentials = findSecrets(text, [...new Set(rules.flatMap(({ sought }) => credentialGroupsOf(sought)))]);
  const searches = rules.map((rule): Search => {
    const groups: string[] = rule.sought.secretPatterns;
    return { rule, matches: credentials.filter(({ group }) => groups.includes(group)) };
  });
  searchPatterns(searches, message, text, context);
  const findings = [...searches.flatMap((search) => findingOf(search, snapshot)), ...(offSchema ? [offSchema] : [])];
  const denial = findings.find(({ effect }) => effect === "deny");
  if (denial) return { text: withheldResponse(message, tool, denial), findings };
  const hidden = new Set(searches.flatMap(({ rule, matches }) => (rule.action === "redacted" ? matches : [])));
  return { text: redact(text, byStart([...hidden])), findings };
}
