import { type AuthSpec, auth } from "../../../crds/auth.ts";
import { ruleProblems } from "../../../crds/validate/rules.ts";
import { type FieldProblem, isRecord, type Schema, withDefaults } from "../../../crds/schema.ts";
import { structureProblems } from "../../../crds/validate/structure.ts";
import { formatPath } from "../../../policy/compile/rule-set.ts";
import { CommandError } from "../../command.ts";
import { type ParsedDocument, parseDocuments } from "../../manifests/documents.ts";
import { readFiles } from "../../manifests/files.ts";
import { type ManifestFinding, formatFinding } from "../../manifests/finding.ts";
import { counted, say } from "../../terminal.ts";

function refuse(findings: ManifestFinding[]): never {
  for (const finding of findings) say(formatFinding(finding));
  throw new CommandError(`not started: ${counted(findings.length, "error")} in the --api-auth file`);
}

function specOf(file: string, document: ParsedDocument): AuthSpec {
  const { value: given } = document;
  const isWrapped = isRecord(given) && Object.keys(given).join() === "auth";
  const value = withDefaults(auth as Schema, isWrapped ? given.auth : given);
  const malformed = structureProblems("auth", auth as Schema, value);
  const problems = malformed.length > 0 ? malformed : [...ruleProblems(auth as Schema, value)];
  const locate = ({ path, message }: FieldProblem): ManifestFinding => {
    const line = document.lineOf(isWrapped ? ["auth", ...path] : path);
    return { severity: "error", file, line, field: formatPath(path) || undefined, message };
  };
  return problems.length > 0 ? refuse(problems.map(locate)) : (value as AuthSpec);
}

/** Reads an `auth` block, with or without its `auth:` line. */
export async function readApiAuth(file: string): Promise<AuthSpec> {
  const { texts, findings: unread } = await readFiles({ files: [file], findings: [], stamp: "" });
  const { documents, findings } = parseDocuments(file, texts.get(file) ?? "");
  if (unread.length + findings.length > 0) refuse([...unread, ...findings]);
  const [document, extra] = documents;
  if (document && !extra) return specOf(file, document);
  return refuse([{ severity: "error", file, message: "must hold one auth block, with issuers or apiKeys" }]);
}
