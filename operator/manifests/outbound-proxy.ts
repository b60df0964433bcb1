import type { V1EnvVar } from "@kubernetes/client-node";
import { PROXY_VARIABLES } from "../../lib/net/outbound-proxy.ts";
import type { Workload } from "../../policy/compile/resources.ts";
import { exchangeClientsOf } from "../../policy/compile/token-exchange.ts";
import { serverId } from "../../policy/names.ts";
import type { Installation } from "./installation.ts";
import { type PodEgress, proxyPasswordVariable } from "./pod-egress.ts";
import { podSpecOf } from "./pod-spec.ts";

const BY_NAME = { name: PROXY_VARIABLES.byName, value: "true" };

/** For a container that may reach the company's proxy itself. */
export function companyProxyVariables(
  { outboundProxy }: Pick<Installation, "outboundProxy">,
  reference: { optional?: boolean } = {},
): V1EnvVar[] {
  if (!outboundProxy) return [];
  const { url, noProxy, secretName: name, isByName } = outboundProxy;
  const direct = noProxy.length > 0 ? [{ name: "NO_PROXY", value: noProxy.join(",") }] : [];
  const credential = (["username", "password"] as const).flatMap((key) =>
    name ? [{ name: PROXY_VARIABLES[key], valueFrom: { secretKeyRef: { name, key, ...reference } } }] : [],
  );
  return [{ name: "HTTPS_PROXY", value: url }, ...direct, ...credential, ...(isByName ? [BY_NAME] : [])];
}

/**
 * How a sidecar that dials users' URLs leaves a network that has a company's proxy. A rule that opened that proxy to a
 * contained pod would open it to the server too, so there the sidecar goes through the egress proxy.
 */
export function outboundVariables(workload: Workload, { outboundProxy }: Installation, egress?: PodEgress): V1EnvVar[] {
  const { endpoint, upstream } = podSpecOf(workload);
  if (!outboundProxy || !(endpoint ?? upstream?.clientCredentials ?? exchangeClientsOf(workload)[0])) return [];
  if (egress?.proxy) {
    return [
      { name: "HTTPS_PROXY", value: `http://${egress.proxy}` },
      { name: PROXY_VARIABLES.username, value: serverId(workload) },
      proxyPasswordVariable(workload),
      BY_NAME,
    ];
  }
  // Under the other flavors, the pod's policy opens the token URL itself.
  return egress?.flavor ? [] : companyProxyVariables({ outboundProxy });
}
