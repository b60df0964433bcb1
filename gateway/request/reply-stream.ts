import type { Message, Response } from "../../lib/mcp/message.ts";
import { ERROR, STATELESS_ERRORS } from "../../lib/mcp/protocol.ts";
import type { ReplySink } from "../upstream/upstream.ts";

/** The HTTP status that MCP 2026-07-28 gives a response. */
function statelessStatus({ error }: Response): number {
  if (error?.code === ERROR.methodNotFound) return 404;
  return STATELESS_ERRORS.has(error?.code) ? 400 : 200;
}

/** The way back to one waiting client. It is plain JSON unless something has to precede the response. */
export class StdioStream {
  readonly sink: ReplySink;
  readonly #isStateless: boolean;
  readonly #newSessionId: string | undefined;
  #isOpen = false;
  #wasSilent = false;

  constructor(sink: ReplySink, isStateless: boolean, newSessionId?: string) {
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
      this.sink.whole(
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
