import { payloadOf } from "../../lib/mcp/payload.ts";
import type { Evaluation } from "../../policy/call.ts";
import { judge } from "../../policy/judge.ts";
import type { Snapshot } from "../../policy/snapshot.ts";

export function judgeTool(snapshot: Snapshot, tool: string, argumentsText = "{}"): Evaluation {
  return judge(snapshot, { method: "tools/call", tool, payload: payloadOf(argumentsText) }, { now: 0 });
}
