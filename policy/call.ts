import type { Role } from "../crds/auth.ts";
import type { Origin, Snapshot } from "./snapshot.ts";

/** The data that a call carries to the server, as text that rules can measure and search. */
export interface Payload {
  /** The arguments as canonical JSON. */
  text: string;
  bytes: number;
  /** Whatever else the request carries, as JSON: `{params, headers, id}`. It is searched, not measured. */
  rest: string;
  /** Of `text`, once a record has needed it. A dispatched call keeps this in place of the text. */
  sha256?: string;
}

/** Who a credential has proved the caller to be. */
export interface Caller {
  id: string;
  /** Who vouches for the id: an issuer's URL, `api-key` or `stdio`. */
  issuer: string;
  type: "user" | "service";
  groups: string[];
  tenant?: string;
  /** Declared on stdio, besides any that `roleAssignments` give. */
  roles?: Role[];
  /**
   * The other names that a token gives this person, each as `SCOPE#NAME`. The scope is the issuer, `tid:` and an
   * Entra ID tenant, or `email`. They tell whether a held call is a person's own, and no rule reads them.
   */
  aliases?: string[];
  // The rest describes the credential, and has no part in who the caller is.
  /** What records and blocks call it. Absent on stdio. */
  credential?: string;
  /** The start of a named API key's hash, so that naming a key lifts no block. */
  keyHash?: string;
  clientId?: string;
  email?: string;
}

/** A tool's definition, as the server gave it. Nothing in it can be trusted to have the right type. */
export type Tool = Record<string, unknown> & { name: string };

/** One request to be judged: a tool call, or another method that sends or fetches data. */
export interface Call {
  method: string;
  /** Set for `tools/call` alone. */
  tool?: string;
  /** The prompt that is fetched or completed. */
  prompt?: string;
  /** The resources that are read, subscribed to or completed. */
  uris?: string[];
  /** Absent for an anonymous caller. */
  caller?: Caller;
  /** The id of the MCPGateway that it came through. */
  gateway?: string;
  /** The client's IP address. No rule reads it. */
  sourceAddress?: string;
  /** The caller's trace context, unchecked. No rule reads it. */
  traceparent?: string;
  /** Absent if the arguments could not be inspected. */
  payload?: Payload;
  /** A tool call's arguments. */
  arguments?: Record<string, unknown>;
  /** Some number in the arguments has more digits than a double holds, so `arguments` is not exact. */
  isRounded?: boolean;
  /** Of MCP 2026-07-28 or later and over HTTP, so that it must carry its `Mcp-Param-*` headers. */
  mirrorsHeaders?: boolean;
  /** The `Mcp-Param-*` headers that were sent, by lower-case name, decoded. */
  paramHeaders?: ReadonlyMap<string, string>;
}

/** What the sidecar knows of the server's tools, as this caller would be shown them now. */
export interface ToolFacts {
  /** The called tool's definition. Absent with no `listing` means that it could not be learned. */
  tool?: Tool;
  /** Every tool that the server offers, by name. Absent if it could not be listed. */
  listing?: ReadonlyMap<string, Tool>;
  /** The names that the listing gives to different definitions. */
  ambiguous?: ReadonlySet<string>;
}

/** Whether the caller has the credential of their own that the server needs. `url` is where they can supply it. */
export type CredentialFact =
  { state: "ready" } | { state: "missing"; url: string } | { state: "refused"; reason: string };

/** What the judge needs from the world. It is gathered first, so that the judge does no I/O. */
export interface Facts extends ToolFacts {
  now: number;
  /** When this replica last heard from the control plane, if it cannot now. */
  disconnectedSince?: number;
  /** The keys of this call's budgets that have no room. */
  exhausted?: ReadonlySet<string>;
  /** The caller's recent calls took more steps to judge than their share, so this one gets few. */
  isOverCostShare?: boolean;
  /** The same, for the checks that only report. */
  isOverAuditCostShare?: boolean;
  /** Drift was seen under `quarantine`, and the control plane has yet to answer with a block. */
  isQuarantined?: boolean;
  credential?: CredentialFact;
}

export type Effect = "allow" | "deny" | "hold";

/** A caller that one of these refuses is told only that there is no such thing. */
export const HIDING_GATES = ["block", "access", "withdrawal", "unknown", "projection", "drift"] as const;
export type Gate =
  | (typeof HIDING_GATES)[number]
  | "framing"
  | "auth"
  | "snapshot"
  | "pin"
  | "schema"
  | "headers"
  | "l7"
  | "rate_limit"
  | "credential"
  | "approval"
  | "network"
  | "result";

/** The state of a held call's approval. It has no `id` if none could be made. */
export interface ApprovalNote {
  id?: string;
  state: "pending" | "approved" | "claimed" | "used" | "denied" | "expired" | "refused" | "changed";
  decidedBy?: string;
  /** Where the caller can confirm the call themselves. */
  confirmUrl?: string;
}

export interface Verdict {
  effect: Effect;
  gate: Gate;
  rule: Origin;
  reasons: string[];
  /** Those that refused the call, where `reasons` also says what admitted or held it. The caller gets only these. */
  refusalReasons?: string[];
  ruleKind?: "tool" | "arguments" | "header" | "host";
  policyId?: string;
  approval?: ApprovalNote;
}

/** Something worth a record of its own, whether or not it decided the call. */
export interface Finding extends Verdict {
  /** Unset: `EgressPolicyViolationObserved`. */
  eventType?: "DigestMismatchEvent" | "SchemaViolationObserved" | "ToolResultFiltered";
  /** Further fields of the record. None may hold an argument or a result. */
  details?: Record<string, string | number | null | string[]>;
}

export interface Evaluation {
  verdict: Verdict;
  findings: Finding[];
}

/** A gate. It gives a verdict only to refuse or hold the call, and may add findings either way. */
export type Check = (snapshot: Snapshot, call: Call, facts: Facts, findings: Finding[]) => Verdict | undefined;
