import type { Writable } from "node:stream";
import { writeLine } from "../../lib/lines.ts";
import { type Id, parseServerMessage, type Response } from "../../lib/mcp/message.ts";
import type { SseFrame } from "../../lib/mcp/sse.ts";
import type { Responder } from "../request/context.ts";

/** One exchange's share of the single output. What HTTP would say in its head is kept here, and not written. */
export class StdioResponder implements Responder {
  isOver = false;
  isOpen = false;
  onDrain?: () => void;
  onHangUp?: () => void;
  status = 200;
  sessionId: string | undefined;
  /** The response that has been written. */
  response: Response | undefined;
  lastEventId: string | undefined;
  retryMs: number | undefined;
  wasHungUp = false;
  readonly #output: Writable;
  readonly #requestId: Id | undefined;
  readonly #over = Promise.withResolvers<void>();
  #awaitsDrain = false;

  constructor(output: Writable, requestId?: Id) {
    this.#output = output;
    this.#requestId = requestId;
  }

  get over(): Promise<void> {
    return this.#over.promise;
  }

  reply(status: number, json?: string, sessionId?: string): void {
    if (this.isOver) return;
    this.status = status;
    this.sessionId = sessionId;
    if (json !== undefined) this.#write(json);
    this.end();
  }

  open(sessionId?: string): void {
    this.isOpen = true;
    this.sessionId ??= sessionId;
  }

  writeEvent({ data, id, retry }: SseFrame): boolean {
    this.lastEventId = id ?? this.lastEventId;
    this.retryMs = retry ?? this.retryMs;
    if (this.isOver || !data || this.#write(data)) return true;
    if (!this.#awaitsDrain) {
      this.#awaitsDrain = true;
      this.#output.once("drain", () => {
        this.#awaitsDrain = false;
        this.onDrain?.();
      });
    }
    return false;
  }

  end(): void {
    this.isOver = true;
    this.#over.resolve();
  }

  hangUp(): void {
    this.wasHungUp = true;
    if (this.isOver) return;
    this.end();
    this.onHangUp?.();
  }

  #write(json: string): boolean {
    const message = parseServerMessage(json);
    if (message.kind !== "response") return writeLine(this.#output, json);
    // Over HTTP an error with no id belongs to its exchange. Here only an id can say whose it is.
    const id = message.id ?? this.#requestId;
    if (id === undefined) return true;
    if (id === this.#requestId) {
      this.response = message;
      // A server may keep the stream open after its response.
      this.end();
    }
    return writeLine(
      this.#output,
      message.id === undefined ? JSON.stringify({ jsonrpc: "2.0", id, error: message.error }) : json,
    );
  }
}
