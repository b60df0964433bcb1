import type { KnownKind } from "./known-kinds.ts";
import { type GivenMetadata, metadataProblems } from "./metadata.ts";
import { ruleProblems } from "./rules.ts";
import { type FieldProblem, withDefaults } from "../schema.ts";
import { structureProblems } from "./structure.ts";

export interface Manifest {
  kind: string;
  metadata: GivenMetadata;
  [field: string]: unknown;
}

/** Judges a document as the API server would on creation, and gives it with its defaults filled in. */
export function validate(
  { kind, schema }: KnownKind,
  document: unknown,
): { manifest: Manifest } | { problems: FieldProblem[] } {
  const value = withDefaults(schema, document);
  const malformed = structureProblems(kind, schema, value);
  if (malformed.length > 0) return { problems: malformed };
  const manifest = value as Manifest;
  const problems = [...metadataProblems(manifest.metadata), ...ruleProblems(schema, manifest)];
  return problems.length > 0 ? { problems } : { manifest };
}
