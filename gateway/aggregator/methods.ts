import type { JsonObject } from "../../lib/mcp/json.ts";
import type { Request } from "../../lib/mcp/message.ts";
import { ERROR, META, REQUESTS, SESSION_REVISION, STATELESS_REVISION } from "../../lib/mcp/protocol.ts";
import type { Caller } from "../../policy/call.ts";
import { unknownAtGateway } from "../../policy/gateway-judge.ts";
import type { ModeTraits } from "../../policy/modes.ts";
import { CLIENT_INFO } from "../../lib/mcp/client/own-requests.ts";
import { fetchContent, listContent, listen, subscribeTo, unsubscribeFrom } from "./content-methods.ts";
import type { Reply } from "./conversation.ts";
import { errorReply, NO_SUCH_METHOD } from "./replies.ts";
import { callTool, listTools } from "./tool-methods.ts";
import type { Visit } from "./router.ts";

type Handler = (visit: Visit, request: Request) => Reply | Promise<Reply>;

const SESSION_REVISIONS = [SESSION_REVISION, "2025-06-18", "2025-03-26"];

/** What `initialize` and `server/discover` say of the surface that this caller gets. */
function description(mode: ModeTraits, caller: Caller | undefined): JsonObject {
  const isServed = mode.servesTenantless || caller?.tenant !== undefined;
  const content = mode.projectsContent &&
    isServed && { prompts: { listChanged: true }, resources: { listChanged: true, subscribe: true }, completions: {} };
  const search = mode.projectsTools
    ? "Search for tools with hangar_find"
    : "Find servers with hangar_list and their tools with hangar_tools";
  return {
    capabilities: { tools: { listChanged: mode.projectsTools }, ...content },
    instructions: isServed
      ? `This endpoint serves several MCP servers. ${search}, and call them with hangar_call.`
      : undefined,
  };
}

const initialize: Handler = ({ mode, caller }, { params }) => {
  const protocolVersion = SESSION_REVISIONS.find((known) => known === params.protocolVersion) ?? SESSION_REVISION;
  return { result: { protocolVersion, serverInfo: CLIENT_INFO, ...description(mode, caller) } };
};

const discover: Handler = ({ mode, caller }) => {
  const _meta = { "io.modelcontextprotocol/serverInfo": CLIENT_INFO };
  return { result: { supportedVersions: [STATELESS_REVISION], ...description(mode, caller), _meta } };
};

const OWN = new Map<string, Handler>([
  ["initialize", initialize],
  ["server/discover", discover],
  ["ping", () => ({ result: {} })],
  ["tools/list", listTools],
  ["tools/call", callTool],
]);

const CONTENT = new Map<string, Handler>([
  ["prompts/list", (visit) => listContent(visit, "prompts")],
  ["resources/list", (visit) => listContent(visit, "resources")],
  ["resources/templates/list", (visit) => listContent(visit, "resourceTemplates")],
  ["prompts/get", fetchContent],
  ["resources/read", fetchContent],
  ["completion/complete", fetchContent],
  ["resources/subscribe", (visit, request) => subscribeTo(visit, request, String(request.params.uri))],
  ["resources/unsubscribe", (visit, { params }) => unsubscribeFrom(visit, params.uri)],
  ["subscriptions/listen", listen],
]);

/** The error for a stateless request whose `_meta` this gateway cannot serve. */
export function envelopeFault(meta: JsonObject): Reply | undefined {
  const requested = meta[META.protocolVersion];
  if (requested !== STATELESS_REVISION) {
    return {
      error: {
        code: ERROR.unsupportedVersion,
        message: "Unsupported protocol version",
        data: { supported: [STATELESS_REVISION], requested },
      },
    };
  }
  return meta[META.clientCapabilities] === undefined
    ? errorReply(ERROR.invalidParams, `_meta lacks ${META.clientCapabilities}`)
    : undefined;
}

export async function answer(visit: Visit, request: Request): Promise<Reply> {
  const handler = OWN.get(request.method) ?? (visit.mode.projectsContent ? CONTENT.get(request.method) : undefined);
  if (handler) return handler(visit, request);
  if (REQUESTS.get(request.method)?.isJudged) await visit.decide(unknownAtGateway(request.method));
  return NO_SUCH_METHOD;
}
