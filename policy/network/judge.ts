import type { Evaluation, Verdict } from "../call.ts";
import { quote } from "../quote.ts";
import type { Origin } from "../snapshot.ts";
import type { Containment, Layer } from "./containment.ts";
import { coversHost, normalHost } from "./hosts.ts";

/** A TCP connection that a server asks for. `host` is a name or an address, as it was written, without brackets. */
export interface HostPort {
  host: string;
  port: number;
}

function networkVerdict(effect: "allow" | "deny", rule: Origin, reason: string): Verdict {
  return { effect, gate: "network", rule, reasons: [reason] };
}

function judgeLayer(
  { source, field, policyId, destinations }: Layer,
  normal: string,
  { host, port }: HostPort,
): Verdict {
  const named = destinations.filter((each) => each.host !== undefined && coversHost(each.host, normal));
  const match = named.find(({ ports }) => !ports || ports.includes(port));
  const miss = named.length > 0 ? `is not allowed on port ${port}` : "is not among the allowed hosts";
  const decided = match
    ? networkVerdict("allow", { source, field, pattern: match.host }, `host ${quote(host)} matched an allow rule`)
    : networkVerdict("deny", { source, field }, `host ${quote(host)} ${miss}`);
  return { ...decided, ruleKind: "host", policyId };
}

/** Every enforced layer must allow the connection. One in Audit only observes. */
export function judgeConnection(
  { layers, closure: denyAllReason }: Pick<Containment, "layers" | "closure">,
  connection: HostPort,
): Evaluation {
  const byDefault = (effect: "allow" | "deny", name: string, reason: string): Verdict =>
    networkVerdict(effect, { source: `default:${name}` }, reason);
  const normal = /[*/]/.test(connection.host) ? undefined : normalHost(connection.host);
  if (!normal) return { verdict: byDefault("deny", "framing", "the host is not a name or an address"), findings: [] };
  if (denyAllReason) return { verdict: networkVerdict("deny", denyAllReason.rule, denyAllReason.reason), findings: [] };
  if (layers.length === 0)
    return { verdict: byDefault("deny", "not-contained", "this server does not use the proxy"), findings: [] };
  const verdictsIn = (mode: Layer["mode"]): Verdict[] =>
    layers.filter((layer) => layer.mode === mode).map((layer) => judgeLayer(layer, normal, connection));
  const enforced = verdictsIn("Enforce");
  return {
    verdict:
      enforced.find(({ effect }) => effect === "deny") ??
      enforced[0] ??
      byDefault("allow", "audit-only", "every policy that names hosts is in Audit mode"),
    findings: verdictsIn("Audit").filter(({ effect }) => effect === "deny"),
  };
}
