import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import { createServer as createTlsServer, type ServerOptions } from "node:https";
import type { Socket } from "node:net";
import { errorResponse } from "../../lib/mcp/message.ts";
import { ERROR } from "../../lib/mcp/protocol.ts";
import { isClaimed, MAX_CONNECTIONS } from "./connection-shares.ts";
import { METADATA_PATH } from "./http-challenge.ts";
import { OAUTH_PATH } from "../../lib/broker/protocol.ts";

/** Below an MCP URL, and on a pod's admin port. */
export const JWKS_PATH = "/jwks.json";

export interface Endpoint {
  /** The public keys of `forwardIdentity`. */
  readonly jwks?: string;
  handle(request: IncomingMessage, response: ServerResponse): void;
  /** Serves RFC 9728 metadata about the endpoint at `request.url`. */
  handleMetadata(request: IncomingMessage, response: ServerResponse): void;
  /** Serves the broker's pages. `path` is what follows the endpoint's issuer. */
  handleOAuth?(request: IncomingMessage, response: ServerResponse, path: string): void;
}

const ISSUER_METADATA_PATH = /^\/\.well-known\/(?:oauth-authorization-server|openid-configuration)(\/[^?]*)?$/;
const BELOW_ISSUER = new RegExp(`^([^?]*?/mcp)${OAUTH_PATH}(/.*|)$`);

/** The endpoints that a request for the broker may be about, the likeliest first, and its path below their issuer. */
function oauthTargetOf(url: string): { endpoints: string[]; path: string } | undefined {
  const [asksMetadata, issuerPath = ""] = ISSUER_METADATA_PATH.exec(url) ?? [];
  const [, endpoint, path] = BELOW_ISSUER.exec(asksMetadata ? issuerPath : url) ?? [];
  if (asksMetadata) return { endpoints: [endpoint ?? "/mcp", "/mcp"], path: "/.well-known/oauth-authorization-server" };
  return endpoint ? { endpoints: [endpoint], path: path || "/" } : undefined;
}

const NOT_FOUND = errorResponse(undefined, ERROR.invalidRequest, "there is no MCP server at this exact path").text;

/** @limit The time to send a request's headers. The connection is then closed. */
const HEADERS_TIMEOUT_MS = 15_000;
/** @limit The time to send a whole request. The connection is then closed. */
const REQUEST_TIMEOUT_MS = 120_000;
/**
 * Idle connections outlast those of load balancers (600 s at Google's), which would otherwise reuse one as it closes.
 * @limit An idle connection, which is then closed.
 */
const IDLE_MS = 620_000;

const TIMING = {
  headersTimeout: HEADERS_TIMEOUT_MS,
  requestTimeout: REQUEST_TIMEOUT_MS,
  keepAliveTimeout: IDLE_MS,
  connectionsCheckingInterval: 5000,
  keepAlive: true,
  keepAliveInitialDelay: 60_000,
};

/**
 * Such a connection is in nobody's share, so anyone could fill the listener with them.
 * @limit An idle connection on which no caller has yet been let in.
 */
const UNCLAIMED_IDLE_MS = 75_000;

/** Node sets its timeout when the last response ends, and clears it at the next request. */
function shortenIdleTime(socket: Socket): void {
  if (socket.timeout && !isClaimed(socket)) socket.setTimeout(UNCLAIMED_IDLE_MS);
}

/** `route` is given the request's target as it was sent, with any query, and must match it exactly. */
export function createMcpServer(
  route: (path: string) => Endpoint | undefined,
  tls?: ServerOptions,
  admit?: (socket: Socket) => boolean,
): Server {
  const onRequest = (request: IncomingMessage, response: ServerResponse): void => {
    const { url = "", socket } = request;
    if (admit && !admit(socket)) return;
    if (!isClaimed(socket)) response.once("finish", () => shortenIdleTime(socket));
    const isMetadata = url === METADATA_PATH || url.startsWith(`${METADATA_PATH}/`);
    // Behind an Ingress that rewrites paths, clients ask about a pod's one endpoint under its public path.
    if (isMetadata) request.url = [url.slice(METADATA_PATH.length), "/mcp"].find((path) => route(path)) ?? url;
    const endpoint = route(request.url ?? "");
    const oauth = endpoint ? undefined : oauthTargetOf(url);
    const issuer = oauth?.endpoints.map(route).find(Boolean);
    const jwks = request.method === "GET" && url.endsWith(JWKS_PATH) && route(url.slice(0, -JWKS_PATH.length))?.jwks;
    if (oauth && issuer?.handleOAuth) issuer.handleOAuth(request, response, oauth.path);
    else if (jwks) response.writeHead(200, { "content-type": "application/json" }).end(jwks);
    else if (!endpoint) response.writeHead(404, { "content-type": "application/json" }).end(NOT_FOUND);
    else if (isMetadata) endpoint.handleMetadata(request, response);
    else endpoint.handle(request, response);
  };
  const server = tls
    ? createTlsServer({ ...TIMING, handshakeTimeout: TIMING.headersTimeout, ...tls }, onRequest)
    : createServer(TIMING, onRequest);
  server.maxConnections = MAX_CONNECTIONS;
  return server;
}
