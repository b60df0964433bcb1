import { gatewayPodFields, type GatewaySpec } from "../../../crds/gateway.ts";
import { containerFields, podFields } from "../../../crds/pod/pod.ts";
import type { ServerSpec } from "../../../crds/server.ts";
import type { Path } from "../../../crds/schema.ts";
import { formatPath } from "../../../policy/compile/rule-set.ts";
import { LOCAL_POD_FIELDS } from "./environment.ts";

/** On an MCPServer whose command must not be started outside its image. */
export const IMAGE_ONLY_ANNOTATION = "mcp-hangar.io/image-only";

/** That an image is never run goes without saying, since every container server has one. */
const UNREMARKED = ["image", "package", "command", "args", "workingDir", "env", "envFrom", "shutdownGracePeriod"];

/** The fields that a spec sets and that mean something only in a pod. */
export function podOnlyFields(spec: ServerSpec): Path[] {
  const whole = Object.keys({ ...containerFields, ...podFields }).filter(
    (field) => field in spec && !UNREMARKED.includes(field) && !(field === "startupTimeout" && spec.idleTTL),
  );
  const variables = (spec.env ?? []).flatMap(({ valueFrom: { fieldRef, resourceFieldRef } = {} }, index) =>
    resourceFieldRef || (fieldRef && !LOCAL_POD_FIELDS.has(fieldRef.fieldPath)) ? [["env", index, "valueFrom"]] : [],
  );
  return [...whole.map((field) => [field]), ...variables, ...podOnlyListenerFields(spec)];
}

export function podOnlyGatewayFields(spec: GatewaySpec): Path[] {
  const whole = Object.keys(gatewayPodFields).filter((field) => field in spec);
  return [...whole.map((field) => [field]), ...podOnlyListenerFields(spec)];
}

function podOnlyListenerFields(spec: Pick<ServerSpec, "gateway" | "listener">): Path[] {
  return [
    ...(spec.gateway.resources ? [["gateway", "resources"]] : []),
    ...(["tls", "service", "httpRoute"] as const)
      .filter((field) => spec.listener?.[field])
      .map((field) => ["listener", field]),
  ];
}

export function podOnlyMessage(fields: Path[]): string {
  return `hangar run makes no pod, so these have no effect here: ${fields.map(formatPath).join(", ")}`;
}
