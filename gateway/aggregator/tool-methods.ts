import { randomUUID } from "node:crypto";
import { deniedByDefault } from "../../policy/gates/own-rule.ts";
import { valueAt } from "../../lib/mcp/json-edit.ts";
import { isObject, type JsonObject } from "../../lib/mcp/json.ts";
import type { Body, Request } from "../../lib/mcp/message.ts";
import { ERROR } from "../../lib/mcp/protocol.ts";
import type { Tool, Verdict } from "../../policy/call.ts";
import { flatName, namesTool, parseTarget, RESERVED_PREFIX, targetOf } from "../../policy/flat-names.ts";
import { hasPermission, isAuthOn, namesServer } from "../../policy/gateway-judge.ts";
import { memo } from "../../policy/match/memo.ts";
import { quote } from "../../policy/quote.ts";
import type { GatewaySnapshot, MemberServer } from "../../policy/snapshot.ts";
import { type ConnectLink, connectAnswersIn, urlElicitation } from "../request/connect-link.ts";
import { LOG_UNAVAILABLE } from "../request/rejection.ts";
import { isTool } from "../upstream/list-tools.ts";
import { callTool } from "./call-tool.ts";
import { connectToolAt, isConnectToolAt } from "./connect-tool.ts";
import { withOuterView } from "./content-names.ts";
import { listServerTools, openServers, reportIfEmpty, type ServerTools } from "./listings.ts";
import { errorReply, refusalReply, refuseUnknown, replyTo } from "./replies.ts";
import type { Router } from "./router.ts";
import { OWN_TOOLS } from "./tools/index.ts";
import type { OwnTool } from "./tools/own-tool.ts";

type AggregatorRules = GatewaySnapshot["front"];

const ownersOf = memo(
  (front: AggregatorRules) => new Map(front.flatOwners.map(([name = "", target = ""]) => [name, target])),
);

function isPermitted({ snapshot, caller, mode }: Router, { permission, needsAuth }: OwnTool): boolean {
  if (permission === undefined) return true;
  return isAuthOn(snapshot, caller) ? hasPermission(snapshot, caller, permission) : !mode.hidesManagement && !needsAuth;
}

function isShown(router: Router, tool: OwnTool): boolean {
  const { mode } = router;
  const mayBeHidden = mode.hidesManagement || !isAuthOn(router.snapshot, router.caller);
  return (mode.projectsTools || !tool.isFrontDoorOnly) && (!mayBeHidden || isPermitted(router, tool));
}

/** The servers that have any tool to list flat. */
const flatMembersOf = memo((front: AggregatorRules) => front.members.filter(({ id }) => namesServer(front.flat, id)));

/** The flat name that a tool would have, if it is to have one. Callers share the catalog's tools, and so this work. */
const claimsOf = memo((front: AggregatorRules) =>
  memo(({ id, prefix }: MemberServer) =>
    memo((tool: Tool) => {
      const name = flatName(tool.name, prefix);
      const isFlat = !name.startsWith(RESERVED_PREFIX) && namesTool(front.flat, id, tool.name);
      return isFlat ? { name, target: targetOf(id, tool.name), tool: withOuterView(id, tool) } : undefined;
    }),
  ),
);

/** A name that the control plane has given to no tool yet goes to the oldest server known to offer it first. */
function flatTools(router: Router, servers: readonly ServerTools[]): Map<string, { target: string; tool: Tool }> {
  const flat = new Map<string, { target: string; tool: Tool }>();
  const { front } = router.snapshot;
  // Whichever of a server's tools the globs name, a caller needs this one to reach them.
  for (const { member, tools } of servers) {
    const tool = connectToolAt(router.parts, member.id);
    if (tool && tools.some(({ name }) => name === tool.name))
      flat.set(tool.name, { target: targetOf(member.id, tool.name), tool });
  }
  const owners = ownersOf(front);
  let hasEveryOlderAnswered = true;
  for (const { member, tools, isKnown } of servers) {
    for (const claim of tools.map(claimsOf(front)(member))) {
      if (!claim || flat.has(claim.name) || isConnectToolAt(router.parts, member.id, claim.tool.name)) continue;
      const owner = owners.get(claim.name);
      if (owner === undefined ? hasEveryOlderAnswered : owner === claim.target) flat.set(claim.name, claim);
    }
    hasEveryOlderAnswered &&= isKnown;
  }
  return flat;
}

function describesObject(schema: unknown): boolean {
  return isObject(schema) && schema.type === "object";
}

/** Clients refuse a whole list for one schema that their revision does not allow, which would cost them every server's tools. */
function asListed(name: string, tool: Tool, isStateless: boolean): JsonObject[] {
  if (!describesObject(tool.inputSchema)) return [];
  const outputSchema = isStateless || describesObject(tool.outputSchema) ? tool.outputSchema : undefined;
  // Tasks are not forwarded, so no tool offers them.
  return [{ ...tool, name, outputSchema, execution: undefined }];
}

