import { SECRET_GROUPS } from "../../crds/egress-policy.ts";
import { Halt } from "../../policy/cost.ts";
import { type Pattern, type PatternSpan, patternSpans } from "../../policy/match/patterns.ts";
import { secretSpans } from "../../policy/match/secrets.ts";
import { credentialTestFor } from "./credential-names.ts";

// The values have no room for a shell's or a query's syntax, so that little can be hidden behind such a name.
const NAMED_VALUE = /(?:key|token|secret|password)(?==|" ?: ?")(?<=([\w-]{1,64}))(?:=|" ?: ?")([\w.~+/=%@!#-]{4,})/dgi;

/** Credentials that no policy's `secretPatterns` names. Each is the match's last group. */
const FORMATS = [
  /:\/\/[\w.%-]{0,64}:([\w.~+=%!-]{1,256})@/dg,
  /authorization"?: ?"?(?:basic|token) ([\w+/=-]{8,})/dgi,
  // The keys of OpenAI and Anthropic, GitLab, Hugging Face, Notion, Supabase, Linear, Atlassian and Google's OAuth.
  /(?<![\w-])((?:sk-(?=[\w-]{0,40}[A-Z0-9]\w{12})|glpat-|hf_(?=[A-Za-z]{34})|ntn_|sbp_|lin_api_|ATATT|ya29\.)[\w=-]{20,})/dg,
];

export interface SensitiveSpan {
  kind: string;
  start: number;
  end: number;
}

/** Text that there are no steps left to search may match anywhere. */
function matchesOrAll(text: string, patterns: readonly Pattern[]): PatternSpan[] {
  if (patterns.every(({ matcher }) => text.length < matcher.minLength)) return [];
  try {
    return patternSpans(text, patterns);
  } catch (error) {
    if (error instanceof Halt) return [{ group: "not searched", start: 0, end: text.length }];
    throw error;
  }
}

/** Where the credentials in plain text lie, and the matches of `patterns`, in order. Overlapping ones are joined. */
export function sensitiveSpans(text: string, patterns: readonly Pattern[]): SensitiveSpan[] {
  const found = [...secretSpans(text, SECRET_GROUPS), ...matchesOrAll(text, patterns)].map(
    ({ group, start, end }): SensitiveSpan => ({ kind: group, start, end }),
  );
  const add = ({ indices }: RegExpExecArray): void => {
    const [start, end] = indices?.at(-1) ?? [0, 0];
    found.push({ kind: "credential", start, end });
  };
  for (const match of text.matchAll(NAMED_VALUE)) {
    if (credentialTestFor(match[1] ?? "")?.(match[2])) add(match);
  }
  for (const format of FORMATS) for (const match of text.matchAll(format)) add(match);
  const joined: SensitiveSpan[] = [];
  for (const span of found.sort((a, b) => a.start - b.start)) {
    const last = joined.at(-1);
    if (last && span.start < last.end) last.end = Math.max(last.end, span.end);
    else joined.push(span);
  }
  return joined;
}
