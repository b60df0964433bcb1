import { replacedKeyName } from "../../control/replaced-key.ts";
import type { KubeClient } from "../kube/client.ts";
import { type KubeObject, TYPES } from "../kube/objects.ts";

const NAME = "hangar-gate-audit-key";
const FIELD = "audit.pub";

interface ConfigMap extends KubeObject {
  data?: Record<string, string>;
}

/** Keeps one field of a ConfigMap. With `keepsReplaced`, an earlier text stays in another field. */
export async function publishText(
  client: KubeClient,
  address: { namespace: string; name: string },
  field: string,
  text: string,
  { keepsReplaced = false } = {},
): Promise<void> {
  const live = await client.get<ConfigMap>(TYPES.configMap, address);
  const found = live?.data?.[field];
  if (found === text) return;
  const data = {
    ...live?.data,
    ...(found && keepsReplaced && { [replacedKeyName(field, found)]: found }),
    [field]: text,
  };
  await client.save<ConfigMap>(TYPES.configMap, { metadata: live?.metadata ?? address, data });
}

/** Puts the key that verifies checkpoints where an auditor can read it without reading Secrets. Earlier keys stay. */
export function publishAuditKey(client: KubeClient, namespace: string, publicKey: string): Promise<void> {
  return publishText(client, { namespace, name: NAME }, FIELD, publicKey, { keepsReplaced: true });
}
