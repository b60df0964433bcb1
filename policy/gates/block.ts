import type { Call, Caller, Check } from "../call.ts";
import { firstMatch } from "../match/cached-globs.ts";
import type { Block } from "../snapshot.ts";

function covers(list: readonly string[] | undefined, value: string | undefined): boolean {
  return !list || (value !== undefined && list.includes(value));
}

function coversCredential({ credentials }: Block, caller: Caller | undefined): boolean {
  return covers(credentials, caller?.credential) || covers(credentials, caller?.keyHash);
}

function stops(block: Block, { tool, caller }: Call, now: number): boolean {
  const { tools, tenants, principals, groups, expiresAt } = block;
  if (expiresAt !== undefined && now >= expiresAt) return false;
  const isToolCovered = !tools || (tool !== undefined && firstMatch(tools, tool) !== undefined);
  if (!isToolCovered || !covers(tenants, caller?.tenant) || !coversCredential(block, caller)) return false;
  return covers(principals, caller?.id) || (groups?.some((group) => caller?.groups.includes(group)) ?? false);
}

/** The stop switch. A block with no list of tools stops every method that carries data. */
export const blockGate: Check = ({ blocks }, call, { now }) => {
  const block = blocks?.find((candidate) => stops(candidate, call, now));
  if (!block) return undefined;
  const pattern = call.tool === undefined ? undefined : firstMatch(block.tools, call.tool);
  const rule = pattern === undefined ? { source: block.source } : { source: block.source, field: "tools", pattern };
  return {
    effect: "deny",
    gate: "block",
    rule,
    reasons: [`the call is blocked${block.reason ? `: ${block.reason}` : ""}`],
  };
};
