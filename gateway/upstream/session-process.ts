import type { Request } from "../../lib/mcp/message.ts";
import { ReplyStream } from "../request/reply-stream.ts";
import type { StdioChild } from "./stdio-child.ts";
import type { StdioExchange } from "./stdio-exchange.ts";
import type { Outgoing, ReplySink } from "./upstream.ts";

/** Opens a session in a process that it has to itself. The process ends if the session does not begin. */
export function initializeIn(
  child: StdioChild,
  sessionId: string,
  request: Request,
  sink: ReplySink,
  exchange: StdioExchange,
): void {
  const closingOnRefusal: ReplySink = {
    reply: (status, message, newSessionId) => {
      exchange.onAbort = undefined;
      if (newSessionId === undefined) child.close();
      sink.reply(status, message, newSessionId);
    },
    open: (newSessionId) => sink.open(newSessionId),
    event: (message, fields) => sink.event(message, fields),
    end: () => {
      exchange.onAbort = undefined;
      sink.end();
    },
    fail: (failure) => sink.fail(failure),
  };
  const stream = new ReplyStream(closingOnRefusal, false, sessionId);
  exchange.child = child;
  exchange.onAbort = () => {
    child.forget(stream, request.id);
    child.close();
  };
  child.request(request, stream);
}

/** For a session that has a process to itself. */
export function deliverTo(child: StdioChild, { message }: Outgoing, sink: ReplySink, exchange: StdioExchange): void {
  if (message?.kind === "request") return exchange.request(child, message, sink);
  if (message) {
    child.write(message);
    return sink.reply(202);
  }
  const stream = new ReplyStream(sink, false);
  exchange.child = child;
  exchange.onAbort = () => child.forget(stream);
  child.standalone.listen(stream);
}
