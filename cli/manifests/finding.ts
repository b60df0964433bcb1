import type { FieldProblem } from "../../crds/schema.ts";

export interface ManifestFinding {
  /** A notice tells of a default that is safe, but may come as a surprise. */
  severity: "error" | "warning" | "notice";
  file: string;
  line?: number;
  field?: string;
  message: string;
}

/** Places a problem of one document in its file. */
export type Locate = (problem: FieldProblem, severity?: ManifestFinding["severity"]) => ManifestFinding;

export function isError({ severity }: ManifestFinding): boolean {
  return severity === "error";
}

export function placeOf({ file, line }: Pick<ManifestFinding, "file" | "line">): string {
  return line === undefined ? file : `${file}:${line}`;
}

export function byPlace(a: ManifestFinding, b: ManifestFinding): number {
  return a.file.localeCompare(b.file) || (a.line ?? 0) - (b.line ?? 0);
}

export function formatFinding(finding: ManifestFinding): string {
  return [placeOf(finding), finding.severity, finding.field, finding.message].filter(Boolean).join(": ");
}
