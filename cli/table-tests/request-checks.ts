import { directRouteRefusal } from "../../lib/auth/routes.ts";
import { FramingError, parseClientMessage, tooLarge } from "../../lib/mcp/client-message.ts";
import type { Call, Gate, Verdict } from "../../policy/call.ts";
import type { Snapshot } from "../../policy/snapshot.ts";
import type { TestSpec } from "./schema.ts";

function refusal(gate: Gate, rule: string, reason: string): Verdict {
  return { effect: "deny", gate, rule: { source: `default:${rule}` }, reasons: [reason] };
}

/** What a sidecar or MCPGateway refuses before it judges: a closed route, and a request that it will not read. */
export function refusalBeforeJudging(spec: TestSpec["call"], call: Call, snapshot: Snapshot): Verdict | undefined {
  // The judge also denies what a guardrail's `require.gatewayOnly` does, and names the guardrail.
  const closed = call.gateway === undefined && directRouteRefusal({ ...snapshot, policies: [] });
  if (closed) return refusal("auth", closed.rule, closed.reason);

  const params = { name: spec.tool ?? spec.prompt, uri: spec.resource, arguments: spec.arguments };
  const body = Buffer.from(JSON.stringify({ jsonrpc: "2.0", id: 1, method: call.method, params }));
  const limit = snapshot.settings.maxRequestBytes;
  try {
    if (body.length > limit) throw tooLarge("the request", limit);
    parseClientMessage(body);
    return undefined;
  } catch (error) {
    if (!(error instanceof FramingError)) throw error;
    return refusal("framing", "framing", error.message);
  }
}
