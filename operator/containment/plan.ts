import type { Cause } from "../../control/summarize/conditions.ts";
import type { Reason } from "../../control/summarize/reasons.ts";
import type { Flavor } from "../../crds/network.ts";
import type { MCPServer } from "../../crds/server.ts";
import type { Workload } from "../../policy/compile/resources.ts";
import { allowedDestinations } from "../../policy/network/allowed.ts";
import { type Containment, isContained } from "../../policy/network/containment.ts";
import { quote } from "../../policy/quote.ts";
import type { EgressDestination } from "../../policy/snapshot.ts";
import type { Child } from "../kube/children.ts";
import { ciliumPolicyFor, egressPolicyFor } from "../manifests/egress-policy.ts";
import {
  brokerRule,
  callIndexRule,
  channelRule,
  dnsRule,
  type EgressRule,
  proxyRule,
  siblingRule,
} from "../manifests/egress-rules.ts";
import type { Installation } from "../manifests/installation.ts";
import type { ChosenFlavor, PodEgress } from "../manifests/pod-egress.ts";
import { podSpecOf } from "../manifests/pod-spec.ts";
import { type ServiceLookup, sortDestinations } from "./destinations.ts";
import { resolversOf } from "./resolvers.ts";
import type { BackstopSettings } from "./settings.ts";
import { aliasesFor, closedNeeds } from "./sidecar-needs.ts";

export interface BackstopInputs {
  workload: Workload;
  containment: Containment;
  settings: BackstopSettings;
  installation: Pick<Installation, "channelUrl" | "callIndexUrl" | "export" | "outboundProxy">;
  /** Present if its sidecar asks the broker. */
  brokerUrl?: string;
  /** Its CRD is installed. */
  hasCilium: boolean;
  /** Some clusters have the CRD and refuse a policy with DNS rules. */
  acceptsDnsRules: boolean;
  isOpenShift: boolean;
  isDefaultDeny: boolean;
  serviceAt: ServiceLookup;
  /** What the pods and their policy have now. */
  inPlace?: PodEgress;
  /** The rules that say whether it is contained are missing, and nothing shows that it is not. */
  isUndecided?: boolean;
}

export interface BackstopPlan {
  state: "none" | "remote" | "observed" | "contained";
  pod?: PodEgress;
  policy?: Child;
  ciliumPolicy?: Child;
  /** Present if the pod can install its package only through the egress proxy: its host:port. */
  installerProxy?: string;
  /** What stays closed or unseen against the manifests' wish. */
  gaps: Cause[];
}

const NOT_OBSERVED = "under default deny a policy in Audit gets no proxy, and opens nothing";
const NO_PROXY_ADVICE = "the egress proxy is not installed; set the chart's egressProxy.enabled";

function chosen(wanted: Flavor, { hasCilium, acceptsDnsRules, installation }: BackstopInputs): ChosenFlavor {
  // Under Cilium a server dials its hosts itself, which a network with a company's proxy does not allow.
  if (wanted === "Auto") return hasCilium && acceptsDnsRules && !installation.outboundProxy ? "Cilium" : "Proxy";
  return wanted === "Cilium" && !hasCilium ? "Vanilla" : wanted;
}

/** A closed pod's way to the registry. The server can reach that port too, but has not the installer's credential. */
function installerProxyOf({ workload, settings }: BackstopInputs): string | undefined {
  return podSpecOf(workload).package && settings.egressProxy;
}

function registryGaps({ workload, settings }: BackstopInputs): Cause[] {
  if (!podSpecOf(workload).package || settings.egressProxy) return [];
  return [{ reason: "RegistryClosed", message: `the pod has no way to its package's registry: ${NO_PROXY_ADVICE}` }];
}

/** What the sidecar in the pod needs, and its package's installer. */
function baseRules(inputs: BackstopInputs, pod: PodEgress | undefined): EgressRule[] {
  const { workload, settings } = inputs;
  return [
    ...(pod?.hostAliases ? [] : resolversOf(inputs, settings.dnsAddresses).map(dnsRule)),
    channelRule(settings.namespace, settings.channelPort),
    siblingRule(workload),
    ...((pod?.proxy ?? installerProxyOf(inputs)) ? [proxyRule(settings.namespace)] : []),
    ...(inputs.brokerUrl ? [brokerRule(settings.namespace)] : []),
    ...(inputs.installation.callIndexUrl ? [callIndexRule(settings.namespace)] : []),
    ...settings.extraEgress,
  ];
}

function ownProxyGaps({ spec }: MCPServer, pod: PodEgress | undefined): Cause[] {
  const own = pod?.proxy && spec.env?.find(({ name }) => /^https?_proxy$/i.test(name));
  if (!own) return [];
  return [{ reason: "ProxyOverridden", message: `spec.env sets ${own.name}, so that traffic misses the egress proxy` }];
}

function nameGaps(names: readonly EgressDestination[], flavor: ChosenFlavor): Cause[] {
  const why = {
    Vanilla: "a NetworkPolicy cannot name hosts; use the flavor Proxy or Cilium",
    Cilium: "Cilium learns addresses from DNS, which is turned off",
    Proxy: "it needs the egress proxy",
  }[flavor];
  return names.map(({ host = "" }) => ({
    reason: "FQDNUpstreamsUnenforceable",
    message: `host ${quote(host)} stays closed: ${why}`,
  }));
}

