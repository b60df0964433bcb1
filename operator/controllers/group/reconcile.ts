import { summarizeGroup } from "../../../control/summarize/group.ts";
import { membersOf } from "../../../policy/compile/policy.ts";
import type { Caches } from "../../caches/caches.ts";
import { TYPES } from "../../kube/objects.ts";
import { DONE, type ReconcileOutcome } from "../controller.ts";
import type { WriteStatus } from "../status-writer.ts";

export async function reconcileGroup(caches: Caches, writeStatus: WriteStatus, key: string): Promise<ReconcileOutcome> {
  const group = caches.groups.byKey(key);
  if (!group) return DONE;
  const members = membersOf(group, caches.serversIn(group.metadata.namespace));
  await writeStatus(TYPES.group, group, summarizeGroup(group, members, new Date()));
  return DONE;
}
