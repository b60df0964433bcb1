import type { JsonObject } from "../../lib/mcp/json.ts";
import { ERROR } from "../../lib/mcp/protocol.ts";
import type { Call, Verdict } from "../../policy/call.ts";
import { unknownAtGateway } from "../../policy/gateway-judge.ts";
import type { Recorder, Trace } from "../audit/recorder.ts";
import { notFound } from "../request/refusal.ts";

export const AUTH_CHANGED: Verdict = {
  effect: "deny",
  gate: "auth",
  rule: { source: "default:rules-changed" },
  reasons: ["the gateway's authentication changed after this request was let in; send the call again"],
};
export const UNKNOWN_SERVER = unknownAtGateway("the server");

/** A tool that ran may answer with this code too, but not in the gateway's words. */
export function isNotFound({ code, message }: JsonObject, subject: Call): boolean {
  return (
    code === ERROR.methodNotFound &&
    (subject.tool === undefined || message === notFound(undefined, subject).error?.message)
  );
}

export function denial(rule: string, reason: string): Verdict {
  return { effect: "deny", gate: "framing", rule: { source: `default:${rule}` }, reasons: [reason] };
}

/** Gives whether the verdict was written. */
export function record(recorder: Recorder, trace: Trace, verdict: Verdict): Promise<boolean> {
  if (!recorder.fault) return new Promise((written) => recorder.judged(trace, { verdict, findings: [] }, written));
  recorder.unrecorded();
  return Promise.resolve(false);
}