export async function answerToolList(router: Router): Promise<Body> {
  const own = OWN_TOOLS.filter((tool) => isShown(router, tool)).map(({ definition }) => definition);
  if (!router.mode.projectsTools) return { result: { tools: own } };
  const { snapshot } = router;
  const ids = flatMembersOf(snapshot.front).map(({ id }) => id);
  const servers = await listServerTools(router, ids);
  const flat = [...flatTools(router, servers)];
  // With nothing to list flat, an empty list is normal unless the caller could reach no server at all.
  const isUnexpected =
    ids.length > 0 ? flat.length === 0 : openServers(router).every(({ fault }) => fault !== undefined);
  if (isUnexpected)
    reportIfEmpty(
      router,
      servers.map((server) => ({ ...server, tools: [] })),
    );
  const listed = flat.flatMap(([name, { tool }]) => asListed(name, tool, router.operation.isStateless));
  return { result: { tools: [...own, ...listed] } };
}

function verdictOn(router: Router, tool: OwnTool): Verdict {
  const name = quote(tool.definition.name);
  const rule = { source: "default:own-tool" };
  if (isPermitted(router, tool))
    return { effect: "allow", gate: "access", rule, reasons: [`${name} is the gateway's own tool`] };
  const reason = `Not authorized to call ${name}: ${tool.permission} permission required`;
  return deniedByDefault(isShown(router, tool) ? "auth" : "access", "permission", reason);
}

async function callOwn(router: Router, request: Request, tool: OwnTool, argumentsText: string): Promise<Body> {
  if (!tool.isBatch) {
    const [verdict, correlationId] = [verdictOn(router, tool), randomUUID()];
    const isWritten = await router.recordVerdict(verdict, correlationId);
    if (verdict.effect !== "allow")
      return refusalReply(request, { method: request.method, tool: tool.definition.name }, verdict, correlationId);
    if (!isWritten) return errorReply(ERROR.notReady, LOG_UNAVAILABLE);
  }
  return { result: await tool.run(router, (request.params.arguments ?? {}) as JsonObject, argumentsText) };
}

async function flatTarget(router: Router, name: string): Promise<string | undefined> {
  const { snapshot } = router;
  if (!router.mode.projectsTools || name.startsWith(RESERVED_PREFIX)) return undefined;
  const members = flatMembersOf(snapshot.front);
  const connected = members.find(({ id }) => isConnectToolAt(router.parts, id, name));
  if (connected) return targetOf(connected.id, name);
  const owner = ownersOf(snapshot.front).get(name);
  if (owner !== undefined) return owner;
  const ids = members.flatMap(({ id, prefix = "" }) => (name.startsWith(prefix) ? id : []));
  const servers = await listServerTools(router, ids);
  const claim = flatTools(router, servers).get(name) ?? flatTools(router, asLastConnected(router, servers)).get(name);
  return claim?.target;
}

/** A caller whose connection has ended may still call a tool that it was listed, and is then given the link. */
function asLastConnected({ operation, parts }: Router, servers: readonly ServerTools[]): ServerTools[] {
  return servers.map((server) => {
    const link = parts.members.get(server.member.id);
    const last = link && operation.session.openUpstreamAt(link)?.lists.tools.lastConnected;
    return last ? { ...server, tools: last.entries.filter(isTool) } : server;
  });
}

/** A client repeats its whole request after it has opened a link, so it is asked to only if no call has run. */
export async function answerToolCall(router: Router, request: Request): Promise<Body> {
  const { connectLinks, operation } = router;
  router.connectAnswers = connectAnswersIn(request.params);
  const body = await callNamedTool(router, request);
  if (connectLinks.length === 0 || !connectLinks.every((link): link is ConnectLink => link !== undefined)) return body;
  const links = [...new Map(connectLinks.map((link) => [link.server, link])).values()];
  return urlElicitation(request, links, operation.session.capabilities, operation.isStateless) ?? body;
}

async function callNamedTool(router: Router, request: Request): Promise<Body> {
  const { params, text, method } = request;
  const name = params.name as string;
  const argumentsText = (params.arguments ? valueAt(text, ["params", "arguments"]) : undefined) ?? "{}";
  const own = OWN_TOOLS.find(
    ({ definition, isFrontDoorOnly }) => definition.name === name && (router.mode.projectsTools || !isFrontDoorOnly),
  );
  if (own) return callOwn(router, request, own, argumentsText);

  const call = { method, tool: name };
  const target = await flatTarget(router, name);
  if (target === undefined) return refuseUnknown(router, request, call);
  const { inputResponses, requestState } = params;
  const sent = { ...parseTarget(target), argumentsText };
  return replyTo(
    request,
    call,
    await callTool(router, sent, router.operation.signal, { inputResponses, requestState }),
  );
}
