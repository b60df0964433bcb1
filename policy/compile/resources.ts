import type { MCPBlock } from "../../crds/block.ts";
import type { MCPClusterEgressPolicy } from "../../crds/cluster-egress-policy.ts";
import type { MCPEgressPolicy } from "../../crds/egress-policy.ts";
import type { MCPGateway } from "../../crds/gateway.ts";
import type { Ecosystem } from "../../crds/package-ref.ts";
import type { MCPServerGroup } from "../../crds/server-group.ts";
import type { MCPServer } from "../../crds/server.ts";
import type { BoundPolicy, DenyAllReason, TokenKeys } from "../snapshot.ts";
import type { Predecessor } from "./restore.ts";

export interface Namespace {
  name: string;
  labels: Record<string, string>;
  terminating: boolean;
}

/** A resource that has pods and a snapshot. */
export type Workload = MCPServer | MCPGateway;

/** The other side of each join that touches the namespace being compiled. Both lists may hold its own resources. */
export interface Joining {
  /** The MCPGateways that the namespace's servers name, or that `servers` do. */
  gateways: readonly MCPGateway[];
  /** The servers, of any namespace, that name the namespace's MCPGateways. */
  servers: readonly MCPServer[];
  /** The groups and the namespaces of those servers. */
  groups: readonly MCPServerGroup[];
  namespaces: readonly Namespace[];
  /** Where a server's sidecar listens for MCPGateways. A server with no address is not a member yet. */
  addressOf(server: MCPServer): { url: string } | undefined;
}

export interface BrokerAddress {
  /** `https://host:port` */
  url: string;
  /** As JWKs. */
  publicKeysOf(uid: string): Record<string, unknown>[];
  /** Where browsers reach a workload that has no `publicURL`, if that is known. */
  defaultUrlOf(workload: Workload): string | undefined;
}

export type BaseImages = Partial<Record<Ecosystem, string>>;

/** What the compiler reads. Specs have their defaults filled in, as the API server returns them. */
export interface Resources {
  servers: readonly MCPServer[];
  gateways?: readonly MCPGateway[];
  /** Without it, nothing joins. */
  joining?: Joining;
  /** By uid, the tool names that the sidecars of `joining.servers` now report. The control plane fills it. */
  reportedTools?: ReadonlyMap<string, readonly string[]>;
  policies: readonly MCPEgressPolicy[];
  groups: readonly MCPServerGroup[];
  namespaces: readonly Namespace[];
  clusterPolicies?: readonly MCPClusterEgressPolicy[];
  /** The last good rule sets of guardrails and of restored policies, which this namespace may never have had. */
  lastGood?: readonly BoundPolicy[];
  /** Those of the servers' namespaces, and those of `fleetNamespace`. */
  blocks?: readonly MCPBlock[];
  /** By uid, the store's own cause for a server or MCPGateway to deny every call. */
  closures?: ReadonlyMap<string, DenyAllReason>;
  /** By uid, for the servers and MCPGateways that are being restored. */
  predecessors?: ReadonlyMap<string, readonly Predecessor[]>;
  /** The operator's namespace, whose blocks reach every other. */
  fleetNamespace?: string;
  /** The keys that the control plane has fetched. An issuer that is missing keeps those of the previous snapshot. */
  tokenKeys?: TokenKeys;
  broker?: BrokerAddress;
  /** What packages run on. Absent outside a cluster. */
  baseImages?: BaseImages;
}
