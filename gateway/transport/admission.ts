import { randomUUID } from "node:crypto";
import type { Accepted } from "../../lib/auth/result.ts";
import { callOf } from "../../lib/mcp/call.ts";
import type { ClientMessage } from "../../lib/mcp/client-message.ts";
import type { Verb } from "../../lib/mcp/client/transport.ts";
import { SERVER_ASLEEP } from "../../lib/mcp/lost-state.ts";
import type { Message } from "../../lib/mcp/message.ts";
import { ERROR, REQUESTS } from "../../lib/mcp/protocol.ts";
import { isDeniedBeforeListing } from "../../policy/judge.ts";
import { unlessSecret } from "../../policy/match/secrets.ts";
import { principalKey } from "../../policy/principal.ts";
import type { Presented } from "../auth/authenticator.ts";
import { holdersOf } from "../limits/shared-limit.ts";
import type { RequestsInFlight } from "../limits/in-flight.ts";
import { type Handler, newTrace, type RequestContext, type Responder, requestIdOf } from "../request/context.ts";
import { Rejection } from "../request/rejection.ts";
import type { ClientSession, Sessions } from "../sessions/sessions.ts";
import type { Tasks } from "../sessions/tasks.ts";
import type { SnapshotHolder } from "../snapshot/snapshot-holder.ts";
import type { ErrorBoundary } from "./error-boundary.ts";

const NO_SESSION = "no such session; initialize again";

/** What a transport has read of a request. */
export interface ParsedRequest {
  verb: Verb;
  body?: ClientMessage;
  sessionId?: string;
  /** The headers that may go upstream, by lower-case name. */
  headers: ReadonlyMap<string, string>;
  credential?: Presented;
  /** The memory that was set aside, for a body of this length, before it was read. */
  reserved?: { length: number; release(): void };
}

export interface AdmissionParts {
  snapshots: SnapshotHolder;
  sessions: Pick<Sessions, "get">;
  tasks: Tasks;
  inFlight: RequestsInFlight;
  errors: ErrorBoundary;
  handler: Handler;
}

type Request = RequestContext<ClientSession>;

/** A client's answer to a server's request carries data too, so it is judged like a call. */
function carriesData(message: Message): boolean {
  return message.kind === "request" ? REQUESTS.get(message.method)?.isJudged === true : message.kind === "response";
}

/** An MCPGateway sends the call again after a wake, and it gets its verdict then. No server can answer with this code. */
function checkAwake({ via }: Request, { use }: RequestsInFlight): Rejection | undefined {
  if (!use.isPaused) return undefined;
  return new Rejection("asleep", SERVER_ASLEEP, via && { rpcCode: ERROR.unknownSession, gate: undefined });
}

/** To anyone but the caller who began it, a session does not exist. */
function checkSession({ verb, session, caller, via, snapshot }: Request, sessionId?: string): Rejection | undefined {
  if (sessionId !== undefined && !session) return new Rejection("unknown-session", NO_SESSION);
  if (session && principalKey(session.caller) !== principalKey(caller))
    return new Rejection("foreign-session", NO_SESSION);
  // With no session, a stream or a Last-Event-ID could be anyone's.
  if (!session && snapshot.auth && (verb === "GET" || (verb === "DELETE" && !via)))
    return new Rejection("framing", "a GET or DELETE request needs a session", { status: 405 });
  return undefined;
}

/** Nor does a task. */
function checkTask({ message, caller, snapshot }: Request, tasks: Tasks): Rejection | undefined {
  if (message?.kind !== "request" || !message.method.startsWith("tasks/") || message.method === "tasks/list")
    return undefined;
  const { method, params } = message;
  const tool = tasks.toolOf(params.taskId, caller);
  if (tool === undefined) return snapshot.auth && new Rejection("foreign-task", "Task not found");
  // A task may always be stopped.
  if (method === "tasks/cancel" || !isDeniedBeforeListing(snapshot, { method, tool, caller }, { now: Date.now() }))
    return undefined;
  return new Rejection("barred-task", "Task not found");
}

/** Makes the `RequestContext` of an authenticated request, checks what is common to both handlers, and hands it on. */
export class Admission {
  /** While it is stopping, it still takes what an MCPGateway forwards. */
  takesForwardedWhileStopping = false;
  readonly #parts: AdmissionParts;
  readonly #fail: RequestContext["fail"];

  constructor(parts: AdmissionParts) {
    this.#parts = parts;
    this.#fail = function (error) {
      const { message, verb, caller, sourceAddress } = this;
      // A request that carries no data is recorded under its method, if at all.
      const call = { method: message && "method" in message ? message.method : verb, caller, sourceAddress };
      parts.errors.fail(error, this.responder, requestIdOf(message), ({ details }) =>
        this.call || !details.logReason ? this : newTrace(call, this, this.via?.correlationId),
      );
    };
  }

  get inFlight(): RequestsInFlight {
    return this.#parts.inFlight;
  }

  admit(
    { verb, body, sessionId, headers, credential, reserved }: ParsedRequest,
    { caller, expiresAt, grantId, via }: Accepted,
    responder: Responder,
  ): void {
    const { snapshots, sessions, tasks, errors, handler } = this.#parts;
    const call = body && carriesData(body.message) ? callOf(body, headers, caller) : undefined;
    const { sourceAddress } = responder;
    if (call) call.sourceAddress = sourceAddress;
    if (call && via) call.gateway = via.gateway.id;
    const correlationId = via?.correlationId ?? randomUUID();
    const { inForce } = snapshots;
    if (!inForce) {
      const rejection = new Rejection("no-snapshot", snapshots.whyNoneInForce);
      return errors.fail(rejection, responder, requestIdOf(body?.message), () =>
        newTrace(call, undefined, correlationId),
      );
    }
    const request: Request = {
      verb,
      message: body?.message,
      isStateless: body?.isStateless ?? false,
      headers,
      caller,
      sourceAddress,
      holders: holdersOf(caller, inForce.snapshot),
      expiresAt,
      bearer: inForce.snapshot.front && credential && "token" in credential ? credential : undefined,
      grantId,
      via,
      session: sessionId === undefined ? undefined : sessions.get(sessionId),
      responder,
      call,
      loggedTool: call?.tool && unlessSecret(call.tool),
      correlationId,
      snapshot: inForce.snapshot,
      snapshotId: inForce.snapshotId,
      startedAt: performance.now(),
      isCancelled: false,
      fail: this.#fail,
    };
    try {
      const rejection =
        checkAwake(request, this.#parts.inFlight) ??
        checkSession(request, sessionId) ??
        checkTask(request, tasks) ??
        this.#checkRoom(request, reserved);
      if (rejection) request.fail(rejection);
      else handler.handle(request);
    } catch (error) {
      request.fail(error);
    }
  }

  #checkRoom(request: Request, reserved: ParsedRequest["reserved"]): Rejection | undefined {
    const { message, session, via } = request;
    if (message?.kind !== "request") return undefined;
    const { inFlight } = this.#parts;
    if (inFlight.isStopping && !(via && this.takesForwardedWhileStopping)) {
      if (!session) return new Rejection("stopping", "this replica is stopping; try again");
      const details = { status: 404, rpcCode: ERROR.unknownSession };
      return new Rejection("stopping", "the session's replica is stopping; initialize again", details);
    }
    // From here the handler counts a request. Any other message keeps its reservation until its exchange ends.
    reserved?.release();
    const overload = inFlight.overload(request, reserved?.length);
    return overload === undefined ? undefined : new Rejection("overloaded", overload);
  }
}
