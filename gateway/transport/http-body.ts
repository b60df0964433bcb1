import type { IncomingMessage } from "node:http";
import { ByteCollector } from "../../lib/bytes.ts";
import { FramingError, parseClientMessage, tooLarge } from "../../lib/mcp/client-message.ts";
import { checkMirroredHeaders } from "../../lib/mcp/mirrored-headers.ts";
import { ERROR } from "../../lib/mcp/protocol.ts";
import type { Head } from "./http-head.ts";
import type { ParsedRequest } from "./admission.ts";

/** What all unfinished bodies of a process may hold between them. */
const MAX_HELD_BYTES = 128 * 1024 * 1024;
let heldBytes = 0;

function readBody(request: IncomingMessage, maxBytes: number): Promise<Buffer> {
  if (Number(request.headers["content-length"]) > maxBytes)
    return Promise.reject(tooLarge("the request body", maxBytes));

  return new Promise((resolve, reject) => {
    const body = new ByteCollector();
    let bytes = 0;
    const release = (): void => {
      request.off("data", onData);
      heldBytes -= bytes;
      bytes = 0;
      body.take();
    };
    const onData = (chunk: Buffer): void => {
      body.add(chunk);
      bytes += chunk.length;
      heldBytes += chunk.length;
      if (bytes <= maxBytes && heldBytes <= MAX_HELD_BYTES) return;
      reject(
        bytes > maxBytes
          ? tooLarge("the request body", maxBytes)
          : new FramingError(503, ERROR.notReady, "too many large requests are arriving at once; try again"),
      );
      release();
    };
    request.on("data", onData).on("close", release);
    request.on("end", () => {
      resolve(body.take());
      release();
    });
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
export async function readRest(request: IncomingMessage, head: Head, maxBytes: number): Promise<ParsedRequest> {
  return head.verb === "POST" ? withBody(head, await readBody(request, maxBytes)) : head;
}
