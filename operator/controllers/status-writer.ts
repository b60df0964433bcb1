import type { LiveSidecar } from "../../control/summarize/sidecars.ts";
import { canonicalJson } from "../../policy/hash.ts";
import { hasCode, type KubeClient } from "../kube/client.ts";
import type { ApiType } from "../kube/objects.ts";
import type { AnyResource } from "./controller.ts";
import type { Handover } from "./handover.ts";

/** `sidecars` are those that the status counts. */
export type WriteStatus = (
  type: ApiType,
  resource: AnyResource,
  status: object,
  sidecars?: readonly LiveSidecar[],
) => Promise<void>;

/** Writes a status, unless it is unchanged or the last leader's may stay for now. */
export function statusWriter(client: KubeClient, handover: Handover): WriteStatus {
  return async (type, resource, status, sidecars) => {
    if (handover.keeps(resource.metadata.uid, resource.status as object | undefined, status, sidecars)) return;
    if (canonicalJson(status) === canonicalJson(resource.status)) return;
    const { name, namespace, resourceVersion } = resource.metadata;
    try {
      await client.apply(
        type,
        { metadata: { name, namespace, resourceVersion }, status },
        { force: true, status: true },
      );
    } catch (error) {
      // The resource has changed or gone since it was cached, and the watch will say so.
      if (!hasCode(error, 404, 409)) throw error;
    }
  };
}
