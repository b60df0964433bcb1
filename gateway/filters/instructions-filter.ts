import { editAt, keepMembers } from "../../lib/mcp/json-edit.ts";
import { foldCase, type JsonObject } from "../../lib/mcp/json.ts";
import type { Caller, Finding } from "../../policy/call.ts";
import { instructionsMismatch } from "../../policy/gates/instructions.ts";
import { instructionsDigestOf } from "../../policy/match/instructions.ts";
import type { Snapshot } from "../../policy/snapshot.ts";

const FIELD = "instructions";

/**
 * Removes instructions that are not as pinned. Like a list, they are known by the result's shape and not by the
 * request that it seems to answer. Some clients read keys in any letter case.
 */
export function filterInstructions(
  text: string,
  result: JsonObject,
  snapshot: Snapshot,
  caller: Caller | undefined,
): { text: string; mismatch: Finding } | undefined {
  if (snapshot.guards?.toolProjection?.instructionsPin === undefined) return undefined;
  const keys = Object.keys(result).filter((key) => foldCase(key) === FIELD);
  const isHandshake = "protocolVersion" in result || "supportedVersions" in result;
  const mismatch = (keys.length === 0 && isHandshake ? [FIELD] : keys)
    .map((key) => instructionsMismatch(snapshot, instructionsDigestOf(result[key]), caller))
    .find(Boolean);
  return (
    mismatch && { mismatch, text: editAt(text, ["result"], (all) => keepMembers(all, (key) => !keys.includes(key))) }
  );
}
