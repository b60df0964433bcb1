import { type IncomingMessage, request as send, type ServerResponse } from "node:http";
import { Socket } from "node:net";
import type { Tunnel } from "./tunnel.ts";
import { type ProxyRefusal, refusal, replyTo } from "./refusal.ts";
import { authorityOf } from "./target.ts";

/** Hop-by-hop headers (RFC 9110, section 7.6.1), and those that are set here. The credential is among them. */
const HOP_BY_HOP_HEADERS = new Set([
  "connection",
  "content-length",
  "expect",
  "host",
  "keep-alive",
  "proxy-authenticate",
  "proxy-authorization",
  "proxy-connection",
  "te",
  "trailer",
  "transfer-encoding",
  "upgrade",
]);

/** Names and values in turn, as they were written. The length is put back last, so `Connection` cannot unframe a body. */
function forwardedHeaders({ rawHeaders, headers }: IncomingMessage): string[] {
  const named = (headers.connection ?? "").toLowerCase().split(/\s*,\s*/);
  const passed = rawHeaders.filter((_, index) => {
    const name = rawHeaders[index - (index % 2)]?.toLowerCase() ?? "";
    return !HOP_BY_HOP_HEADERS.has(name) && !named.includes(name);
  });
  const length = headers["content-length"];
  return length === undefined ? passed : [...passed, "Content-Length", length];
}

export function refuseRequest(response: ServerResponse, refused: ProxyRefusal): void {
  const { headers, body } = replyTo(refused);
  response.writeHead(refused.status, headers).end(body);
}

/** Serves one plain HTTP request, on a connection of its own. `Host` is always the host that was judged. */
export async function forward(
  tunnel: Tunnel,
  path: string,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  // A response that waits behind another on its socket is not told when that closes.
  const onClose = (): void => {
    request.socket.off("close", onClose);
    tunnel.end(response.writableFinished ? undefined : "client_closed");
  };
  request.socket.setMaxListeners(0).on("close", onClose);
  response.on("close", onClose);
  const upstream = (await tunnel.prepare()) ?? (await tunnel.open());
  if (!(upstream instanceof Socket)) return refuseRequest(response, upstream);

  const coding = request.headers["transfer-encoding"];
  const headers = [
    "Host",
    authorityOf(tunnel.target, 80),
    "Connection",
    "close",
    ...forwardedHeaders(request),
    ...(coding === undefined ? [] : ["Transfer-Encoding", coding]),
  ];
  let answer: IncomingMessage | undefined;
  const onFailure = (): void => {
    if (answer?.complete) return;
    if (response.headersSent) return tunnel.abort("host_closed");
    tunnel.end("host_closed");
    refuseRequest(response, refusal(502, "unreachable", "the host gave no HTTP answer"));
  };
  const outgoing = send({ method: request.method, path, headers, createConnection: () => upstream });
  outgoing.on("error", onFailure).on("close", onFailure);
  outgoing.on("response", (reply) => {
    try {
      response.writeHead(reply.statusCode ?? 502, forwardedHeaders(reply)).flushHeaders();
    } catch {
      return tunnel.abort("host_closed");
    }
    answer = reply;
    reply.on("error", onFailure).pipe(response);
  });
  upstream.on("close", () => {
    if (!response.writableFinished) response.setTimeout(upstream.timeout ?? 0, () => tunnel.abort("idle"));
  });
  request.pipe(outgoing);
}
