import type { ListedBlock } from "./blocks.ts";

// What the API says of servers, MCPGateways and blocks, and of who may call what. The console imports these too.

/** `source` is a resource as `Kind/namespace/name`, or a built-in rule as `default:name`. */
export interface Rule {
  source: string;
  field?: string;
  pattern?: string;
}

/** What could still change an answer. `definition`: the tool's has not been listed to the control plane. */
export type Dependency = "arguments" | "headers" | "approval" | "credential" | "definition";

/** What one caller gets of one tool, by one route. */
export interface ToolAccess {
  state: "usable" | "held" | "refused";
  gate: string;
  rule: Rule;
  reason: string;
  policy_id: string | null;
  depends_on: Dependency[];
}

export type RefusalCause =
  | "block"
  | "withdrawal"
  | "quarantine"
  | "drift"
  | "unpinned_image"
  | "unmet_requirement"
  | "rejected_edit"
  | "missing_policy"
  | "changed_tool"
  | "policy"
  | "closed";

/** Why a server refuses calls. */
export interface Refusing {
  cause: RefusalCause;
  /** `all`: every call of every caller. */
  scope: "all" | "some";
  rule: Rule;
  reason: string;
  /** Set if a block is the rule. */
  block_id: string | null;
}

export interface WorkloadSummary {
  name: string;
  namespace: string;
  /** It is never `ready` while `refuses` is `all`. */
  state: "cold" | "initializing" | "ready" | "degraded";
  replicas: number;
  connected_replicas: number;
  acknowledged_replicas: number;
  snapshot_id: string;
  /** The widest scope among `causes`. A rule that merely leaves some tools out is no cause. */
  refuses: "all" | "some" | "none";
  /** Those that refuse every call come first. */
  causes: Refusing[];
}

/** An item of `GET /api/mcp_servers`. */
export interface ServerSummary extends WorkloadSummary {
  mcp_server_id: string;
  mode: string;
  sleeping?: true;
  health_status: "healthy" | "degraded" | "unknown";
  alive: boolean;
  tools_count: number;
  /** The ids of the MCPGateways that it has joined. */
  gateways: string[];
  /** With `?tools=true`. */
  tool_names?: string[];
}

export interface ReplicaDetail {
  name: string;
  revision: number | null;
  snapshot_id: string | null;
  acknowledged: boolean;
  rejected: string | null;
  upstream: string;
  upstream_detail: string | null;
}

/** Whom an answer is for. The query gives it as `user`, `group` (repeated), `tenant` and `gateway`. */
export interface ViewAs {
  /** Null: a caller whom no rule names. With no `gateway` either, the server's own rules alone judge. */
  user: string | null;
  groups: string[];
  tenant: string | null;
  /** Null: the server's own URL. */
  gateway: string | null;
}

/** A tool that departs from its pin, or that `capabilities` does not declare. */
export interface ToolChange {
  tool: string;
  kind: "pin" | "drift";
  pinned_digest: string | null;
  digest: string | null;
  /** Null where it was never seen, as for a tool that is new. */
  earlier: Record<string, unknown> | null;
  present: Record<string, unknown> | null;
}

/** `GET /api/mcp_servers/{id}/detail`. A query that names a caller needs `policy:read`. */
export interface ServerDetail extends ServerSummary {
  tools: string[];
  as: ViewAs;
  tool_access: (ToolAccess & { tool: string })[];
  changes: ToolChange[];
  policies: { source: string; policy_id: string; mode: string; generation: number; rule_set: unknown }[] | null;
  closures: { rule: Rule; reason: string }[];
  guards: Record<string, unknown> | null;
  replicas_detail: ReplicaDetail[];
  pins: { tool: string; digest: string; tenant: string | null }[];
  digest_enforcement: string;
  /** `changed` if a replica's own listing last found other instructions. */
  instructions_pin: { digest: string; changed: boolean } | null;
  drift: { violation_type: string; detail: string; action: string } | null;
}

/** Some callers who may call a tool, by one route. */
export interface Permitted extends ToolAccess {
  /** `anyone` needs no credential. An `issuer` stands for all its callers, and a `namespace` for its ServiceAccounts. */
  kind: "anyone" | "issuer" | "namespace" | "api_key" | "tenant" | "group" | "user";
  name: string;
  /** Whose token they need. */
  issuer: string | null;
  /** An API key, as a record names it. */
  credential: string | null;
  /** Further groups that they must be in. */
  groups: string[];
  /** Set if it holds only for callers of this tenant. `*`: of any, but they need one. */
  tenant: string | null;
  gateway: string | null;
  /** Those among them who are refused, each as `user:ID`, `group:NAME`, `tenant:NAME` or `credential:VALUE`, or several joined by ` and `. */
  except: string[];
}

/** `GET /api/mcp_servers/{id}/tools/{tool}/who_can`, with `policy:read`. */
export interface WhoCan {
  mcp_server_id: string;
  tool: string;
  /** Whether the server lists this tool. Null if its tools are not known. */
  listed: boolean | null;
  callers: Permitted[];
  /** False if there were too many callers to try, or an MCPGateway that the user may not read. */
  complete: boolean;
}

/** An item of `tools` in `GET /api/can?user=ID[&group=NAME][&tenant=NAME]`, which has none that is refused. */
export interface Callable extends ToolAccess {
  mcp_server_id: string;
  tool: string;
  gateway: string | null;
}

/** An item of `gateways` in `GET /api/gateways`. */
export interface GatewaySummary extends WorkloadSummary {
  gateway_id: string;
  mode: string;
  servers_count: number;
}

/** `GET /api/gateways/{id}`. */
export interface GatewayDetail extends GatewaySummary {
  /** The members that the user may read. */
  servers: ServerSummary[];
  /** Null without `policy:read`. */
  guards: Record<string, unknown> | null;
  /** Only the servers that the user may read are named. */
  collisions: { name: string; owner: string | null; losers: string[] }[];
  replicas_detail: ReplicaDetail[];
}

/** An item of `blocks` in `GET /api/blocks`. */
export interface BlockSummary extends ListedBlock {
  /** `manifest`: applied to the cluster. `file`: written in a file of `hangar run`. `api`: made at run time. */
  origin: "manifest" | "file" | "api" | "withdrawal" | "quarantine" | "drift";
}

/** `GET /api/blocks/{id}`. */
export interface BlockDetail extends BlockSummary {
  /** The servers that it reaches, with their connected sidecars and those of them that hold it. */
  servers: { mcp_server_id: string; connected_replicas: number; acknowledged_replicas: number }[];
  missing_servers: string[];
}
