import { clientMeta, ownRequest, speaksStateless } from "../../lib/mcp/client/negotiate.ts";
import { STATELESS_REVISION } from "../../lib/mcp/protocol.ts";
import { ReplyStream } from "../request/reply-stream.ts";
import type { StdioChild } from "./stdio-child.ts";
import { IGNORE_REPLY, type Outgoing, type ReplySink } from "./upstream.ts";

const PROBE_TIMEOUT_MS = 20_000;

/** What a stateless server has told the sidecar's own `server/discover`. */
export interface Discovery {
  supportedVersions: unknown;
}

/** True also for a request whose header says 2026-07-28 while its body forgets to. */
export function claimsStateless({ isStateless, message, sessionId, headers }: Outgoing): boolean {
  if (isStateless) return true;
  if (sessionId !== undefined || message?.kind !== "request" || message.method === "initialize") return false;
  return headers.get("mcp-protocol-version") === STATELESS_REVISION;
}

/** Gives nothing, and ends the process, unless the server is stateless. `onFailure` is for a crash or silence. */
export function discover(child: StdioChild, onFailure: () => void): Promise<Discovery | undefined> {
  return new Promise((resolve) => {
    const timer = setTimeout(() => child.close(), PROBE_TIMEOUT_MS).unref();
    const reply: ReplySink["reply"] = (_status, message) => {
      clearTimeout(timer);
      const isStateless = message?.kind === "response" && speaksStateless(message);
      if (!isStateless) child.close();
      resolve(isStateless ? { supportedVersions: message.result?.supportedVersions } : undefined);
    };
    const fail = (): void => {
      clearTimeout(timer);
      onFailure();
      resolve(undefined);
    };
    const event: ReplySink["event"] = (message) => {
      if (message?.kind === "response") reply(200, message);
      return true;
    };
    child.request(
      ownRequest("server/discover", { _meta: clientMeta() }),
      new ReplyStream({ ...IGNORE_REPLY, reply, event, fail }, true),
    );
  });
}
