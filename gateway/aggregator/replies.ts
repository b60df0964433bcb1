import { randomUUID } from "node:crypto";
import type { Body, Request } from "../../lib/mcp/message.ts";
import { ERROR } from "../../lib/mcp/protocol.ts";
import type { Call, Verdict } from "../../policy/call.ts";
import { unknownAtGateway } from "../../policy/gateway-judge.ts";
import { notFound, refusalOf } from "../request/refusal.ts";
import type { CallResult } from "./forwarded-call.ts";
import type { Router } from "./router.ts";

export function errorReply(code: number, message: string): Body {
  return { error: { code, message } };
}

/** `call` is the request as the client named it. */
export function refusalReply(request: Request, call: Call, verdict: Verdict, correlationId: string): Body {
  const { result, error = {} } = refusalOf(request, verdict, { call, correlationId, isStateless: false }).response;
  return result ? { result } : { error };
}

export async function refuseUnknown(router: Router, request: Request, call: Call): Promise<Body> {
  const verdict = unknownAtGateway(
    call.tool !== undefined ? "the tool" : call.prompt !== undefined ? "the prompt" : "the resource",
  );
  const correlationId = randomUUID();
  await router.recordVerdict(verdict, correlationId);
  return refusalReply(request, call, verdict, correlationId);
}

/** What the client gets for a request that was forwarded under another name. */
export function replyTo(request: Request, call: Call, ended: CallResult): Body {
  switch (ended.kind) {
    case "result":
      return { result: ended.result };
    case "notFound":
      return { error: notFound(undefined, call).error ?? {} };
    case "error":
      return { error: ended.error };
    case "refused":
      return refusalReply(request, call, ended.verdict, ended.correlationId);
    case "failed":
      return errorReply(ERROR.upstreamFailed, ended.message);
  }
}
