import type * as V1 from "@modelcontextprotocol/sdk/types.js";
import type * as V2 from "@modelcontextprotocol/server";
import type { UpdateTaskRequest } from "@modelcontextprotocol/server/ext/tasks";

// The SDK's types check what we write: v1 has MCP 2025-11-25, and v2 has 2026-07-28. What arrives is not trusted to fit.

export type RequestMethod = (V1.ClientRequest | V2.ClientRequest | UpdateTaskRequest)["method"];
export type NotificationMethod = (V1.ClientNotification | V1.ServerNotification | V2.ServerNotification)["method"];

export const STATELESS_REVISION = "2026-07-28";
export const SESSION_REVISION = "2025-11-25" satisfies typeof V1.LATEST_PROTOCOL_VERSION;

export const META = {
  protocolVersion: "io.modelcontextprotocol/protocolVersion" satisfies typeof V2.PROTOCOL_VERSION_META_KEY,
  clientCapabilities: "io.modelcontextprotocol/clientCapabilities" satisfies typeof V2.CLIENT_CAPABILITIES_META_KEY,
  clientInfo: "io.modelcontextprotocol/clientInfo" satisfies typeof V2.CLIENT_INFO_META_KEY,
  subscriptionId: "io.modelcontextprotocol/subscriptionId" satisfies typeof V2.SUBSCRIPTION_ID_META_KEY,
  serverInfo: "io.modelcontextprotocol/serverInfo" satisfies typeof V2.SERVER_INFO_META_KEY,
  relatedTask: "io.modelcontextprotocol/related-task" satisfies typeof V1.RELATED_TASK_META_KEY,
} as const;

/** Keys under this prefix in `_meta` come from the gateway alone. */
export const OWN_META_PREFIX = "mcp-hangar.io/";
export const VERDICT_META_KEY = `${OWN_META_PREFIX}verdict`;

export const ERROR = {
  parse: -32700 satisfies V1.ErrorCode.ParseError,
  invalidRequest: -32600 satisfies V1.ErrorCode.InvalidRequest,
  methodNotFound: -32601 satisfies V1.ErrorCode.MethodNotFound,
  invalidParams: -32602 satisfies V1.ErrorCode.InvalidParams,
  internal: -32603 satisfies V1.ErrorCode.InternalError,
  resourceNotFound: -32002 satisfies V2.ProtocolErrorCode.ResourceNotFound,
  headerMismatch: -32020,
  missingCapability: -32021 satisfies V2.ProtocolErrorCode.MissingRequiredClientCapability,
  unsupportedVersion: -32022 satisfies V2.ProtocolErrorCode.UnsupportedProtocolVersion,
  // Ours lie outside the range that JSON-RPC and MCP reserve.
  refused: -31001,
  notReady: -31002,
  upstreamFailed: -31003,
  timedOut: -31004,
  unknownSession: -31005,
} as const;

/** Errors that only a 2026-07-28 server sends, and that tell a client not to fall back to `initialize`. */
export const STATELESS_ERRORS: ReadonlySet<unknown> = new Set([
  ERROR.headerMismatch,
  ERROR.missingCapability,
  ERROR.unsupportedVersion,
]);

/** @limit One reply, event or line of a server. A larger one fails the request that it answers. */
export const MAX_REPLY_BYTES = 32 * 1024 * 1024;
/** @limit Characters in the name of a tool or prompt. A request with a longer one is refused. */
export const MAX_NAME_LENGTH = 512;
/** @limit Characters in a resource's URI. A request with a longer one is refused. */
export const MAX_URI_LENGTH = 8192;

export interface MethodShape {
  /** Whether the method sends or fetches data, and so ends in a verdict. */
  isJudged?: true;
  /** MCP 2026-07-28 has no such method. */
  isSessionOnly?: true;
  /** The string parameter that says what is meant. It is required, and mirrored in `Mcp-Name`. */
  nameField?: "name" | "uri" | "taskId";
}

/** Every request that a client may send, in any protocol revision. Any other is refused. */
export const REQUESTS: ReadonlyMap<string, MethodShape> = new Map<RequestMethod, MethodShape>([
  ["initialize", { isSessionOnly: true }],
  ["server/discover", {}],
  ["ping", { isSessionOnly: true }],
  ["logging/setLevel", { isSessionOnly: true }],
  ["tools/list", {}],
  ["tools/call", { isJudged: true, nameField: "name" }],
  ["prompts/list", {}],
  ["prompts/get", { isJudged: true, nameField: "name" }],
  ["resources/list", {}],
  ["resources/templates/list", {}],
  ["resources/read", { isJudged: true, nameField: "uri" }],
  ["resources/subscribe", { isJudged: true, isSessionOnly: true, nameField: "uri" }],
  ["resources/unsubscribe", { isSessionOnly: true }],
  ["completion/complete", { isJudged: true }],
  ["subscriptions/listen", { isJudged: true }],
  ["tasks/get", { nameField: "taskId" }],
  ["tasks/result", { isSessionOnly: true }],
  ["tasks/list", { isSessionOnly: true }],
  ["tasks/cancel", { nameField: "taskId" }],
  ["tasks/update", { isJudged: true, nameField: "taskId" }],
]);

export const NOTIFICATIONS: ReadonlySet<string> = new Set<V1.ClientNotification["method"]>([
  "notifications/initialized",
  "notifications/cancelled",
  "notifications/progress",
  "notifications/roots/list_changed",
  "notifications/tasks/status",
]);

/** The codes by which a sidecar says that it, or its server, cannot answer just now. */
export const OUTAGES: ReadonlySet<unknown> = new Set([ERROR.notReady, ERROR.upstreamFailed, ERROR.timedOut]);
