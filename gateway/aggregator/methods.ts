import type { InitializeResult } from "@modelcontextprotocol/sdk/types.js";
import type { DiscoverResult } from "@modelcontextprotocol/server";
import { CLIENT_INFO } from "../../lib/mcp/client/negotiate.ts";
import type { Body, Request } from "../../lib/mcp/message.ts";
import { ERROR, META, type RequestMethod, SESSION_REVISION, STATELESS_REVISION } from "../../lib/mcp/protocol.ts";
import type { Caller } from "../../policy/call.ts";
import { unknownAtGateway } from "../../policy/gateway-judge.ts";
import type { ModeTraits } from "../../policy/modes.ts";
import { fetchContent, listContent, listen, subscribeTo, unsubscribeFrom } from "./content-methods.ts";
import { errorReply } from "./replies.ts";
import type { Router } from "./router.ts";
import { answerToolCall, answerToolList } from "./tool-methods.ts";

type MethodHandler = (router: Router, request: Request) => Body | Promise<Body>;

const SESSION_REVISIONS = [SESSION_REVISION, "2025-06-18", "2025-03-26"];

/** What `initialize` and `server/discover` say is offered to this caller. */
function description(
  mode: ModeTraits,
  caller: Caller | undefined,
): Pick<DiscoverResult, "capabilities" | "instructions"> {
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

const initialize: MethodHandler = ({ mode, caller }, { params }) => {
  const protocolVersion = SESSION_REVISIONS.find((known) => known === params.protocolVersion) ?? SESSION_REVISION;
  const result: InitializeResult = { protocolVersion, serverInfo: CLIENT_INFO, ...description(mode, caller) };
  return { result };
};

const discover: MethodHandler = ({ mode, caller }) => {
  const _meta = { [META.serverInfo]: CLIENT_INFO };
  const result: DiscoverResult = { supportedVersions: [STATELESS_REVISION], ...description(mode, caller), _meta };
  return { result };
};

const OWN: ReadonlyMap<string, MethodHandler> = new Map<RequestMethod, MethodHandler>([
  ["initialize", initialize],
  ["server/discover", discover],
  ["ping", () => ({ result: {} })],
  ["tools/list", answerToolList],
  ["tools/call", answerToolCall],
]);

const CONTENT: ReadonlyMap<string, MethodHandler> = new Map<RequestMethod, MethodHandler>([
  ["prompts/list", (router) => listContent(router, "prompts")],
  ["resources/list", (router) => listContent(router, "resources")],
  ["resources/templates/list", (router) => listContent(router, "resourceTemplates")],
  ["prompts/get", fetchContent],
  ["resources/read", fetchContent],
  ["completion/complete", fetchContent],
  ["resources/subscribe", (router, request) => subscribeTo(router, request, String(request.params.uri))],
  ["resources/unsubscribe", (router, { params }) => unsubscribeFrom(router, params.uri)],
  ["subscriptions/listen", listen],
]);

/** The result or error for one request of a client. */
export async function answer(router: Router, request: Request): Promise<Body> {
  const handler = OWN.get(request.method) ?? (router.mode.projectsContent ? CONTENT.get(request.method) : undefined);
  if (handler) return handler(router, request);
  if (router.request.call) await router.recordVerdict(unknownAtGateway(request.method));
  return errorReply(ERROR.methodNotFound, "Method not found");
}
