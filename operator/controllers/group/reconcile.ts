import { summarizeGroup } from "../../../control/summarize/group.ts";
import { membersOf } from "../../../policy/compile/policy.ts";
import { TYPES } from "../../kube/objects.ts";
import { type Reconcile, writeStatus } from "../context.ts";

export const reconcileGroup: Reconcile = async (context, key) => {
  const group = context.caches.groups.byKey(key);
  if (!group) return undefined;
  const members = membersOf(group, context.caches.serversIn(group.metadata.namespace));
  await writeStatus(context, TYPES.group, group, summarizeGroup(group, members, new Date()));
  return undefined;
};
