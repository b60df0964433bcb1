import { type HeldCall, MAX_COPY_LENGTH } from "../../lib/channel/approvals.ts";
import { valueAt } from "../../lib/mcp/json-edit.ts";
import { exactCanonicalJson } from "../../lib/mcp/payload.ts";
import { redactedCopy } from "../../lib/record/redact.ts";
import type { Demands } from "../../policy/approval.ts";
import type { Verdict, Tool } from "../../policy/call.ts";
import { sha256 } from "../../policy/hash.ts";
import { fullDigestOf } from "../../policy/match/digest.ts";
import type { Case } from "../snapshot/judge.ts";
import { recordedReasons, type Trace } from "../audit/recorder.ts";
import { principalKey } from "../../policy/principal.ts";

/** A call that the judge holds, on one snapshot and one definition of its tool. */
export interface Hold {
  matter: Case;
  verdict: Verdict;
  definition: Tool;
  demands: Demands;
}

/** What a later round of a call carries beside its arguments. */
function laterRound({ body: { message } }: Case): [string, string][] {
  return ["inputResponses", "requestState"].flatMap((field): [string, string][] => {
    const text = valueAt(message.text, ["params", field]);
    return text === undefined ? [] : [[field, exactCanonicalJson(text)]];
  });
}

/** An approval is good only for calls of the same key. */
export function keyOf({ matter, definition, demands }: Hold): string {
  const { call, delivery } = matter;
  return sha256(
    JSON.stringify([
      delivery.snapshot.server.uid,
      principalKey(call.caller),
      call.tool,
      fullDigestOf(definition),
      call.payload?.text,
      laterRound(matter),
      demands.approvers,
      demands.allowSelf,
    ]),
  );
}

export function heldCallOf(hold: Hold, trace: Trace): HeldCall {
  const { matter, verdict, definition, demands } = hold;
  const { caller, payload, tool } = matter.call;
  const text = payload?.text ?? "{}";
  const { copy, concealed } = redactedCopy(text, MAX_COPY_LENGTH);
  const unshown = laterRound(matter).map(([field, { length }]) => ({ path: "", why: `${field} not shown`, length }));
  return {
    key: keyOf(hold),
    tool: trace.tool ?? "",
    toolDigest: fullDigestOf(definition),
    argumentsHash: sha256(text),
    copy,
    concealed: [...unshown, ...concealed],
    caller: caller && { id: caller.id, issuer: caller.issuer, tenant: caller.tenant, aliases: caller.aliases },
    correlationId: trace.correlationId,
    rule: verdict.rule,
    reasons: recordedReasons(verdict.reasons, tool, trace.tool),
    policyId: verdict.policyId,
    quorum: { approvers: demands.approvers, allowSelf: demands.allowSelf },
    timeoutMs: demands.timeoutMs,
    sources: demands.sources,
  };
}
