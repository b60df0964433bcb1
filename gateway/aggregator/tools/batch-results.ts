import { isObject, type JsonObject } from "../../../lib/mcp/json.ts";
import { ERROR, VERDICT_META_KEY } from "../../../lib/mcp/protocol.ts";
import { type Gate, HIDING_GATES, type Verdict } from "../../../policy/call.ts";
import { refusalSentence } from "../../request/refusal.ts";
import type { CallResult } from "../forwarded-call.ts";
import type { ErrorType } from "./error-types.ts";

/** How one entry of a batch ended, in Hangar's words. */
export interface EntryResult {
  success: boolean;
  result: JsonObject | null;
  error: string | null;
  error_type: ErrorType | null;
  /** The server's JSON-RPC error, whole. */
  rpc_error?: JsonObject;
  truncated?: true;
  truncated_reason?: string;
  original_size_bytes?: number;
}

/** @limit Characters in an error of hangar_call. A longer one is cut. */
const MAX_ERROR_LENGTH = 1000;

const TYPE_BY_GATE = new Map<unknown, ErrorType>([
  ["auth", "AuthorizationDenied"],
  ["pin", "ToolDigestMismatchError"],
  ["framing", "ValidatorDenied"],
  ["schema", "ValidatorDenied"],
  ["headers", "ValidatorDenied"],
  ["rate_limit", "RateLimitExceeded"],
  ["credential", "UserCredentialRequired"],
  ["approval", "EgressPolicyApprovalRequiredError"],
] satisfies [Gate, ErrorType][]);

const TYPE_BY_APPROVAL = new Map<unknown, ErrorType>([
  ["denied", "approval_denied"],
  ["expired", "approval_timeout"],
  ["used", "ApprovalNoLongerValid"],
  ["changed", "ApprovalNoLongerValid"],
]);

const TYPE_BY_CODE = new Map<unknown, ErrorType>([
  [ERROR.headerMismatch, "ValidatorDenied"],
  [ERROR.notReady, "McpServerStartError"],
  [ERROR.timedOut, "TimeoutError"],
]);

export function failure(type: ErrorType, message: string): EntryResult {
  return { success: false, result: null, error: message.slice(0, MAX_ERROR_LENGTH).toWellFormed(), error_type: type };
}

const NOT_AVAILABLE = failure("ToolAccessDeniedError", "Tool not available for this mcp_server");

function refusalType(gate: unknown, approvalState?: unknown): ErrorType {
  return TYPE_BY_APPROVAL.get(approvalState) ?? TYPE_BY_GATE.get(gate) ?? "EgressPolicyDeniedError";
}

function ofVerdict(verdict: Verdict): EntryResult {
  const { effect, gate, reasons } = verdict;
  if (effect === "deny" && HIDING_GATES.some((hiding) => hiding === gate)) return NOT_AVAILABLE;
  return failure(refusalType(gate), gate === "auth" ? reasons.join("; ") : refusalSentence(verdict));
}

function textOf({ content }: JsonObject): string {
  const blocks = Array.isArray(content) ? content.filter(isObject) : [];
  return blocks.flatMap(({ text }) => (typeof text === "string" ? [text] : [])).join("\n");
}

function ofResult(result: JsonObject): EntryResult {
  if (result.isError !== true) return { success: true, result, error: null, error_type: null };
  // A server cannot write this key: its sidecar takes it out of every reply.
  const verdict = isObject(result._meta) ? result._meta[VERDICT_META_KEY] : undefined;
  if (isObject(verdict) && verdict.gate !== undefined)
    return failure(refusalType(verdict.gate, verdict.approval_state), textOf(result));
  return { ...failure("ToolInvocationError", `tool_error: ${textOf(result)}`), result };
}

function ofError(error: JsonObject): EntryResult {
  const message = typeof error.message === "string" ? error.message : "The server answered with an error";
  return { ...failure(TYPE_BY_CODE.get(error.code) ?? "ToolInvocationError", message), rpc_error: error };
}

export function interruption(signal: AbortSignal, detail: string): EntryResult {
  return signal.reason instanceof DOMException && signal.reason.name === "TimeoutError"
    ? failure("TimeoutError", `Timed out; ${detail}`)
    : failure("CancellationError", `Cancelled; ${detail}`);
}

export function entryResultOf(result: CallResult, signal: AbortSignal): EntryResult {
  if (result.kind === "result") return ofResult(result.result);
  if (result.kind === "notFound") return NOT_AVAILABLE;
  if (result.kind === "error") return ofError(result.error);
  if (result.kind === "refused") return ofVerdict(result.verdict);
  const detail = result.mayHaveRun ? "the call may have run" : "the call did not run";
  if (signal.aborted) return interruption(signal, detail);
  const type = result.mayHaveRun ? "ToolInvocationError" : "McpServerStartError";
  return failure(type, `${result.message.replace(/\.$/, "")}; ${detail}`);
}
