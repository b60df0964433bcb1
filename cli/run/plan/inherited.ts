/** All that a server inherits. The rest of a developer's environment is full of credentials. */
const INHERITED = ["PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TZ", "TMPDIR"];

/** What a process that this command starts gets of its environment. */
export function inheritedVariables(more?: RegExp): Record<string, string> {
  const kept = Object.entries(process.env).filter(([name]) => INHERITED.includes(name) || more?.test(name));
  return Object.fromEntries(kept) as Record<string, string>;
}
