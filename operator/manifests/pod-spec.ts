import type { Guards } from "../../crds/guards.ts";
import type { ServerSpec } from "../../crds/server.ts";
import type { Workload } from "../../policy/compile/resources.ts";

/** What of a spec shapes a pod. An MCPGateway has only the required fields, `listener` and `gatewayPodFields`. */
export type PodSpec = Pick<ServerSpec, "replicas" | "gateway"> & Partial<Omit<ServerSpec, keyof Guards>>;

export function podSpecOf({ spec }: Workload): PodSpec {
  return spec;
}
