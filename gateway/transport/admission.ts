import { isDeepStrictEqual } from "node:util";
import { ERROR } from "../../lib/mcp/protocol.ts";
import type { Gate } from "../../policy/call.ts";
import { isBarred } from "../../policy/judge.ts";
import type { Snapshot } from "../../policy/snapshot.ts";
import type { Inbound } from "../request/context.ts";
import type { Session } from "../sessions/sessions.ts";
import { principalKey } from "../../policy/principal.ts";
import type { Tasks } from "../sessions/tasks.ts";

/** Why a request is turned away before it is judged. */
export interface Rebuff {
  status: number;
  code: number;
  gate: Gate;
  rule: string;
  /** For the client. */
  why: string;
  /** For the log, where the client is told less. Such a request is recorded even if it carries no data. */
  reason?: string;
}

const NO_SESSION = { status: 404, code: ERROR.unknownSession, why: "no such session; initialize again" };

const NO_TASK = { status: 200, code: ERROR.invalidParams, why: "Task not found" };
/** With no session, a stream or a Last-Event-ID could be anyone's. */
const NEEDS_SESSION: Rebuff = {
  status: 405,
  code: ERROR.invalidRequest,
  gate: "framing",
  rule: "framing",
  why: "a GET or DELETE request needs a session",
};

/** Sessions and tasks belong to the caller who began them. To anyone else they do not exist. */
export function ownershipRebuff(
  { verb, body, sessionId, caller, via }: Inbound,
  session: Session | undefined,
  snapshot: Snapshot,
  tasks: Tasks,
): Rebuff | undefined {
  if (sessionId !== undefined && !session) return { ...NO_SESSION, gate: "framing", rule: "unknown-session" };
  if (session && principalKey(session.caller) !== principalKey(caller)) {
    return { ...NO_SESSION, gate: "auth", rule: "foreign-session", reason: "the session belongs to another caller" };
  }
  if (!session && (verb === "GET" || (verb === "DELETE" && !via)) && snapshot.auth) return NEEDS_SESSION;
  const message = body?.message;
  if (message?.kind !== "request" || !message.method.startsWith("tasks/") || message.method === "tasks/list")
    return undefined;
  const tool = tasks.toolOf(message.params.taskId, caller);
  if (tool === undefined)
    return (
      snapshot.auth && {
        ...NO_TASK,
        gate: "auth",
        rule: "foreign-task",
        reason: "this caller did not start the task here",
      }
    );
  // Stopping a task is always welcome.
  if (
    message.method === "tasks/cancel" ||
    !isBarred(snapshot, { method: message.method, tool, caller }, { now: Date.now() })
  )
    return undefined;
  return {
    ...NO_TASK,
    gate: "access",
    rule: "barred-task",
    reason: "the tool that started the task is now closed to this caller",
  };
}

/** Whether a caller who was let in under one snapshot is sure to be let in, as the same caller, under the other. */
export function admitsAlike(a: Snapshot, b: Snapshot): boolean {
  return a === b || isDeepStrictEqual([a.auth, a.tokenKeys, a.gateways], [b.auth, b.tokenKeys, b.gateways]);
}

export function stoppingRebuff(session: Session | undefined): Rebuff {
  const where = { gate: "framing", rule: "stopping" } as const;
  return session
    ? { ...NO_SESSION, ...where, why: "the session's replica is stopping; initialize again" }
    : { status: 503, code: ERROR.notReady, ...where, why: "this replica is stopping; try again" };
}

export function unavailable(gate: Gate, rule: string, why: string): Rebuff {
  return { status: 503, code: ERROR.notReady, gate, rule, why };
}
