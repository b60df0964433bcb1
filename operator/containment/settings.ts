import { isNetwork } from "../../lib/net/address-guard.ts";
import { normalHost } from "../../policy/network/hosts.ts";
import { only, parseJsonFlag } from "../json-flag.ts";
import type { EgressRule } from "../manifests/egress-rules.ts";

/** What the installer opens for every contained pod. It enters no pod, so a change rolls none. */
export interface BackstopOptions {
  dnsAddresses: string[];
  extraEgress: EgressRule[];
}

export interface BackstopSettings extends BackstopOptions {
  /** The operator's. */
  namespace: string;
  channelPort: number;
  /** As host:port. */
  egressProxy?: string;
}

export const BACKSTOP_FLAGS = {
  "dns-address": { type: "string", multiple: true },
  "extra-egress": { type: "string" },
} as const;

const someOf = (properties: object, required?: string[]): object => ({
  ...only(properties, required),
  minProperties: 1,
});
const some = (items: object): object => ({ type: "array", minItems: 1, maxItems: 64, items });
const cidr = { type: "string", format: "cidr" };
const port = { type: "integer", minimum: 1, maximum: 65535 };
const selector = only({ matchLabels: { type: "object" }, matchExpressions: { type: "array" } });
const peer = someOf({
  ipBlock: someOf({ cidr, except: some(cidr) }, ["cidr"]),
  namespaceSelector: selector,
  podSelector: selector,
});
const portRule = someOf({
  protocol: { enum: ["TCP", "UDP", "SCTP"] },
  port: { anyOf: [port, { type: "string" }] },
  endPort: port,
});
/** `to` is required: a rule without it opens every address. */
const RULES = some(someOf({ to: some(peer), ports: some(portRule) }, ["to"]));

function extraEgressOf(json: string): EgressRule[] {
  const wrong = "--extra-egress takes a JSON list of NetworkPolicy egress rules";
  const rules = parseJsonFlag<EgressRule[]>(json, RULES, { wrong, dataVar: "rules", formats: { cidr: isNetwork } });
  // With the API server's default spelled out, the stored policy equals the wanted one.
  return rules.map(({ to, ports }) => ({
    to,
    ...(ports && { ports: ports.map((each) => Object.assign({ protocol: "TCP" }, each)) }),
  }));
}

/** Throws on a wrong call. */
export function backstopOptionsOf(flags: { "dns-address"?: string[]; "extra-egress"?: string }): BackstopOptions {
  const dnsAddresses = (flags["dns-address"] ?? []).map((written) => {
    const range = normalHost(written);
    if (!range || !isNetwork(range)) throw new Error(`--dns-address takes an IP address or a CIDR, not '${written}'`);
    return range;
  });
  return { dnsAddresses, extraEgress: flags["extra-egress"] === undefined ? [] : extraEgressOf(flags["extra-egress"]) };
}
