import type { KeyObject } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { buildConnector } from "undici";
import { assertionHeader } from "../../lib/auth/assertion.ts";
import type { Report } from "../../lib/channel/messages.ts";
import type { Id, Message, Notification, Request, Response } from "../../lib/mcp/message.ts";
import type { Caller } from "../../policy/call.ts";
import type { Member } from "../../policy/snapshot.ts";
import { readHoldSignal } from "../request/hold-signal.ts";
import { HttpUpstream } from "../upstream/http.ts";
import { ownRequest } from "../../lib/mcp/client/own-requests.ts";
import { NO_HEADERS, type Outgoing, UpstreamFailure } from "../upstream/upstream.ts";
import { type Attempt, Withdrawn } from "./forwarded-call.ts";

const CONNECT_TIMEOUT_MS = 5000;
const PING_TIMEOUT_MS = 5000;
/** Lets the calls in flight to a server that has left, or moved, finish. */
const RETIREMENT_MS = 10 * 60_000;
const REPORTED_MEMBERS = 256;

export interface Hop extends Outgoing {
  caller: Caller | undefined;
  /** The session at this gateway of an anonymous client, which is all that tells it from others. */
  clientSessionId?: string;
  attempt?: Attempt;
  signal: AbortSignal;
  /** The request whose reply a GET resumes. A server may replay the responses to others as well. */
  resumedId?: Id;
  /** Called when the reply turns out to be a stream. */
  onOpen?: () => void;
  /** Gets what the server sends before its response. */
  onMessage?: (message: Request | Notification) => void;
}

export interface Answer {
  status: number;
  response?: Response;
  sessionId?: string;
  /** Where a stream that has ended early can be resumed, and after how long. */
  lastEventId?: string;
  retryMs?: number;
}

interface Signer {
  gatewayUid: string;
  key: KeyObject;
}

function connectorFor({ certificate }: Member): buildConnector.connector {
  // The certificate is for the server's public name, not its Service's, so it is trusted as itself.
  const trust = certificate && { ca: certificate, allowPartialTrustChain: true, checkServerIdentity: () => undefined };
  return buildConnector({ timeout: CONNECT_TIMEOUT_MS, ...trust });
}

/** The way to one server's own gateway, shared by all callers. */
export class MemberLink {
  member: Member;
  /** Whether the server speaks 2026-07-28, if that is known. */
  isStateless: boolean | undefined;
  /** Why it was last found unreachable. */
  fault: string | undefined;
  readonly #upstream: HttpUpstream;
  readonly #signer: Signer;
  readonly #onChange: () => void;

  constructor(member: Member, signer: Signer, onChange: () => void) {
    this.member = member;
    this.#signer = signer;
    this.#onChange = onChange;
    this.#upstream = new HttpUpstream(member.url, connectorFor(member));
    this.#upstream.isGateway = true;
  }

  noteFault(fault: string | undefined): void {
    if (fault !== undefined) this.isStateless = undefined;
    // The first cause stays, so that status does not churn while a server is down.
    if ((fault === undefined) === (this.fault === undefined)) return;
    this.fault = fault?.slice(0, 1024).toWellFormed();
    this.#onChange();
  }

