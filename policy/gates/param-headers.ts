import type { Call, Check, Verdict, ToolFacts } from "../call.ts";
import { argumentAt, isMirrorable, type Mirror, mirroredValues, mirrorsOf } from "../match/mirrored.ts";
import { deniedByDefault, deniedBySpec } from "./own-rule.ts";

const UNVALIDATED = "the request's Mcp-Param-* headers could not be validated against its body";

/** Why some header of this call, sent or due, is not compared with the body. It is a metric's label. */
export function skippedValidation(
  { paramHeaders, mirrorsHeaders, arguments: args }: Call,
  { tool, listing }: ToolFacts,
): string | undefined {
  const sent = [...(paramHeaders?.keys() ?? [])];
  if (!tool) return sent.length === 0 ? undefined : listing ? "tool_not_listed" : "listing_failed";
  const { mirrors, fault } = mirrorsOf(tool);
  if (sent.some((name) => !mirrors.some(({ header }) => header === name)))
    return fault ? "invalid_annotation" : "undeclared_header";
  if (mirrorsHeaders || mirrors.length === 0) return undefined;
  return mirroredValues(tool, args)
    .keys()
    .some((header) => !paramHeaders?.has(header))
    ? "legacy_protocol"
    : undefined;
}

function agrees(sent: string, value: string | boolean | number): boolean {
  return typeof value === "number" ? /^-?\d+(\.0+)?$/.test(sent) && Number(sent) === value : sent === String(value);
}

function compare({ token, header, path }: Mirror, call: Call): Verdict | undefined {
  const value = argumentAt(call.arguments, path);
  const sent = call.paramHeaders?.get(header);
  const name = `Mcp-Param-${token}`;
  // Such a value has no text that a header rule could judge.
  if (value !== undefined && !isMirrorable(value)) {
    return deniedByDefault(
      "schema",
      "unmirrorable-argument",
      `the argument for ${name} must be a string, a boolean or an integer within ±(2^53-1)`,
    );
  }
  if (sent === undefined ? value === undefined || !call.mirrorsHeaders : value !== undefined && agrees(sent, value))
    return undefined;
  return deniedByDefault(
    "headers",
    "header-mismatch",
    `the ${name} header ${sent === undefined ? "is required" : "does not match the body"}`,
  );
}

/**
 * A header that is sent is compared in every protocol revision. MCP 2026-07-28 also requires it (Streamable HTTP,
 * "Custom Headers from Tool Parameters").
 */
export const paramHeadersGate: Check = (snapshot, call, facts) => {
  if (call.tool === undefined) return undefined;
  for (const mirror of facts.tool ? mirrorsOf(facts.tool).mirrors : []) {
    const verdict = compare(mirror, call);
    if (verdict) return verdict;
  }
  if (!snapshot.guards?.headers?.paramValidation?.required || (facts.tool && !skippedValidation(call, facts)))
    return undefined;
  return deniedBySpec(snapshot, "headers", "headers.paramValidation.required", UNVALIDATED);
};
