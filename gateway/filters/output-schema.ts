import { isObject, type JsonObject } from "../../lib/mcp/json.ts";
import type { Message, Notification } from "../../lib/mcp/message.ts";
import type { Finding, Tool } from "../../policy/call.ts";
import { loadSchemaChecks } from "../../policy/match/load.cjs";
import { secretsIn } from "../../policy/match/secrets.ts";
import { serverSource } from "../../policy/names.ts";
import { quote } from "../../policy/quote.ts";
import type { Snapshot } from "../../policy/snapshot.ts";

export function isAboutTask(body: JsonObject): boolean {
  return (
    body.content === undefined &&
    body.structuredContent === undefined &&
    (body.taskId !== undefined || body.task !== undefined)
  );
}

export function isTaskNotification({ method }: Notification): boolean {
  return method.startsWith("notifications/tasks");
}

/** The tool's final, successful result, if the message holds one: as it is, or within a task. */
function outputIn(message: Message): JsonObject | undefined {
  const isAboutTaskStatus = message.kind === "notification" && isTaskNotification(message);
  const body = message.kind === "response" ? message.result : isAboutTaskStatus ? message.params : undefined;
  const output = body && isAboutTask(body) ? body.result : body;
  if (!isObject(output) || output.isError === true) return undefined;
  return output.content === undefined && output.structuredContent === undefined ? undefined : output;
}

function faultOf({ structuredContent }: JsonObject, definition: Tool | undefined): string | undefined {
  if (!definition) return "the tool's definition could not be learned";
  if ((definition.outputSchema ?? undefined) === undefined) return undefined;
  if (structuredContent === undefined) return "it has no structuredContent";
  const fault = loadSchemaChecks().schemaFault(definition.outputSchema, structuredContent);
  // A fault names the keys on the way to it.
  return fault !== undefined && secretsIn(fault).length > 0 ? "the fault lies under a key that holds a secret" : fault;
}

/** What `schemaValidation.results` says of the message. The effect is `deny` if it must be withheld. */
export function outputFinding(
  message: Message,
  snapshot: Snapshot,
  tool?: string,
  definition?: Tool,
): Finding | undefined {
  const strictness = snapshot.guards?.schemaValidation?.results ?? "Ignore";
  if (strictness === "Ignore") return undefined;
  const output = outputIn(message);
  const fault = output && faultOf(output, definition);
  if (fault === undefined) return undefined;
  return {
    eventType: "SchemaViolationObserved",
    effect: strictness === "Block" ? "deny" : "allow",
    gate: "schema",
    rule: { source: serverSource(snapshot.server.id), field: "schemaValidation.results", pattern: strictness },
    reasons: [
      `the result of ${tool === undefined ? "an unknown task" : `tool ${quote(tool)}`} does not meet its outputSchema: ${fault}`,
    ],
    details: { enforcement: strictness.toLowerCase() },
  };
}
