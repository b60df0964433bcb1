import type { Tool } from "../call.ts";
import { canonicalJson, sha256 } from "../hash.ts";
import { memo } from "./memo.ts";

export const FULL_PREFIX = "full:";
const COVERED = new Set(["name", "description", "inputSchema", "outputSchema"]);

function isEmpty(value: unknown): boolean {
  return value === null || value === "" || (typeof value === "object" && Object.keys(value).length === 0);
}

function hashOf(fields: Record<string, unknown>): string | undefined {
  if (typeof fields.name !== "string" || fields.name === "") return undefined;
  try {
    return sha256(canonicalJson(fields));
  } catch {
    return undefined;
  }
}

/** MCP Hangar's digest. A tool with no name, or with no RFC 8785 form, has none. */
export const digestOf = memo((tool: Tool): string | undefined =>
  hashOf(Object.fromEntries(Object.entries(tool).filter(([field, value]) => COVERED.has(field) && !isEmpty(value)))),
);

/** The digest of the whole definition, written as a pin: `full:` and 64 hex digits. */
export const fullDigestOf = memo((tool: Tool): string | undefined => {
  const digest = hashOf(tool);
  return digest && FULL_PREFIX + digest;
});

/** The tool's digest in the form that this pin has. */
export function digestLike(pin: string | undefined, tool: Tool): string | undefined {
  return pin?.startsWith(FULL_PREFIX) ? fullDigestOf(tool) : digestOf(tool);
}
