import type { FieldProblem } from "../../crds/validate/schema.ts";

export interface Finding {
  /** A notice tells of a default that is safe, but may come as a surprise. */
  severity: "error" | "warning" | "notice";
  file: string;
  line?: number;
  field?: string;
  message: string;
}

/** Places a problem of one document in its file. */
export type Locate = (problem: FieldProblem, severity?: Finding["severity"]) => Finding;

export function isError({ severity }: Finding): boolean {
  return severity === "error";
}

export function placeOf({ file, line }: Pick<Finding, "file" | "line">): string {
  return line === undefined ? file : `${file}:${line}`;
}

export function byPlace(a: Finding, b: Finding): number {
  return a.file.localeCompare(b.file) || (a.line ?? 0) - (b.line ?? 0);
}

export function formatFinding(finding: Finding): string {
  return [placeOf(finding), finding.severity, finding.field, finding.message].filter(Boolean).join(": ");
}
