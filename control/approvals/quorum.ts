import { mayBeSamePerson, type Person } from "../../policy/principal.ts";
import type { Approval } from "./approval.ts";

export interface Decider extends Person {
  groups: readonly string[];
}

/** The chart's admission policy says the same of a Kubernetes user. */
export function isForbiddenSelf({ call }: Approval, decider: Person): boolean {
  const { caller, quorum } = call;
  return !quorum.allowSelf && !!caller && mayBeSamePerson(decider, caller);
}

/** Why the approval's terms keep this user from deciding, if they do. An alias puts nobody among the approvers. */
export function objectionTo(approval: Approval, decider: Decider): string | undefined {
  if (isForbiddenSelf(approval, decider)) return "this is your own call, and its rule does not set allowSelf";
  const { id, groups } = decider;
  const subjects = new Set([`user:${id}`, ...groups.map((group) => `group:${group}`)]);
  const unmet = approval.call.quorum.approvers.find((list) => !list.some((subject) => subjects.has(subject)));
  return unmet && `you are not among the approvers: ${unmet.join(", ")}`;
}
