/** Each `error_type` of a call in a batch, with its cause. The names are Hangar's. */
export const ERROR_TYPES = {
  ToolAccessDeniedError:
    "The server or tool is unknown, or is denied, withdrawn, blocked or withheld. Only the record tells which.",
  AuthorizationDenied: "In `egress` mode with auth on, the caller lacks `tool:invoke`.",
  EgressPolicyDeniedError: "A policy refused the call or its result, or a replica is stale or denies every call.",
  EgressPolicyApprovalRequiredError: "The call needs an approval that it does not have yet. Repeat it.",
  approval_denied: "Its approval was denied.",
  approval_timeout: "Its approval has expired.",
  ApprovalNoLongerValid: "Its approval was used or outdated.",
  ToolDigestMismatchError: "The tool does not match its pin.",
  ValidatorDenied: "The arguments break the tool's schema, or cannot be put in its headers.",
  UserCredentialRequired: "The server needs the caller's own credential. `error` has the link, or the reason.",
  RateLimitExceeded: "A rate limit has no room.",
  ToolInvocationError:
    "The server answered `isError`, which is in `result`, or a JSON-RPC error, which is in `rpc_error`, or its reply broke off.",
  McpServerStartError: "The server's sidecar could not be reached, or is not ready.",
  TimeoutError: "Time ran out. `error` says whether the call may have run.",
  CancellationError:
    "The client cancelled, or `fail_fast` stopped the batch. `error` says whether the call may have run.",
  ResponseTooLarge:
    "The call ran, but the batch had no room for its result. The item has `truncated`, `truncated_reason: response_size_exceeded` and `original_size_bytes`.",
};

export type ErrorType = keyof typeof ERROR_TYPES;