  /** Resolves with the response, or when the reply ends without one. */
  exchange({
    caller,
    clientSessionId,
    attempt,
    signal,
    resumedId,
    onOpen,
    onMessage,
    ...outgoing
  }: Hop): Promise<Answer> {
    if (signal.aborted) return Promise.reject(signal.reason as Error);
    const { gatewayUid, key } = this.#signer;
    const [correlationId, patience] = [attempt?.correlationId, attempt?.patience()];
    const assertion = assertionHeader(
      { gatewayUid, serverUid: this.member.uid, caller, sessionId: clientSessionId, correlationId, patience },
      key,
    );
    const { promise, resolve, reject } = Promise.withResolvers<Answer>();
    const answer: Answer = { status: 200 };
    const responseIn = (message?: Message): Response | undefined =>
      message?.kind === "response" && (outgoing.verb !== "GET" || message.id === resumedId) ? message : undefined;
    const exchange = this.#upstream.send(
      { ...outgoing, headers: new Map(outgoing.headers).set("authorization", assertion) },
      {
        whole: (status, message, sessionId) => resolve({ status, response: responseIn(message), sessionId }),
        open: (sessionId) => {
          answer.sessionId = sessionId;
          onOpen?.();
        },
        event: (message, { id, retry }) => {
          Object.assign(answer, { lastEventId: id ?? answer.lastEventId, retryMs: retry ?? answer.retryMs });
          const isHeld = readHoldSignal(message);
          const response = responseIn(message);
          if (isHeld !== undefined) attempt?.onHold(isHeld ? withdraw : undefined);
          else if (response) resolve({ ...answer, response });
          else if (message && message.kind !== "response") onMessage?.(message);
          return true;
        },
        end: () => resolve(answer),
        fail: reject,
      },
    );
    const giveUp = (): void => {
      if (attempt && outgoing.verb === "POST" && exchange.isUnsent) attempt.wasSent = false;
      exchange.abort();
      reject(new UpstreamFailure("UpstreamClosed", "the server did not answer in time"));
    };
    const withdraw = (cause: string): void => {
      exchange.abort();
      reject(new Withdrawn(cause, "while the call waited for approval, which a repeat of it joins"));
    };
    signal.addEventListener("abort", giveUp);
    return promise.finally(() => {
      signal.removeEventListener("abort", giveUp);
      attempt?.onHold(undefined);
      // The stream of a GET stays open after a response.
      if (outgoing.verb === "GET") exchange.abort();
    });
  }

  /** Whether the server's gateway answers, whatever state its server is in. */
  answers(): Promise<boolean> {
    const signal = AbortSignal.timeout(PING_TIMEOUT_MS);
    const ping = { verb: "POST", message: ownRequest("ping", {}), isStateless: false, headers: NO_HEADERS } as const;
    return this.exchange({ ...ping, caller: undefined, signal }).then(
      () => true,
      // A refusal is an answer too.
      (error: unknown) => error instanceof UpstreamFailure && error.type === "UpstreamProtocolError",
    );
  }

  close(): Promise<void> {
    return this.#upstream.close();
  }
}

/** The servers that have joined, as the snapshot in force names them. */
export class Members {
  readonly #signer: Signer;
  readonly #onChange: () => void;
  #links = new Map<string, MemberLink>();

  constructor(signer: Signer, onChange: () => void) {
    this.#signer = signer;
    this.#onChange = onChange;
  }

  /** The oldest first. */
  all(): MemberLink[] {
    return [...this.#links.values()];
  }

  get(id: string): MemberLink | undefined {
    return this.#links.get(id);
  }

  get unreachable(): Report["unreachable"] {
    const down = this.all().flatMap(({ member, fault }) =>
      fault === undefined ? [] : { id: member.id, detail: fault },
    );
    return down.length > 0 ? down.slice(0, REPORTED_MEMBERS) : undefined;
  }

  /** Gives the links that are new. */
  follow(members: readonly Member[]): MemberLink[] {
    const before = this.#links;
    const roadTo = ({ uid, url, certificate }: Member): unknown => [uid, url, certificate];
    this.#links = new Map(
      members.map((member) => {
        const known = before.get(member.id);
        const link =
          known && isDeepStrictEqual(roadTo(known.member), roadTo(member))
            ? known
            : new MemberLink(member, this.#signer, this.#onChange);
        link.member = member;
        return [member.id, link];
      }),
    );
    for (const [id, link] of before)
      if (this.#links.get(id) !== link) setTimeout(() => void link.close(), RETIREMENT_MS).unref();
    return this.all().filter((link) => before.get(link.member.id) !== link);
  }

  async close(): Promise<void> {
    await Promise.all(this.all().map((link) => link.close()));
  }
}
