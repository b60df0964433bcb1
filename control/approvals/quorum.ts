import type { Approval } from "./approval.ts";

interface Person {
  id: string;
  /** As a caller's. Absent if only the id is known: a Kubernetes user, or an API key's. */
  aliases?: readonly string[];
}

export interface Decider extends Person {
  groups: readonly string[];
}

/** A cluster puts a prefix, such as `oidc:` or `<issuer>#`, before the name in a token. */
function endsInName(id: string, name: string): boolean {
  return id === name || id.endsWith(`:${name}`) || id.endsWith(`#${name}`);
}

/** An email is one person's anywhere. Another alias is so only in its scope, which a bare id cannot rule out. */
function isNamedBy({ id, aliases: own }: Person, { aliases = [] }: Person): boolean {
  return aliases
    .filter((alias) => !own || alias.startsWith("email#"))
    .some((alias) => endsInName(id.toLowerCase(), alias.slice(alias.indexOf("#") + 1).toLowerCase()));
}

/** The chart's admission policy says the same of a Kubernetes user. */
export function isForbiddenSelf({ call }: Approval, decider: Person): boolean {
  const { caller, quorum } = call;
  if (quorum.allowSelf || !caller) return false;
  return (
    endsInName(decider.id, caller.id) ||
    isNamedBy(decider, caller) ||
    isNamedBy(caller, decider) ||
    (decider.aliases ?? []).some((alias) => caller.aliases?.includes(alias))
  );
}

/** Why the approval's terms keep this user from deciding, if they do. An alias puts nobody among the approvers. */
export function objectionTo(approval: Approval, decider: Decider): string | undefined {
  if (isForbiddenSelf(approval, decider)) return "this is your own call, and its rule does not set allowSelf";
  const { id, groups } = decider;
  const subjects = new Set([`user:${id}`, ...groups.map((group) => `group:${group}`)]);
  const unmet = approval.call.quorum.approvers.find((list) => !list.some((subject) => subjects.has(subject)));
  return unmet && `you are not among the approvers: ${unmet.join(", ")}`;
}
