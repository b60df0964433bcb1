// Apart from the schema, which a sidecar does not load.

export const ECOSYSTEMS = ["npm", "pypi"] as const;
export type Ecosystem = (typeof ECOSYSTEMS)[number];

export interface PackageRef {
  ecosystem: Ecosystem;
  /** As its registry compares names. */
  name: string;
  version: string;
  /** As the package manager takes it: the name, any extras and the version. */
  requirement: string;
}

/** PyPI ignores case, and the difference between runs of `-`, `_` and `.` (PEP 503). */
export function normalizedName(ecosystem: Ecosystem, name: string): string {
  return ecosystem === "npm" ? name : name.toLowerCase().replace(/[-_.]+/g, "-");
}

/** The spec must be valid. */
export function packageRefOf({ npm, pypi = "" }: { npm?: string; pypi?: string }): PackageRef {
  const [ecosystem, written] = npm === undefined ? (["pypi", pypi] as const) : (["npm", npm] as const);
  const separator = ecosystem === "npm" ? "@" : "==";
  const at = written.lastIndexOf(separator);
  const [bare = "", extras = ""] = written.slice(0, at).split(/(?=\[)/);
  const [name, version] = [normalizedName(ecosystem, bare), written.slice(at + separator.length)];
  return { ecosystem, name, version, requirement: `${name}${extras}${separator}${version}` };
}
