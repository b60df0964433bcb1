import { hasCode, type KubeClient } from "./client.ts";
import { type Address, type KubeObject, TYPES } from "./objects.ts";

/** The operator's Service selects this, so that a standby can be ready and still get no traffic. */
const LEADER_LABEL = "mcp-hangar.io/leader";

export async function dropLeaderLabel(client: KubeClient, pod: Address): Promise<void> {
  try {
    await client.patch(TYPES.pod, pod, { metadata: { labels: { [LEADER_LABEL]: null } } });
  } catch (error) {
    if (!hasCode(error, 404)) throw error;
  }
}

/** Leaves the label on this pod and on no other of its namespace. */
export async function claimLeaderLabel(client: KubeClient, pod: Required<Address>): Promise<void> {
  const query = { namespace: pod.namespace, labelSelector: `${LEADER_LABEL}=true`, metadataOnly: true };
  const { items } = await client.list<KubeObject>(TYPES.pod, query);
  const others = items.filter(({ metadata }) => metadata.name !== pod.name);
  if (others.length === items.length)
    await client.patch(TYPES.pod, pod, { metadata: { labels: { [LEADER_LABEL]: "true" } } });
  for (const { metadata } of others) await dropLeaderLabel(client, metadata);
}