function contained(inputs: BackstopInputs, server: MCPServer, flavor: ChosenFlavor, held?: PodEgress): BackstopPlan {
  const { containment, settings, installation, serviceAt, hasCilium } = inputs;
  const gaps = registryGaps(inputs);
  const installerProxy = installerProxyOf(inputs);
  const note = (reason: Reason, ...messages: string[]): number =>
    gaps.push(...messages.map((message) => ({ reason, message })));
  const proxy = flavor === "Proxy" ? settings.egressProxy : undefined;
  const pod: PodEgress = { flavor, ...(proxy && { proxy }) };
  if (containment.closure) note("Closed", `no destination is open: ${containment.closure.reason}`);
  if (flavor === "Proxy" && !proxy) note("ProxyUnavailable", NO_PROXY_ADVICE);
  if (containment.flavor === "Cilium" && !hasCilium)
    note("CiliumUnavailable", "Cilium's CRD is not installed, so the flavor is Vanilla");
  if (!containment.isDnsAllowed || held?.hostAliases) {
    const dialled = proxy ?? installerProxy;
    const { aliases, unknown } = aliasesFor(
      [
        installation.channelUrl,
        ...(dialled ? [`http://${dialled}`] : []),
        ...(inputs.brokerUrl ? [inputs.brokerUrl] : []),
      ],
      serviceAt,
    );
    pod.hostAliases = aliases;
    const index = aliasesFor([installation.callIndexUrl ?? ""], serviceAt);
    if (index.aliases.length > 0) pod.callIndexAliases = index.aliases;
    unknown.push(...index.unknown);
    note("GatewayEgressClosed", ...unknown.map((host) => `without DNS the pod cannot find ${quote(host)}`));
  }

  const allowed = allowedDestinations(containment, flavor === "Proxy");
  const { rules, names, closed } = sortDestinations(allowed, flavor, inputs);
  const isByCilium = flavor === "Cilium" && !pod.hostAliases && names.length > 0;
  if (!isByCilium && !proxy) gaps.push(...nameGaps(names, flavor));
  note("DestinationUnresolved", ...closed);
  const direct = isByCilium ? allowed : allowed.filter((each) => !names.includes(each));
  const proxied = proxy && installation.outboundProxy ? names : [];
  note("GatewayEgressClosed", ...closedNeeds(server, installation.export, direct, settings.extraEgress, proxied));
  return {
    state: "contained",
    pod,
    installerProxy,
    policy: egressPolicyFor(server, [...baseRules(inputs, pod), ...rules], flavor),
    ciliumPolicy: isByCilium ? ciliumPolicyFor(server, names, resolversOf(inputs, settings.dnsAddresses)) : undefined,
    gaps: [...gaps, ...ownProxyGaps(server, pod)],
  };
}

function uncontained(inputs: BackstopInputs, server: MCPServer, isObserved: boolean): BackstopPlan {
  const { settings, installation, isDefaultDeny, isUndecided } = inputs;
  // In Audit the proxy allows every public host, which default deny does not.
  const pod = isObserved && !isDefaultDeny && settings.egressProxy ? { proxy: settings.egressProxy } : undefined;
  const isClosed = isDefaultDeny || isUndecided;
  const needs = isClosed ? closedNeeds(server, installation.export, [], settings.extraEgress) : [];
  return {
    state: isObserved ? "observed" : "none",
    pod: isUndecided ? { ...pod, isUndecided } : pod,
    policy: isClosed ? egressPolicyFor(server, baseRules(inputs, pod)) : undefined,
    installerProxy: isClosed ? installerProxyOf(inputs) : undefined,
    gaps: [
      ...(isClosed ? registryGaps(inputs) : []),
      ...(isObserved && !pod
        ? [{ reason: "ProxyUnavailable" as const, message: isDefaultDeny ? NOT_OBSERVED : NO_PROXY_ADVICE }]
        : []),
      ...needs.map((message): Cause => ({ reason: "GatewayEgressClosed", message })),
      ...ownProxyGaps(server, pod),
    ],
  };
}

/** The one result for a workload, from all its policies. */
export function planBackstop(inputs: BackstopInputs): BackstopPlan {
  const { workload, containment, isDefaultDeny, inPlace } = inputs;
  const hasLayers = containment.layers.length > 0;
  if (workload.kind === "MCPGateway" || workload.spec.mode === "remote") {
    // Such a pod runs the sidecar alone, which checks each address that it dials.
    const policy = isDefaultDeny ? egressPolicyFor(workload, [{}]) : undefined;
    return { state: hasLayers ? "remote" : "none", policy, gaps: [] };
  }
  // A snapshot may deny every call because it lost a layer, so the layers that are left cannot end or reshape containment.
  const held = containment.closure && inPlace;
  if (held?.flavor) return contained(inputs, workload, held.flavor, held);
  if (isContained(containment)) return contained(inputs, workload, chosen(containment.flavor, inputs));
  return uncontained(inputs, workload, hasLayers || held?.proxy !== undefined);
}
