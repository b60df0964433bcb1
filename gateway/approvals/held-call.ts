import { type HeldCall, MAX_COPY_LENGTH, MAX_GROUPS } from "../../lib/channel/approvals.ts";
import { valueAt } from "../../lib/mcp/json-edit.ts";
import { exactCanonicalJson } from "../../lib/mcp/payload.ts";
import { redactedCopy } from "../../lib/record/redact.ts";
import type { ApprovalRequirements } from "../../policy/approval.ts";
import type { Tool, Verdict } from "../../policy/call.ts";
import { sha256 } from "../../policy/hash.ts";
import { fullDigestOf } from "../../policy/match/digest.ts";
import { allPatternsOf } from "../../policy/match/patterns.ts";
import { principalKey } from "../../policy/principal.ts";
import { recordedReasons } from "../audit/recorder.ts";
import type { JudgedRequest } from "../request/context.ts";

/** Why the judge holds a call, on one snapshot and one definition of its tool. */
export interface Hold {
  verdict: Verdict;
  definition: Tool;
  demands: ApprovalRequirements;
}

/** What a later round of a call carries beside its arguments. */
function laterRound({ message }: JudgedRequest): [string, string][] {
  return ["inputResponses", "requestState"].flatMap((field): [string, string][] => {
    const text = valueAt(message.text, ["params", field]);
    return text === undefined ? [] : [[field, exactCanonicalJson(text)]];
  });
}

/** An approval is good only for calls of the same key. Stored approvals hold it, so its form must stay. */
export function approvalKeyOf(request: JudgedRequest, { definition, demands }: Hold): string {
  const { call, snapshot } = request;
  return sha256(
    JSON.stringify([
      snapshot.server.uid,
      principalKey(call.caller),
      call.tool,
      fullDigestOf(definition),
      call.payload?.text,
      laterRound(request),
      demands.approvers,
      demands.allowSelf,
    ]),
  );
}

export function heldCallOf(request: JudgedRequest, hold: Hold): HeldCall {
  const { verdict, definition, demands } = hold;
  const { caller, gateway, payload, tool } = request.call;
  const text = payload?.text ?? "{}";
  const { copy, concealed } = redactedCopy(text, MAX_COPY_LENGTH, allPatternsOf(request.snapshot));
  const unshown = laterRound(request).map(([field, { length }]) => ({ path: "", why: `${field} not shown`, length }));
  return {
    key: approvalKeyOf(request, hold),
    tool: request.loggedTool ?? "",
    toolDigest: fullDigestOf(definition),
    argumentsHash: sha256(text),
    copy,
    concealed: [...unshown, ...concealed],
    caller: caller && {
      id: caller.id,
      issuer: caller.issuer,
      tenant: caller.tenant,
      aliases: caller.aliases,
      groups: caller.groups.length <= MAX_GROUPS ? caller.groups : undefined,
      credential: caller.credential,
      keyHash: caller.keyHash,
    },
    gateway,
    correlationId: request.correlationId,
    rule: verdict.rule,
    reasons: recordedReasons(verdict.reasons, tool, request.loggedTool),
    policyId: verdict.policyId,
    quorum: { approvers: demands.approvers, allowSelf: demands.allowSelf },
    timeoutMs: demands.timeoutMs,
    sources: demands.sources,
  };
}
