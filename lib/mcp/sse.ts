import { createParser, type EventSourceParser } from "eventsource-parser";
import { UnreadableJson } from "./json.ts";

/** One piece of an event stream. A field that came alone is passed on alone. */
export interface SseFrame {
  event?: string;
  id?: string;
  data?: string;
  retry?: number;
  comment?: string;
}

/** Searches many times as fast as a regular expression does. */
function hasLineBreak(text: string): boolean {
  return text.includes("\n") || text.includes("\r");
}

export function formatFrame({ event, id, data, retry, comment }: SseFrame): string {
  let text = comment === undefined ? "" : `: ${comment}\n`;
  if (retry !== undefined) text += `retry: ${retry}\n`;
  if (event !== undefined) text += `event: ${event}\n`;
  if (id !== undefined) text += `id: ${id}\n`;
  if (data !== undefined) text += `data: ${hasLineBreak(data) ? data.replace(/\r\n?|\n/g, "\ndata: ") : data}\n`;
  return `${text}\n`;
}

/**
 * Until its event ends, each line and each chunk costs the parser some tens of bytes, however short it is.
 * @limit Lines and chunks in one event of a server's stream. More fail the stream.
 */
const MAX_EVENT_PIECES = 1_000_000;
const BLANK_LINE = /\n\r?\n$|\r\r$/;

/** Turns an event stream's bytes, cut anywhere, into frames. */
export class SseReader {
  /** How much has come since the last event, to within a chunk. */
  unfinishedBytes = 0;
  #unfinishedPieces = 0;
  readonly #decoder = new TextDecoder("utf-8", { fatal: true });
  readonly #parser: EventSourceParser;
  readonly #onFrame: (frame: SseFrame) => void;
  /** The parser announces an id just before its event, and also for a block that has no data and so no event. */
  #announcedId: string | undefined;

  constructor(maxEventLength: number, onFrame: (frame: SseFrame) => void) {
    const tooLarge = (): never => {
      throw new UnreadableJson(`an event is over the limit of ${maxEventLength} bytes`);
    };
    this.#onFrame = onFrame;
    this.#parser = createParser({
      maxBufferSize: maxEventLength + 1024,
      onId: (id) => {
        this.#emitLoneId();
        this.#announcedId = id;
      },
      onEvent: ({ event, id, data }) => {
        if (data.length > maxEventLength) tooLarge();
        if (id === undefined) this.#emitLoneId();
        this.#announcedId = undefined;
        this.unfinishedBytes = this.#unfinishedPieces = 0;
        onFrame({ event, id, data });
      },
      onRetry: (retry) => {
        this.#emitLoneId();
        onFrame({ retry });
      },
      onComment: (comment) => {
        this.#emitLoneId();
        onFrame({ comment });
      },
      onError: (error) => {
        if (error.type === "max-buffer-size-exceeded") tooLarge();
      },
    });
  }

  /** Throws if the stream is not UTF-8, or an event is over the limit. */
  push(chunk: Uint8Array): void {
    const text = this.#decoder.decode(chunk, { stream: true });
    this.unfinishedBytes += chunk.length;
    this.#parser.feed(text);
    this.#emitLoneId();
    if (this.unfinishedBytes === 0) return;
    if (BLANK_LINE.test(text.slice(-3))) this.unfinishedBytes = this.#unfinishedPieces = 0;
    else this.#unfinishedPieces += hasLineBreak(text) ? text.split(/\r\n?|\n/).length : 1;
    if (this.#unfinishedPieces > MAX_EVENT_PIECES)
      throw new UnreadableJson(`an event is over the limit of ${MAX_EVENT_PIECES} lines and chunks`);
  }

  #emitLoneId(): void {
    if (this.#announcedId !== undefined) this.#onFrame({ id: this.#announcedId });
    this.#announcedId = undefined;
  }
}

/** How long to wait before opening a stream again: what the server has asked for, within reason. */
export function reopenDelayMs(retryMs = 1000): number {
  return Math.min(Math.max(retryMs, 100), 60_000);
}
