import type { V1NetworkPolicyPeer, V1NetworkPolicyPort, V1ServiceSpec } from "@kubernetes/client-node";
import { GATEWAY_PORTS } from "../../crds/transport.ts";
import { BROKER_NAME } from "../../lib/broker/protocol.ts";
import { CALL_INDEX_NAME } from "../../lib/export/call-index.ts";
import type { Workload } from "../../policy/compile/resources.ts";
import { coversHost, GUARDED_RANGES } from "../../policy/network/hosts.ts";
import type { EgressDestination } from "../../policy/snapshot.ts";
import { selectorLabels } from "./metadata.ts";

/** An empty `to` or `ports` means all, so no function here gives one. */
export interface EgressRule {
  to?: V1NetworkPolicyPeer[];
  ports?: V1NetworkPolicyPort[];
}

/** DNS servers that listen on one port. */
export interface Resolver {
  pods: { namespace: string; labels: Record<string, string> };
  /** As CIDRs. */
  addresses: readonly string[];
  port: number;
}

export const NAME_LABEL = "app.kubernetes.io/name";
export const OPERATOR_LABELS = { [NAME_LABEL]: "hangar-gate", "app.kubernetes.io/component": "operator" };
export const PROXY_LABELS = { [NAME_LABEL]: "hangar-gate-proxy" };
const PROXY_PORT = 3128;
/** On the pods of the broker and the call index. No server's pod can have it. */
export const SERVICE_LABEL = "mcp-hangar.io/service";
const BROKER_LABELS = { [NAME_LABEL]: BROKER_NAME, [SERVICE_LABEL]: "broker" };
const CALL_INDEX_LABELS = { [NAME_LABEL]: CALL_INDEX_NAME, [SERVICE_LABEL]: "call-index" };
const SERVICE_PORT = 8933;

function podsIn(namespace: string, matchLabels: Record<string, string>): V1NetworkPolicyPeer {
  return {
    namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": namespace } },
    podSelector: { matchLabels },
  };
}

function tcp(port: number | string): V1NetworkPolicyPort {
  return { protocol: "TCP", port };
}

export function dnsRule({ pods, addresses, port }: Resolver): EgressRule {
  return {
    to: [podsIn(pods.namespace, pods.labels), ...addresses.map((cidr) => ({ ipBlock: { cidr } }))],
    ports: [{ protocol: "UDP", port }, tcp(port)],
  };
}

export function channelRule(namespace: string, port: number): EgressRule {
  return { to: [podsIn(namespace, OPERATOR_LABELS)], ports: [tcp(port)] };
}

export function proxyRule(namespace: string): EgressRule {
  return { to: [podsIn(namespace, PROXY_LABELS)], ports: [tcp(PROXY_PORT)] };
}

export function brokerRule(namespace: string): EgressRule {
  return { to: [podsIn(namespace, BROKER_LABELS)], ports: [tcp(SERVICE_PORT)] };
}

/** The port takes only a certificate from the operator, which the server's container does not have. */
export function callIndexRule(namespace: string): EgressRule {
  return { to: [podsIn(namespace, CALL_INDEX_LABELS)], ports: [tcp(SERVICE_PORT)] };
}

export function siblingRule(workload: Workload): EgressRule {
  return { to: [{ podSelector: { matchLabels: selectorLabels(workload) } }], ports: [tcp(GATEWAY_PORTS.peer)] };
}

/** A metadata range opens only to a CIDR that lies within it. */
export function rangeRule(cidrs: readonly string[], { ports, udp }: EgressDestination): EgressRule {
  return {
    to: cidrs.map((cidr) => {
      const except = GUARDED_RANGES.filter((guarded) => guarded !== cidr && coversHost(cidr, guarded));
      return { ipBlock: { cidr, ...(except.length > 0 && { except }) } };
    }),
    ports: (udp ? ["TCP", "UDP"] : ["TCP"]).flatMap(
      (protocol) => ports?.map((port) => ({ protocol, port })) ?? [{ protocol }],
    ),
  };
}

/** A policy sees a connection after the Service has been resolved, so it names the pods and their own ports. */
export function serviceRule(
  namespace: string,
  { selector = {}, ports = [], type }: V1ServiceSpec,
  wanted: readonly number[] | undefined,
): EgressRule | undefined {
  const targets = ports
    .filter(({ port, protocol = "TCP" }) => protocol === "TCP" && (!wanted || wanted.includes(port)))
    .map(({ port, targetPort }) => targetPort ?? port);
  if (type === "ExternalName" || Object.keys(selector).length === 0 || targets.length === 0) return undefined;
  return { to: [podsIn(namespace, selector)], ports: [...new Set(targets)].map(tcp) };
}
