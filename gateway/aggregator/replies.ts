import type { Request } from "../../lib/mcp/message.ts";
import { ERROR } from "../../lib/mcp/protocol.ts";
import type { Call, Verdict } from "../../policy/call.ts";
import { unknownAtGateway } from "../../policy/gateway-judge.ts";
import { notFound, refusalOf } from "../request/refusal.ts";
import type { Reply } from "./conversation.ts";
import type { Outcome } from "./desk.ts";
import type { Visit } from "./router.ts";

export function errorReply(code: number, message: string): Reply {
  return { error: { code, message } };
}

export const NO_SUCH_METHOD = errorReply(ERROR.methodNotFound, "Method not found");

/** `call` is the request as the client named it. */
export function refusalReply(request: Request, call: Call, verdict: Verdict, correlationId: string): Reply {
  const { result, error = {} } = refusalOf({ request, isStateless: false, call, verdict, correlationId }).response;
  return result ? { result } : { error };
}

export async function refuseUnknown(visit: Visit, request: Request, call: Call): Promise<Reply> {
  const verdict = unknownAtGateway(
    call.tool !== undefined ? "the tool" : call.prompt !== undefined ? "the prompt" : "the resource",
  );
  return refusalReply(request, call, verdict, (await visit.decide(verdict)).correlationId);
}

/** What the client gets for a request that was passed on under another name. */
export function replyTo(request: Request, call: Call, outcome: Outcome): Reply {
  switch (outcome.kind) {
    case "result":
      return { result: outcome.result };
    case "notFound":
      return { error: notFound(undefined, call).error ?? {} };
    case "error":
      return { error: outcome.error };
    case "refused":
      return refusalReply(request, call, outcome.verdict, outcome.correlationId);
    case "failed":
      return errorReply(ERROR.upstreamFailed, outcome.message);
  }
}
