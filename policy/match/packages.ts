import { type Ecosystem, normalizedName } from "../../crds/package-ref.ts";
import { fits } from "./origins.ts";

/** What a guardrail needs to know of a package. */
export interface NamedPackage {
  ecosystem: Ecosystem;
  name: string;
  version: string;
}

const ENTRY = /^(?:(npm):(@?[\w*][\w*./-]*)(?:@([\w*][\w*.-]*))?|(pypi):([\w*][\w*.-]*)(?:==([\w*][\w*.!+]*))?)$/;

function parseEntry(entry: string): NamedPackage | undefined {
  const [ecosystem, name, version = "*"] = ENTRY.exec(entry)?.slice(1).filter(Boolean) ?? [];
  if (name === undefined) return undefined;
  return { ecosystem: ecosystem as Ecosystem, name: normalizedName(ecosystem as Ecosystem, name), version };
}

export function packageEntryProblem(entry: string): string | undefined {
  if (entry === "*" || parseEntry(entry)) return undefined;
  return "write npm:NAME, npm:NAME@VERSION, pypi:NAME or pypi:NAME==VERSION, with * for any text, such as npm:@scope/*";
}

export function isPackageListed(entries: readonly string[], { ecosystem, name, version }: NamedPackage): boolean {
  return entries.some((entry) => {
    const listed = parseEntry(entry);
    return (
      entry === "*" || (listed?.ecosystem === ecosystem && fits(listed.name, name) && fits(listed.version, version))
    );
  });
}
