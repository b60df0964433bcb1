import { refuseUnusable } from "../../control/api/auth-users.ts";
import { type AuthSpec, auth } from "../../crds/auth.ts";
import { ruleProblems } from "../../crds/validate/rules.ts";
import { type Schema, withDefaults } from "../../crds/schema.ts";
import { structureProblems } from "../../crds/validate/structure.ts";

function parsed(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    throw new Error('--api-auth takes JSON such as {"issuers":[{"issuer":"https://id.example","audiences":["gate"]}]}');
  }
}

/** Reads an `auth` block as the API server would read a server's. Throws if it is wrong. */
export function parseApiAuth(json: string): AuthSpec {
  const schema = auth as Schema;
  const value = withDefaults(schema, parsed(json));
  const malformed = structureProblems("auth", schema, value);
  const problems = malformed.length > 0 ? malformed : [...ruleProblems(schema, value)];
  const lines = problems.map(({ path, message }) => `--api-auth: ${["auth", ...path].join(".")}: ${message}`);
  if (lines.length > 0) throw new Error(lines.join("\n"));
  refuseUnusable(value as AuthSpec);
  return value as AuthSpec;
}
