import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { assertionKeyFrom } from "../../lib/auth/assertion.ts";
import type { Report } from "../../lib/channel/messages.ts";
import { callOf } from "../../lib/mcp/call.ts";
import { exactBody, metaOf, notification, type Request, written } from "../../lib/mcp/message.ts";
import { ERROR, META, REQUESTS } from "../../lib/mcp/protocol.ts";
import { PassingMap } from "../../lib/passing-map.ts";
import { timerDelay } from "../../lib/timer.ts";
import type { Call } from "../../policy/call.ts";
import { refusalToShow } from "../../policy/gateway-judge.ts";
import { MODES } from "../../policy/modes.ts";
import type { GatewaySnapshot } from "../../policy/snapshot.ts";
import { newTrace } from "../audit/recorder.ts";
import { StdioStream } from "../request/reply-stream.ts";
import { type Exchange, type Outgoing, type ReplySink, type Upstream, UpstreamFailure } from "../upstream/upstream.ts";
import type { Reply } from "./conversation.ts";
import { type MemberLink, Members } from "./members.ts";
import { answer, envelopeFault } from "./methods.ts";
import { Operation, PARKED_PREFIX } from "./operation.ts";
import { Presence, sharedCapabilities } from "./session.ts";
import { Presences } from "./presences.ts";
import { errorReply } from "./replies.ts";
import { denial, record } from "./verdicts.ts";
import { Visit, type VisitParts } from "./router.ts";

const UPKEEP_MS = 10_000;
/** A server that hangs must not keep the gateway from stopping. */
const GOODBYE_MS = 2000;
const MAX_PARKED = 1024;
/** Gives the probes a process of their own at a stdio server, which ends with each probe. */
const PROBE_SESSION_ID = "probe";
const NO_SESSION = errorReply(ERROR.unknownSession, "the session has ended; initialize again");
const FULL = errorReply(ERROR.notReady, "the gateway has no room for this request; try again");
const STOPPED = errorReply(ERROR.upstreamFailed, "the gateway was stopped or replaced; the call may have run");
const NOT_PARKED = errorReply(
  ERROR.invalidParams,
  "the call that asked for this input has ended, or is held by another replica",
);

/** What to do if the client leaves. A request that was answered at once has nothing. */
type OnLeave = Pick<Exchange, "abort" | "unheard"> | void;

export interface AggregateParts extends Omit<VisitParts, "members" | "recorder" | "waitFor"> {
  uid: string;
  sharedKey: Buffer;
  /** Asked for late, as the recorder is made after the upstream. */
  recorder(): VisitParts["recorder"];
  onChange(): void;
}

/** An MCPGateway's upstream: one MCP server, of both eras, made of those that have joined. */
export class Aggregate implements Upstream {
  readonly sharesIds = false;
  readonly #parts: AggregateParts;
  readonly #members: Members;
  readonly #presences = new Presences();
  readonly #parked = new Map<string, Operation>();
  readonly #running = new PassingMap<number, Operation>();
  /** An operation that was cut short may still be writing the verdicts of its calls. */
  readonly #unfinished = new PassingMap<number, Promise<unknown>>();
  #lastOperation = 0;
  /** Each session's standalone stream. */
  readonly #streams = new Map<Presence, { stream: StdioStream; end: () => void }>();
  readonly #probing = new Set<MemberLink>();
  readonly #upkeep = setInterval(() => this.#keepUp(), UPKEEP_MS).unref();
  #snapshot: GatewaySnapshot | undefined;

