import type { Notification, Request } from "../../lib/mcp/message.ts";
import { StandaloneStream } from "./standalone-stream.ts";
import type { Sender } from "./stdio-child.ts";

/** @limit Characters of the URIs to which a session that shares a process subscribes. */
export const MAX_SUBSCRIBED_LENGTH = 64 * 1024;

/** One of the sessions that use a process together. The server knows only one session, so the rest is kept here. */
export class SharedSession implements Sender {
  readonly id: string;
  readonly ownerKey: string;
  readonly standalone = new StandaloneStream();
  readonly uris = new Set<string>();
  #subscribedLength = 0;

  constructor(id: string, ownerKey: string) {
    this.id = id;
    this.ownerKey = ownerKey;
  }

  /** False if it would be over the limit. */
  subscribe(uri: string): boolean {
    if (this.uris.has(uri)) return true;
    if (this.#subscribedLength + uri.length > MAX_SUBSCRIBED_LENGTH) return false;
    this.#subscribedLength += uri.length;
    this.uris.add(uri);
    return true;
  }

  unsubscribe(uri: string): void {
    if (this.uris.delete(uri)) this.#subscribedLength -= uri.length;
  }

  /** An update may name a part of the resource that was subscribed to (MCP 2025-11-25, Resources, Subscriptions). */
  watches({ params: { uri } }: Request | Notification): boolean {
    if (typeof uri !== "string") return false;
    return this.uris.has(uri) || this.uris.values().some((own) => uri.startsWith(own.endsWith("/") ? own : `${own}/`));
  }
}
