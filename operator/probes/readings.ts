export const PROBES = ["backstop", "bypass"] as const;
export type Probe = (typeof PROBES)[number];

export const CONDITION_OF: Record<Probe, string> = { backstop: "BackstopEnforceable", bypass: "GatewayBypass" };

/** Each reading is a condition's reason. No message holds a count, a time or a pod, so status stays still. */
export const READINGS = {
  EnforcerObserved: [
    "held",
    "every replica reaches the operator's channel, and none its canary, which other pods reach",
  ],
  NoEnforcerObserved: [
    "open",
    "a replica reached the operator's canary port: the network plugin does not enforce the backstop, or a policy opens that port",
  ],
  PortClosed: ["held", "the operator reaches each replica's sidecar, and not the server's own port"],
  PortReached: [
    "open",
    "the operator reached the server's own port, where calls get no verdict; bind the server to 127.0.0.1, use Stdio, or have NetworkPolicy enforced",
  ],
  NotApplied: [
    "unknown",
    "the backstop is not in place (see BackstopApplied), or a replica from before it still runs (see the rollout)",
  ],
  NotProbed: ["unknown", "a replica has no recent probe: it is starting, or its sidecar is not connected"],
  GatewayTooOld: ["unknown", "a replica's sidecar does not take part in probes; upgrade it"],
  NoPodAddress: ["unknown", "a replica or the operator has no pod address of its own, so nothing is dialled"],
  ControlFailed: ["unknown", "a connection that must work did not, so a closed port would prove nothing"],
  CanaryDown: ["unknown", "the operator's canary port is not listening; see the operator's log"],
  NoWitness: [
    "unknown",
    "no uncontained pod has reached the operator's canary port, so it may be closed to all; admit port 9444 to the operator, and run the egress proxy or an uncontained server",
  ],
  ServerDown: ["unknown", "a replica's server does not answer its sidecar, so a closed port would prove nothing"],
  Inconclusive: ["unknown", "a probe got no clear answer: it failed in the pod, or something else took the connection"],
} as const;
export type Reading = keyof typeof READINGS;

export function gradeOf(reading: Reading): "held" | "open" | "unknown" {
  return READINGS[reading][0];
}

export function isReading(reason: string | undefined): reason is Reading {
  return reason !== undefined && Object.hasOwn(READINGS, reason);
}

const WORST_FIRST = ["open", "unknown", "held"];

/** One that got through outweighs all else, and a doubt outweighs any number of proofs. The order does not matter. */
export function worstOf(readings: readonly Reading[]): Reading | undefined {
  const rank = (reading: Reading): number => WORST_FIRST.indexOf(gradeOf(reading));
  return readings.toSorted((a, b) => rank(a) - rank(b) || a.localeCompare(b))[0];
}
