import * as fc from "fast-check";

export const TOOLS = ["read_file", "read_dir", "write_file", "delete_file", "other"];
export const GLOBS = ["*", "read_*", "*_file", "write_file", "delete_*", "[rw]*"];

const globs = fc.subarray(GLOBS, { maxLength: 2 });

/** Rules in the shape that `policy()` takes. */
export const anyRules = fc.record({
  mode: fc.constantFrom("Enforce", "Audit"),
  defaultAction: fc.constantFrom("Allow", "Deny"),
  tools: fc.record({ allow: globs, deny: fc.subarray(GLOBS.slice(1), { maxLength: 1 }), requireApproval: globs }),
  arguments: fc.record({
    secretPatterns: fc.subarray(["aws-keys", "jwt", "npm-tokens"]),
    maxPayloadBytes: fc.constantFrom(0, 16, 1000),
  }),
});
