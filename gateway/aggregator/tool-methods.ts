import { valueAt } from "../../lib/mcp/json-edit.ts";
import { isObject, type JsonObject } from "../../lib/mcp/json.ts";
import type { Request } from "../../lib/mcp/message.ts";
import { ERROR } from "../../lib/mcp/protocol.ts";
import type { Verdict, Tool } from "../../policy/call.ts";
import { flatName, namesTool, parseTarget, RESERVED_PREFIX, targetOf } from "../../policy/flat-names.ts";
import { holds, isAuthOn, namesServer } from "../../policy/gateway-judge.ts";
import { memo } from "../../policy/match/memo.ts";
import { quote } from "../../policy/quote.ts";
import type { GatewaySnapshot } from "../../policy/snapshot.ts";
import type { Reply } from "./conversation.ts";
import type { Offering, OwnTool } from "./desk.ts";
import { errorReply, refusalReply, refuseUnknown, replyTo } from "./replies.ts";
import { OWN_TOOLS } from "./tools/index.ts";
import type { Visit } from "./router.ts";

const ownersOf = memo(
  (front: GatewaySnapshot["front"]) => new Map(front.flatOwners.map(([name = "", target = ""]) => [name, target])),
);

function isPermitted({ snapshot, caller, mode }: Visit, { permission }: OwnTool): boolean {
  if (permission === undefined) return true;
  return isAuthOn(snapshot, caller) ? holds(snapshot, caller, permission) : !mode.hidesManagement;
}

function isShown(visit: Visit, tool: OwnTool): boolean {
  const { mode } = visit;
  return (mode.projectsTools || !tool.isProjection) && (!mode.hidesManagement || isPermitted(visit, tool));
}

/** The servers that have any tool to list flat. */
export function flatServers({ front }: GatewaySnapshot): string[] {
  return front.members.map(({ id }) => id).filter((id) => namesServer(front.flat, id));
}

/** A name that the control plane has given to no tool yet goes to the oldest server known to offer it first. */
function flatTools(
  { front }: GatewaySnapshot,
  offerings: readonly Offering[],
): Map<string, { target: string; tool: Tool }> {
  const flat = new Map<string, { target: string; tool: Tool }>();
  let hasEveryOlderAnswered = true;
  for (const { member, tools, isUp } of offerings) {
    for (const tool of tools) {
      const [name, target] = [flatName(tool.name, member.prefix), targetOf(member.id, tool.name)];
      const owner = ownersOf(front).get(name) ?? (hasEveryOlderAnswered ? target : undefined);
      const isFree = !flat.has(name) && !name.startsWith(RESERVED_PREFIX) && owner === target;
      if (isFree && namesTool(front.flat, member.id, tool.name)) flat.set(name, { target, tool });
    }
    hasEveryOlderAnswered &&= isUp;
  }
  return flat;
}

function describesObject(schema: unknown): boolean {
  return isObject(schema) && schema.type === "object";
}

/** Clients refuse a whole list for one schema that their era does not allow, which would cost them every server's tools. */
function asListed(name: string, tool: Tool, isStateless: boolean): JsonObject[] {
  if (!describesObject(tool.inputSchema)) return [];
  const outputSchema = isStateless || describesObject(tool.outputSchema) ? tool.outputSchema : undefined;
  // Tasks do not cross the hop, so no tool offers them.
  return [{ ...tool, name, outputSchema, execution: undefined }];
}

export async function listTools(visit: Visit): Promise<Reply> {
  const own = OWN_TOOLS.filter((tool) => isShown(visit, tool)).map(({ definition }) => definition);
  if (!visit.mode.projectsTools) return { result: { tools: own } };
  const { snapshot } = visit;
  const servers = flatServers(snapshot);
  const offerings = await visit.survey(servers);
  const flat = [...flatTools(snapshot, offerings)];
  // With nothing to list flat, an empty list is normal unless the caller could reach no server at all.
  const isSuspect =
    servers.length > 0 ? flat.length === 0 : visit.reachable().every(({ fault }) => fault !== undefined);
  if (isSuspect) visit.noteIfEmpty(offerings.map((offering) => ({ ...offering, tools: [] })));
  const listed = flat.flatMap(([name, { tool }]) => asListed(name, tool, visit.operation.isStateless));
  return { result: { tools: [...own, ...listed] } };
}

function verdictOn(visit: Visit, tool: OwnTool): Verdict {
  const name = quote(tool.definition.name);
  if (isPermitted(visit, tool))
    return {
      effect: "allow",
      gate: "access",
      rule: { source: "default:own-tool" },
      reasons: [`${name} is the gateway's own tool`],
    };
  const reasons = [`Not authorized to call ${name}: ${tool.permission} permission required`];
  return {
    effect: "deny",
    gate: isShown(visit, tool) ? "auth" : "access",
    rule: { source: "default:permission" },
    reasons,
  };
}

async function callOwn(visit: Visit, request: Request, tool: OwnTool, argumentsText: string): Promise<Reply> {
  if (!tool.isEnvelope) {
    const verdict = verdictOn(visit, tool);
    const { correlationId, isWritten } = await visit.decide(verdict);
    if (verdict.effect !== "allow")
      return refusalReply(request, { method: request.method, tool: tool.definition.name }, verdict, correlationId);
    if (!isWritten) return errorReply(ERROR.notReady, "the verdict log cannot be written, so no call is dispatched");
  }
  return { result: await tool.run(visit, (request.params.arguments ?? {}) as JsonObject, argumentsText) };
}

async function flatTarget(visit: Visit, name: string): Promise<string | undefined> {
  const { snapshot } = visit;
  if (!visit.mode.projectsTools || name.startsWith(RESERVED_PREFIX)) return undefined;
  return (
    ownersOf(snapshot.front).get(name) ??
    flatTools(snapshot, await visit.survey(flatServers(snapshot))).get(name)?.target
  );
}

export async function callTool(visit: Visit, request: Request): Promise<Reply> {
  const { params, text, method } = request;
  const name = params.name as string;
  const argumentsText = (params.arguments ? valueAt(text, ["params", "arguments"]) : undefined) ?? "{}";
  const own = OWN_TOOLS.find(
    ({ definition, isProjection }) => definition.name === name && (visit.mode.projectsTools || !isProjection),
  );
  if (own) return callOwn(visit, request, own, argumentsText);

  const call = { method, tool: name };
  const target = await flatTarget(visit, name);
  if (target === undefined) return refuseUnknown(visit, request, call);
  const { inputResponses, requestState } = params;
  return replyTo(
    request,
    call,
    await visit.invoke({ ...parseTarget(target), argumentsText }, visit.signal, { inputResponses, requestState }),
  );
}
