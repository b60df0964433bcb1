import { type Refused, STATUS_OF_RULE } from "../../lib/auth/result.ts";
import { ERROR } from "../../lib/mcp/protocol.ts";
import type { JsonObject } from "../../lib/mcp/json.ts";
import type { Gate } from "../../policy/call.ts";

interface Details {
  status: number;
  rpcCode: number;
  /** The gate that its verdict names. With none, it is no verdict. */
  gate?: Gate;
  data?: JsonObject;
  /** For the log, where the client may be told less. With one, a request that carries no data is recorded too. */
  logReason?: string;
}

const NO_SESSION = { status: 404, rpcCode: ERROR.unknownSession };
const NO_TASK = { status: 200, rpcCode: ERROR.invalidParams };
const UNAVAILABLE = { status: 503, rpcCode: ERROR.notReady };

export const REJECTIONS = {
  framing: { status: 400, rpcCode: ERROR.invalidRequest, gate: "framing" },
  "unknown-session": { ...NO_SESSION, gate: "framing" },
  "foreign-session": { ...NO_SESSION, gate: "auth", logReason: "the session belongs to another caller" },
  "foreign-task": { ...NO_TASK, gate: "auth", logReason: "this caller did not start the task here" },
  "barred-task": {
    ...NO_TASK,
    gate: "access",
    logReason: "the tool that started the task is now closed to this caller",
  },
  "no-snapshot": { ...UNAVAILABLE, gate: "snapshot" },
  stopping: { ...UNAVAILABLE, gate: "framing" },
  asleep: { ...UNAVAILABLE, gate: "framing" },
  overloaded: { ...UNAVAILABLE, gate: "framing" },
  "too-many-sessions": UNAVAILABLE,
  "log-unavailable": UNAVAILABLE,
  internal: { status: 500, rpcCode: ERROR.internal },
} satisfies Record<string, Details>;

/** Why a request ends before any policy judges it. Its verdict names the rule `default:<code>`, so codes are stable. */
export class Rejection extends Error {
  readonly code: keyof typeof REJECTIONS | Refused["rule"];
  readonly details: Details;

  /** `message` is for the client. */
  constructor(code: Rejection["code"], message: string, details?: Partial<Details>) {
    super(message);
    this.code = code;
    const kind = isOfCredential(code)
      ? ({ status: STATUS_OF_RULE[code], rpcCode: ERROR.refused, gate: "auth", logReason: message } as const)
      : REJECTIONS[code];
    this.details = { ...kind, ...details };
  }
}

function isOfCredential(code: string): code is Refused["rule"] {
  return code in STATUS_OF_RULE;
}

export const LOG_UNAVAILABLE = "the verdict log cannot be written, so no call is dispatched";
