import { type Message, metaOf, notification } from "../../lib/mcp/message.ts";
import { OWN_META_PREFIX } from "../../lib/mcp/protocol.ts";

// A sidecar tells an MCPGateway when a call starts and stops waiting for approval. In between, hanging up withdraws
// the call and leaves its approval unused. A server cannot forge this: the key is taken out of its messages.

const HELD = `${OWN_META_PREFIX}held`;

export function holdSignal(isHeld: boolean): string {
  return notification("notifications/hangar/hold", { _meta: { [HELD]: isHeld } }).text;
}

/** Nothing for any other message. */
export function readHoldSignal(message: Message): boolean | undefined {
  const isHeld = message.kind === "notification" ? metaOf(message.params)?.[HELD] : undefined;
  return typeof isHeld === "boolean" ? isHeld : undefined;
}