  constructor(parts: AggregateParts) {
    this.#parts = parts;
    this.#members = new Members({ gatewayUid: parts.uid, key: assertionKeyFrom(parts.sharedKey) }, () =>
      parts.onChange(),
    );
  }

  get unreachable(): Report["unreachable"] {
    return this.#members.unreachable;
  }

  snapshotChanged(): void {
    const [before, after] = [this.#snapshot, this.#parts.snapshots.inForce?.snapshot as GatewaySnapshot | undefined];
    const added = after?.front ? this.#members.follow(after.front.members) : [];
    this.reviewHolds();
    if (!after?.front) return;
    this.#snapshot = after;
    if (MODES[after.front.mode].warmsAtStart) for (const link of added) void this.#probe(link);
    const surfaceOf = (snapshot?: GatewaySnapshot): unknown => [
      snapshot?.front,
      snapshot?.guards,
      snapshot?.auth?.roleAssignments,
    ];
    if (isDeepStrictEqual(surfaceOf(before), surfaceOf(after))) return;
    for (const presence of this.#presences.all()) {
      const isOpen = (server: string): boolean =>
        !refusalToShow(after, server, { method: "", caller: presence.caller }, { now: Date.now() });
      void presence.keepOnly((link) => this.#members.get(link.member.id) === link && isOpen(link.member.id));
      for (const list of ["tools", "prompts", "resources"])
        presence.tell(notification(`notifications/${list}/list_changed`));
    }
  }

  /** Withdraws each held call that should wait no longer. Time alone can cause that, as a snapshot grows stale. */
  reviewHolds(): void {
    for (const operation of this.#running.values()) operation.reviewHolds();
  }

  send(outgoing: Outgoing, sink: ReplySink): Exchange {
    let onLeave: OnLeave;
    let isAborted = false;
    queueMicrotask(() => {
      try {
        if (!isAborted) onLeave = this.#take(outgoing, sink);
      } catch (error) {
        // Nothing above a microtask could catch it, and the process would end.
        sink.fail(new UpstreamFailure("UpstreamProtocolError", "the gateway failed", error));
      }
    });
    const abort = (): void => {
      isAborted = true;
      if (onLeave) onLeave.abort();
    };
    const unheard = (): void => onLeave && onLeave.unheard?.();
    return { abort, resume() {}, unheard };
  }

  async close(): Promise<void> {
    clearInterval(this.#upkeep);
    for (const operation of this.#running.values()) operation.cutShort(STOPPED);
    for (const { end } of this.#streams.values()) end();
    const goodbyes = this.#presences.all().map((presence) => presence.close());
    // A call that is cut short leaves more work behind.
    const finished = Promise.all([...goodbyes, ...this.#unfinished.values()]).then(() =>
      Promise.all(this.#unfinished.values()),
    );
    await Promise.race([finished, sleep(GOODBYE_MS, undefined, { ref: false })]);
    await this.#members.close();
  }

  #take(outgoing: Outgoing, sink: ReplySink): OnLeave {
    const { verb, message, sessionId, client } = outgoing;
    const presence = sessionId === undefined ? undefined : this.#presences.ofSession(sessionId);
    if (sessionId !== undefined && !presence)
      return sink.whole(404, written(message?.kind === "request" ? message.id : undefined, NO_SESSION));
    if (message?.kind === "request") {
      if (client) return this.#serve(message, outgoing, presence, sink);
      // The gateway's own probe asks only whether it is alive.
      return sink.whole(200, written(message.id, { result: { supportedVersions: [], tools: [] } }));
    }
    if (message?.kind === "response" && message.id !== undefined)
      presence?.questions.get(message.id)?.(exactBody(message));
    if (message) return sink.whole(202);
    if (!presence || sessionId === undefined) return sink.whole(405);
    if (verb === "GET") return this.#stream(presence, sink);
    this.#streams.get(presence)?.end();
    this.#presences.endSession(sessionId);
    this.reviewHolds();
    return sink.whole(200);
  }

  #stream(presence: Presence, sink: ReplySink): OnLeave {
    if (!this.#snapshot || !MODES[this.#snapshot.front.mode].projectsContent) return sink.whole(405);
    const stream = new StdioStream(sink, false);
    const stopListening = presence.listen((message) => void stream.send(message));
    const end = (): void => {
      if (this.#streams.get(presence)?.stream !== stream) return;
      this.#streams.delete(presence);
      stopListening();
      sink.end();
    };
    this.#streams.get(presence)?.end();
    this.#streams.set(presence, { stream, end });
    stream.open();
    return { abort: end };
  }

  #serve(
    request: Request,
    { isStateless, client, headers }: Outgoing,
    inSession: Presence | undefined,
    sink: ReplySink,
  ): OnLeave {
    const { method, params, id } = request;
    const caller = client?.caller;
    const call = callOf({ message: request, isStateless, isRounded: false }, headers, caller);
    const refuse = (status: number, reply: Reply): void =>
      this.#turnAway(call, reply, () => sink.whole(status, written(id, reply)));
    const meta = metaOf(params) ?? {};
    const fault = isStateless ? envelopeFault(meta) : undefined;
    if (fault) return refuse(400, fault);
    if (!this.#snapshot) return refuse(503, FULL);
    const token = typeof params.requestState === "string" ? params.requestState : "";
    const resumes = token.startsWith(PARKED_PREFIX);
    if (resumes && method === "initialize") return refuse(200, NOT_PARKED);
    const opened =
      method === "initialize" && !inSession
        ? this.#presences.openSession(caller, sharedCapabilities(params.capabilities))
        : undefined;
    const presence =
      inSession ??
      opened?.presence ??
      this.#presences.ofSessionless(caller, sharedCapabilities(meta[META.clientCapabilities]));
    if (!presence) return refuse(503, FULL);
    presence.arrive(caller);

    const turn = { request, stream: new StdioStream(sink, isStateless, opened?.id) };
    const parked = this.#parked.get(token);
    if (resumes && parked?.presence !== presence) return refuse(200, NOT_PARKED);
    if (!parked && this.#parked.size >= MAX_PARKED && isStateless && method === "tools/call") return refuse(503, FULL);
    const patienceMs = timerDelay(this.#snapshot.settings.callTimeoutMs);
    const operation = parked ?? new Operation(presence, isStateless, turn, this.#parked, patienceMs);
    operation.expiresAt = client?.expiresAt ?? Infinity;
    if (parked) parked.resume(turn);
    else this.#run(this.#snapshot, operation, request, call);
    const abort = (): void => operation.abandon(turn.stream);
    const unheard = (): void => {
      operation.isUnheard = true;
      operation.reviewHolds();
    };
    return { abort, unheard };
  }

  /** A call that is refused before anything is looked up for it still has its verdict. */
  #turnAway(call: Call, { error }: Reply, answerIt: () => void): void {
    if (!REQUESTS.get(call.method)?.isJudged) return answerIt();
    const recorder = this.#parts.recorder();
    const trace = newTrace({ ...call, gateway: this.#snapshot?.server.id }, this.#parts.snapshots.inForce?.snapshotId);
    void record(recorder, trace, denial("framing", String(error?.message))).then(answerIt);
  }

  #run(snapshot: GatewaySnapshot, operation: Operation, request: Request, call: Call): void {
    const visit = new Visit(
      {
        ...this.#parts,
        members: this.#members,
        recorder: this.#parts.recorder(),
        waitFor: (work) => this.#waitFor(work),
      },
      snapshot,
      operation,
      call,
    );
    const number = ++this.#lastOperation;
    this.#running.set(number, operation);
    operation.signal.addEventListener("abort", () => this.#running.delete(number));
    const finished = answer(visit, request)
      .then((reply) => operation.finish(reply))
      .catch((error: unknown) => {
        this.#parts.logger.error({ err: error }, "a request failed inside the gateway");
        operation.finish(errorReply(ERROR.internal, "the gateway failed"));
      });
    this.#waitFor(finished);
  }

  #waitFor(work: Promise<unknown>): void {
    const number = ++this.#lastOperation;
    this.#unfinished.set(
      number,
      work.then(() => this.#unfinished.delete(number)),
    );
  }

  /** Meets a server as nobody, to learn its era and whether it answers. */
  async #probe(link: MemberLink): Promise<void> {
    if (this.#probing.has(link)) return;
    this.#probing.add(link);
    const presence = new Presence(undefined, {}, PROBE_SESSION_ID);
    await presence
      .with(link)
      .lists.tools.current()
      .catch(() => undefined);
    await presence.close();
    this.#probing.delete(link);
  }

  #keepUp(): void {
    for (const operation of this.#running.values()) operation.keepAlive();
    for (const { stream } of this.#streams.values()) stream.keepAlive();
    for (const link of this.#members.all()) if (link.fault !== undefined) void this.#probe(link);
    for (const presence of this.#presences.all()) presence.dropIdleStreams();
    this.#presences.sweep();
  }
}
