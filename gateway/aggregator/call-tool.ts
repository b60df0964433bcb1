import { unlessAborted } from "../../lib/mcp/client/transport.ts";
import { isObject, type JsonObject } from "../../lib/mcp/json.ts";
import { type Body, exactBody } from "../../lib/mcp/message.ts";
import { MAX_NAME_LENGTH, VERDICT_META_KEY } from "../../lib/mcp/protocol.ts";
import type { Tool } from "../../policy/call.ts";
import { paramHeadersGate } from "../../policy/gates/param-headers.ts";
import type { Listing } from "../catalog/shared-lists.ts";
import { isTool } from "../upstream/list-tools.ts";
import { forward, LateRefusal } from "./forward.ts";
import type { CallResult } from "./forwarded-call.ts";
import { tellOfOtherTools } from "./listings.ts";
import type { Destination, Router } from "./router.ts";

export interface ToolCall extends Pick<Destination, "server" | "endsAt"> {
  tool: string;
  argumentsText: string;
}

export function destinationOf({ server, tool, argumentsText, endsAt }: ToolCall): Destination {
  const call = { method: "tools/call", tool: tool.slice(0, MAX_NAME_LENGTH).toWellFormed() };
  return { server, call, payloadText: argumentsText, endsAt };
}

/** A server cannot write this key: its sidecar takes it out of every result. */
function connectUrlIn(ended: CallResult): string | undefined {
  const meta = ended.kind === "result" ? ended.result._meta : undefined;
  const verdict = isObject(meta) ? meta[VERDICT_META_KEY] : undefined;
  return isObject(verdict) && typeof verdict.connect_url === "string" ? verdict.connect_url : undefined;
}

/**
 * Calls one tool of one server, which ends in one verdict. It never rejects.
 * `flatParams` are those of a client's own `tools/call`; a call of a batch has none.
 */
export function callTool(
  router: Router,
  target: ToolCall,
  signal: AbortSignal,
  flatParams?: JsonObject,
): Promise<CallResult> {
  const { operation, request, parts } = router;
  const { tool, argumentsText } = target;
  const definitionIn = (listing?: Listing): Tool | undefined =>
    listing?.entries.find((entry): entry is Tool => entry.name === tool && isTool(entry));

  const hasParamHeaders = request.call?.mirrorsHeaders || request.call?.paramHeaders?.size;
  if (flatParams && !hasParamHeaders) operation.dropArgumentCopies();

  const ending = forward(router, destinationOf(target), signal, async (upstream, options, forwarded) => {
    const { tools } = upstream.lists;
    const definition = async (): Promise<Tool | undefined> =>
      definitionIn(await tools.current().catch(() => tools.last));
    // A flat call's own `Mcp-Param-*` headers stop here, but a proxy in front may have gone by them.
    if (flatParams && request.call && hasParamHeaders) {
      const facts = { tool: await unlessAborted(definition(), signal), ...parts.snapshots.factsNow() };
      const mismatch = paramHeadersGate(router.snapshot, request.call, facts, []);
      if (mismatch) throw new LateRefusal(mismatch);
    }
    // Only a listed name becomes a label, so that a caller cannot make series.
    const count = async (status: string): Promise<void> => {
      const labels = { mcp_server: upstream.link.member.id, gateway: router.snapshot.server.id, tool, status };
      const isShared = parts.catalog.get(upstream.link.member.uid)?.lists?.definitions.tools.listing.has(tool);
      if (isShared || definitionIn(tools.last) || (upstream.client.isConnected && (await definition())))
        parts.metrics.forwardedCalls.inc(labels);
    };
    const params = { _meta: operation.meta, inputResponses: router.connectAnswers, ...flatParams, name: tool };
    const passesInput = flatParams !== undefined && operation.isStateless;
    const sent = { ...options, method: "tools/call" as const, params, argumentsText, definition, passesInput };
    let reply: Body | undefined;
    try {
      return (reply = exactBody(await upstream.callTool(forwarded, sent)));
    } finally {
      if (upstream.hasOtherTools === undefined) void tellOfOtherTools(router, upstream);
      if (forwarded.wasSent) void count(reply?.result && reply.result.isError !== true ? "success" : "error");
    }
  });
  return ending.then((ended) => {
    const url = connectUrlIn(ended);
    router.connectLinks.push(url === undefined ? undefined : { server: router.idOf(target.server), url });
    return ended;
  });
}
