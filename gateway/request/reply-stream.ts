import type { Message, Response } from "../../lib/mcp/message.ts";
import { ERROR, STATELESS_ERRORS } from "../../lib/mcp/protocol.ts";
import type { SseFrame } from "../../lib/mcp/sse.ts";
import type { Responder } from "./context.ts";

export type StreamFields = Omit<SseFrame, "data">;

/** Gets `reply`, or `open`, any number of `event` and then `end`. */
export interface MessageSink {
  reply(status: number, message?: Message, sessionId?: string): void;
  open(sessionId?: string): void;
  /** False asks the sender to pause. */
  event(message: Message | undefined, fields: StreamFields): boolean;
  end(): void;
}

/** The HTTP status that MCP 2026-07-28 gives a response (Streamable HTTP). */
function statelessStatus({ error }: Response): number {
  if (error?.code === ERROR.methodNotFound) return 404;
  return STATELESS_ERRORS.has(error?.code) ? 400 : 200;
}

/** Makes an HTTP reply of messages that came some other way. It is plain JSON unless something has to precede the response. */
export class ReplyStream<Sink extends MessageSink = MessageSink> {
  readonly sink: Sink;
  readonly #isStateless: boolean;
  readonly #newSessionId: string | undefined;
  #isOpen = false;
  #wasSilent = false;

  constructor(sink: Sink, isStateless: boolean, newSessionId?: string) {
    this.sink = sink;
    this.#isStateless = isStateless;
    this.#newSessionId = newSessionId;
  }

  open(): void {
    if (!this.#isOpen) this.sink.open(this.#newSessionId);
    this.#isOpen = true;
  }

  send(message: Message): boolean {
    this.open();
    this.#wasSilent = false;
    return this.sink.event(message, { event: "message" });
  }

  finish(response: Response): void {
    if (this.#isOpen) {
      this.send(response);
      this.sink.end();
    } else
      this.sink.reply(
        this.#isStateless ? statelessStatus(response) : 200,
        response,
        response.result && this.#newSessionId,
      );
  }

  /** Called at intervals, so that no client or load balancer takes a long call for a dead one. */
  keepAlive(): void {
    if (this.#wasSilent && this.#newSessionId === undefined) {
      this.open();
      this.sink.event(undefined, { comment: "keep-alive" });
    }
    this.#wasSilent = true;
  }
}

/** For messages that are made here, and so go to the client as they are. */
export function replyStreamTo(responder: Responder, isStateless: boolean, newSessionId?: string): ReplyStream {
  const sink: MessageSink = {
    reply: (status, message, sessionId) => responder.reply(status, message?.text, sessionId),
    open: (sessionId) => responder.open(sessionId),
    event: (message, fields) => responder.writeEvent({ ...fields, data: message?.text }),
    end: () => responder.end(),
  };
  return new ReplyStream(sink, isStateless, newSessionId);
}
