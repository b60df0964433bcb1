import type { IncomingMessage } from "node:http";
import { ByteCollector } from "../../lib/bytes.ts";
import { FramingError, parseClientMessage, tooLarge } from "../../lib/mcp/client-message.ts";
import { checkMirroredHeaders } from "../../lib/mcp/mirrored-headers.ts";
import { ERROR } from "../../lib/mcp/protocol.ts";
import { SharedLimit, type Holders } from "../limits/shared-limit.ts";
import type { Head } from "./http-head.ts";
import type { ParsedRequest } from "./admission.ts";

/** What all unfinished bodies of a process may hold between them. */
const arriving = new SharedLimit(128 * 1024 * 1024);

function readBody(request: IncomingMessage, maxBytes: number, holders: Holders): Promise<Buffer> {
  if (Number(request.headers["content-length"]) > maxBytes)
    return Promise.reject(tooLarge("the request body", maxBytes));

  return new Promise((resolve, reject) => {
    const body = new ByteCollector();
    const release = (): Buffer => {
      // A listener that stayed would keep this promise, and so the body, for as long as the call lasts.
      request.off("data", onData).off("close", release).off("end", onEnd);
      arriving.add(holders, -body.length);
      return body.take();
    };
    const onData = (chunk: Buffer): void => {
      const isTooLarge = body.length + chunk.length > maxBytes;
      if (!isTooLarge && arriving.exceededBy(holders, chunk.length) === undefined) {
        arriving.add(holders, chunk.length);
        return body.add(chunk);
      }
      reject(
        isTooLarge
          ? tooLarge("the request body", maxBytes)
          : new FramingError(503, ERROR.notReady, "too many large requests are arriving at once; try again"),
      );
      release();
    };
    const onEnd = (): void => resolve(release());
    request.on("data", onData).on("close", release).on("end", onEnd);
  });
}

function withBody({ verb, sessionId, headers }: Head, bytes: Buffer): ParsedRequest {
  const body = parseClientMessage(bytes);
  checkMirroredHeaders(body, headers);
  headers.delete("last-event-id");
  // MCP 2026-07-28 has no sessions, and ignores their header.
  return { verb, body, sessionId: body.isStateless ? undefined : sessionId, headers };
}

/** Reads what follows the head, or rejects with a `FramingError`. It never settles for a client that hangs up first. */
export async function readRest(
  request: IncomingMessage,
  head: Head,
  maxBytes: number,
  holders: Holders,
): Promise<ParsedRequest> {
  return head.verb === "POST" ? withBody(head, await readBody(request, maxBytes, holders)) : head;
}
