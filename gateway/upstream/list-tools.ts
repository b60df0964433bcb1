import { isObject, type JsonObject, numberOrNaN } from "../../lib/mcp/json.ts";
import { errorResponse, type Message, metaOf, notification, type Response } from "../../lib/mcp/message.ts";
import { ERROR, MAX_REPLY_BYTES, SESSION_REVISION, STATELESS_REVISION } from "../../lib/mcp/protocol.ts";
import type { Tool } from "../../policy/call.ts";
import type { Inbound } from "../request/context.ts";
import type { Session } from "../sessions/sessions.ts";
import { discoverRequest, initializeRequest, OWN_META, ownRequest } from "../../lib/mcp/client/own-requests.ts";
import { GATEWAY_OWNER_KEY, ownerOf } from "./owner.ts";
import { NO_HEADERS, type Outgoing, sendAndForget, type Upstream, UpstreamFailure } from "./upstream.ts";

const MAX_PAGES = 1000;
const VERSION_HEADER = "mcp-protocol-version";

export function isTool(value: unknown): value is Tool {
  return isObject(value) && typeof value.name === "string";
}

interface Answer {
  status: number;
  response?: Response;
  sessionId?: string;
}

/** What every message of one conversation carries. */
export interface Context extends Omit<Outgoing, "verb" | "message"> {
  meta?: JsonObject;
}

/** The server no longer knows the session. */
export class SessionGone extends Error {}

function post(upstream: Upstream, context: Context, message: Message, signal: AbortSignal): Promise<Answer> {
  signal.throwIfAborted();
  const headers =
    context.isStateless && message.kind === "request"
      ? new Map(context.headers).set("mcp-method", message.method)
      : context.headers;
  const { promise, resolve, reject } = Promise.withResolvers<Answer>();
  const answer: Answer = { status: 200, sessionId: context.sessionId };
  const exchange = upstream.send(
    { ...context, headers, verb: "POST", message },
    {
      whole: (status, reply, sessionId) =>
        resolve({ status, response: reply?.kind === "response" ? reply : undefined, sessionId }),
      open: (sessionId) => {
        answer.sessionId ??= sessionId;
      },
      event: (reply) => {
        if (reply?.kind === "response") resolve({ ...answer, response: reply });
        if (reply?.kind === "request") {
          const refusal = errorResponse(reply.id, ERROR.methodNotFound, "Method not found");
          sendAndForget(upstream, { ...context, sessionId: answer.sessionId, verb: "POST", message: refusal });
        }
        return true;
      },
      end: () => resolve(answer),
      fail: reject,
    },
  );
  const giveUp = (): void => reject(new UpstreamFailure("UpstreamUnreachable", "the server did not answer in time"));
  signal.addEventListener("abort", giveUp);
  return promise.finally(() => {
    signal.removeEventListener("abort", giveUp);
    // A stream that is about to end by itself keeps its connection.
    setTimeout(() => exchange.abort(), signal.aborted ? 0 : 1000).unref();
  });
}

function resultOf({ status, response }: Answer, method: string): JsonObject {
  if (response?.result) return response.result;
  const how = response?.error ? `error ${numberOrNaN(response.error.code)}` : `HTTP ${status} and no MCP message`;
  throw new UpstreamFailure("UpstreamProtocolError", `the server answered ${method} with ${how}`);
}

/** Lists every page of tools within a conversation that already exists. */
export async function listPages(upstream: Upstream, context: Context, signal: AbortSignal): Promise<Tool[]> {
  const pages: Tool[][] = [];
  let length = 0;
  let cursor: unknown;
  do {
    const answer = await post(upstream, context, ownRequest("tools/list", { cursor }, context.meta), signal);
    if (answer.response?.error?.code === ERROR.methodNotFound) return pages.flat();
    if (answer.status === 404 && context.sessionId !== undefined)
      throw new SessionGone("the server has ended the session");
    const { tools, nextCursor } = resultOf(answer, "tools/list");
    pages.push(Array.isArray(tools) ? tools.filter(isTool) : []);
    length += answer.response?.text.length ?? 0;
    if (pages.length > MAX_PAGES || length > MAX_REPLY_BYTES) {
      throw new UpstreamFailure(
        "UpstreamProtocolError",
        `the server's tool list is over the limit of ${MAX_PAGES} pages or ${MAX_REPLY_BYTES} bytes`,
      );
    }
    cursor = nextCursor ?? undefined;
  } while (cursor !== undefined);
  return pages.flat();
}

function versionHeader(version: string | undefined): ReadonlyMap<string, string> {
  return version === undefined ? NO_HEADERS : new Map([[VERSION_HEADER, version]]);
}

export function sessionContext({ upstreamId, protocolVersion }: Session, inbound?: Inbound): Context {
  return {
    isStateless: false,
    sessionId: upstreamId,
    headers: versionHeader(inbound?.headers.get(VERSION_HEADER) ?? protocolVersion),
  };
}

/** For a caller with no session: its era, and what it says of itself, by which a server may choose what to list. */
export function callersContext(inbound: Inbound): Context {
  const { body, headers } = inbound;
  const owner = ownerOf(inbound);
  if (!body?.isStateless || body.message.kind !== "request")
    return { isStateless: false, headers: versionHeader(headers.get(VERSION_HEADER)), owner };
  const given = metaOf(body.message.params);
  const meta = Object.fromEntries(Object.keys(OWN_META).map((key) => [key, given?.[key]]));
  return { isStateless: true, headers: versionHeader(headers.get(VERSION_HEADER) ?? STATELESS_REVISION), meta, owner };
}

/** Asks a server of either era for its tools, in a conversation of the gateway's own. */
export async function listTools(upstream: Upstream, signal: AbortSignal): Promise<Tool[]> {
  const stateless: Context = { isStateless: true, headers: versionHeader(STATELESS_REVISION), meta: OWN_META };
  try {
    const discovery = await post(upstream, stateless, discoverRequest(), signal);
    if (Array.isArray(discovery.response?.result?.supportedVersions))
      return await listPages(upstream, stateless, signal);
  } finally {
    // A process that stayed could hold a lock that a caller's needs.
    upstream.release?.(GATEWAY_OWNER_KEY);
  }

  const greeting = await post(upstream, { isStateless: false, headers: NO_HEADERS }, initializeRequest(), signal);
  const version = greeting.response?.result?.protocolVersion;
  const isPlausible = typeof version === "string" && /^[\w.-]{1,32}$/.test(version);
  const session: Context = {
    isStateless: false,
    sessionId: greeting.sessionId,
    headers: versionHeader(isPlausible ? version : SESSION_REVISION),
  };
  try {
    resultOf(greeting, "initialize");
    await post(upstream, session, notification("notifications/initialized"), signal);
    return await listPages(upstream, session, signal);
  } finally {
    if (session.sessionId !== undefined) sendAndForget(upstream, { ...session, verb: "DELETE" });
  }
}
