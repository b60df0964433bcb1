/** How Flux judges a custom resource. */
export function kstatus({ metadata, status }: any): "Terminating" | "InProgress" | "Failed" | "Current" {
  if (metadata.deletionTimestamp) return "Terminating";
  if (status?.observedGeneration !== undefined && status.observedGeneration !== metadata.generation)
    return "InProgress";
  const conditions = status?.conditions ?? [];
  for (const { type, status: holds } of conditions) {
    if (type === "Reconciling" && holds === "True") return "InProgress";
    if (type === "Stalled" && holds === "True") return "Failed";
  }
  return conditions.some(({ type, status: holds }) => type === "Ready" && holds !== "True") ? "InProgress" : "Current";
}
