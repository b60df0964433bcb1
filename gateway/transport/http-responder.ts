import type { ServerResponse } from "node:http";
import { MAX_REPLY_BYTES } from "../../lib/mcp/protocol.ts";
import { formatFrame, type SseFrame } from "../../lib/mcp/sse.ts";
import type { Responder } from "../request/context.ts";
import { limitUnread } from "./unread-replies.ts";

const MAX_UNSENT_BYTES = 2 * MAX_REPLY_BYTES;

export class HttpResponder implements Responder {
  isOver = false;
  isOpen = false;
  /** Its credential has been checked and found valid, or the server asks for none. */
  isAuthenticated = false;
  onDrain?: () => void;
  onHangUp?: () => void;
  /** Whose share its unread bytes use. */
  holder: string | undefined;
  readonly response: ServerResponse;

  constructor(response: ServerResponse) {
    this.response = response;
    response.on("close", () => this.takeOver());
  }

  /** To the handler this is a client that hangs up: it writes no more. False if the exchange was over already. */
  takeOver(): boolean {
    if (this.isOver) return false;
    this.isOver = true;
    this.onHangUp?.();
    return true;
  }

  reply(status: number, json?: string, sessionId?: string): void {
    if (this.isOver) return;
    if (this.isOpen) {
      if (json !== undefined) this.writeEvent({ event: "message", data: json });
      return this.end();
    }
    this.isOver = true;
    const headers = ["content-length", String(json === undefined ? 0 : Buffer.byteLength(json))];
    if (json !== undefined) headers.push("content-type", "application/json");
    if (sessionId !== undefined) headers.push("mcp-session-id", sessionId);
    if (status === 405) headers.push("allow", "POST");
    this.response.writeHead(status, status === 204 ? [] : headers).end(json);
    limitUnread(this.response, this.holder);
  }

  open(sessionId?: string): void {
    if (this.isOver || this.isOpen) return;
    this.isOpen = true;
    const headers = [
      "content-type",
      "text/event-stream",
      "cache-control",
      "no-cache, no-transform",
      "x-accel-buffering",
      "no",
    ];
    if (sessionId !== undefined) headers.push("mcp-session-id", sessionId);
    const response = this.response.writeHead(200, headers).on("drain", () => this.onDrain?.());
    // The head goes out within this tick, together with any events that came with it.
    response.cork();
    response.flushHeaders();
    process.nextTick(() => response.writableEnded || response.uncork());
  }

  writeEvent(frame: SseFrame): boolean {
    if (this.isOver) return true;
    if (this.response.writableLength > MAX_UNSENT_BYTES) {
      this.response.destroy();
      return true;
    }
    const hasRoom = this.response.write(formatFrame(frame));
    if (!hasRoom) limitUnread(this.response, this.holder);
    return hasRoom;
  }

  end(): void {
    if (this.isOver) return;
    this.isOver = true;
    this.response.end();
  }
}
