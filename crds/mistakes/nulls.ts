import { guardFields } from "../guards.ts";
import type { KindName } from "../kinds.ts";

// A field whose entries are all commented out is null, and Kubernetes takes null for left out.

export const NO_VALUE =
  "has no value, so it would count as left out and restrict nothing; give it one, or delete the line";

const WORKLOAD = String.raw`auth|listener$|listener\.tls|gateway$|gateway\.max\w+|toolAccess`;
const SERVER = String.raw`requiredPolicies|gatewayRefs|upstream\.caBundleRef|${Object.keys(guardFields).join("|")}`;
const POLICY = "defaultAction|upstreams|rules|results|approvals|networkBackstop|require";

/** The parts of each kind that restrict something. Leaving out a part of an MCPBlock only widens it. */
const RESTRICTING: Partial<Record<KindName, RegExp>> = {
  MCPServer: new RegExp(`^(${WORKLOAD}|${SERVER})\\b`),
  MCPGateway: new RegExp(String.raw`^(${WORKLOAD}|allowedServers\.)\b`),
  MCPEgressPolicy: new RegExp(`^(${POLICY})\\b`),
  MCPClusterEgressPolicy: new RegExp(`^(${POLICY})\\b`),
  MCPServerGroup: /^selector\./,
};

/** Within those, the fields that only permit, or that decide nothing. */
const HARMLESS = [
  /^auth\.(issuers|serviceAccounts|apiKeys|roleAssignments|allowAnonymous)$/,
  /^upstreams\[\]\.(tools|headers)\.allow$/,
  /^capabilities\.network\.egress$/,
  /\.(exceptTools|message|namespace|prefix|hold)$/,
  /\.notify\b/,
];

export function loosensIfNull(kind: KindName, place: string): boolean {
  return RESTRICTING[kind]?.test(place) === true && !HARMLESS.some((harmless) => harmless.test(place));
}
