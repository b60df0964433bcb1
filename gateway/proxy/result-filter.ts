import { isDeepStrictEqual } from "node:util";
import { stringOrEmpty } from "../../lib/mcp/json.ts";
import type { Message, Notification, Response } from "../../lib/mcp/message.ts";
import { ERROR } from "../../lib/mcp/protocol.ts";
import type { Call, Finding } from "../../policy/call.ts";
import type { Snapshot } from "../../policy/snapshot.ts";
import type { Recorder } from "../audit/recorder.ts";
import { newTrace } from "../request/context.ts";
import { notFound } from "../request/refusal.ts";
import type { Catalog, Recipient } from "../catalog/catalog.ts";
import { type ReplyOrigin, restoreAliases } from "./pending-requests.ts";
import type { SnapshotHolder } from "../snapshot/snapshot-holder.ts";
import type { RateLimits } from "../limits/rate-limits.ts";
import type { Tasks } from "../sessions/tasks.ts";
import { routedByGuess } from "../upstream/stdio-guesses.ts";
import { filterContent, withheldResponse } from "../filters/content-filter.ts";
import { filterInstructions } from "../filters/instructions-filter.ts";
import { filterLists, showsResource, showsTask, type TaskViewer } from "../filters/list-filter.ts";
import { isTaskNotification } from "../filters/output-schema.ts";
import { withoutOwnMeta } from "./own-meta.ts";

export interface FilterParts {
  snapshots: SnapshotHolder;
  catalog: Catalog;
  tasks: Tasks;
  recorder: Recorder;
  rateLimits: RateLimits;
}

const RESULT_METHOD = "(result)";

const UNKNOWN_ORIGIN: Finding = {
  eventType: "ToolResultFiltered",
  effect: "deny",
  gate: "result",
  rule: { source: "default:unknown-request" },
  reasons: ["the response answers no request that the sidecar remembers from this caller, so it cannot be checked"],
  details: { result_action: "withheld", secret_groups: [], result_fields: [], matches: 0 },
};

/** Where some prompts or resources are hidden, the server's own "not found" would tell which. */
function revealsHidden({ guards }: Snapshot, call: Call | undefined, { error }: Response): boolean {
  if (!guards || !error || !call || (call.prompt === undefined && call.uris?.length !== 1)) return false;
  const access = call.prompt === undefined ? guards.resourceAccess : guards.promptAccess;
  const hidesSome =
    guards.toolProjection !== undefined || (access !== undefined && !isDeepStrictEqual(access, { allow: ["*"] }));
  return (
    hidesSome &&
    (error.code === ERROR.resourceNotFound || /not found|unknown (prompt|resource)/i.test(stringOrEmpty(error.message)))
  );
}

function isForOthers(message: Notification, viewerOf: () => TaskViewer): boolean {
  const { method, params } = message;
  if (method === "notifications/resources/updated") return !showsResource(viewerOf(), params.uri);
  return isTaskNotification(message) && !showsTask(viewerOf(), params.taskId);
}

/** What the client gets, if anything, for a response whose request is not known: which rules apply is not known either. */
export function withholdUnknown(
  { id }: Response,
  { caller }: Recipient,
  { recorder, snapshots }: FilterParts,
): string | undefined {
  recorder.recordFindings(newTrace({ method: RESULT_METHOD, caller }, snapshots.lastApplied), [UNKNOWN_ORIGIN]);
  if (id === undefined) return undefined;
  const bare: Response = { kind: "response", id, text: "" };
  const text = withheldResponse(bare, undefined, UNKNOWN_ORIGIN);
  return text && restoreAliases(bare, text);
}

/** The text that the client gets, if any. Every message from the server passes here, on whatever stream. */
export function filterReply(
  message: Message,
  recipient: Recipient,
  origin: ReplyOrigin,
  parts: FilterParts,
): string | undefined {
  const { snapshots, catalog, tasks, recorder, rateLimits } = parts;
  const { caller } = recipient;
  // A guess must not earn a message the exception of a tool, nor put that tool in the record.
  const { trace, tool: called }: ReplyOrigin = message.kind !== "response" && routedByGuess.has(message) ? {} : origin;
  // A task's result comes apart from the call that looked its tool up, and on any stream.
  const isAboutTaskStatus = message.kind === "notification" && isTaskNotification(message);
  const tool = (isAboutTaskStatus ? tasks.toolOf(message.params.taskId, caller) : undefined) ?? called;
  const isTaskOutput = isAboutTaskStatus || origin.isTaskRequest;
  const needsLookup = tool !== undefined && tool !== trace?.call?.tool;
  const definition = needsLookup ? catalog.factsForList(recipient).listing?.get(tool) : trace && origin.definition;
  // With the newest snapshot rejected, calls in flight are still filtered by the last one understood.
  const rules = snapshots.lastApplied;
  const viewerOf = (): TaskViewer => ({
    snapshot: snapshots.inForce?.snapshot,
    caller,
    tasks,
    facts: { now: Date.now(), ...catalog.factsForList(recipient) },
  });
  // An old list must not take the place of the definitions in force.
  if (!origin.isPast) catalog.learnFrom(message, recipient);
  if (!rules || (message.kind === "notification" && isForOthers(message, viewerOf))) return undefined;

  let text = withoutOwnMeta(message);
  if (message.kind === "response" && message.result) {
    if (trace?.call?.tool !== undefined) tasks.remember(message.result, caller, trace.call.tool);
    text = filterLists(text, message.result, viewerOf);
    const changed = filterInstructions(text, message.result, rules.snapshot, caller);
    if (changed) {
      text = changed.text;
      const call = trace?.call ?? {
        method: "supportedVersions" in message.result ? "server/discover" : "initialize",
        caller,
      };
      recorder.recordFindings(newTrace(call, rules, trace?.correlationId), [changed.mismatch]);
      catalog.noteChangedInstructions(changed.mismatch);
    }
  } else if (message.kind === "response" && trace?.call && revealsHidden(rules.snapshot, trace.call, message)) {
    text = notFound(message.id, trace.call).text;
  }

  const filtered = filterContent(message, text, {
    snapshot: rules.snapshot,
    tool,
    definition,
    isTaskOutput,
    rateLimits,
    caller,
  });
  if (filtered.findings.length > 0) {
    const method = message.kind === "response" ? RESULT_METHOD : message.method.slice(0, 128).toWellFormed();
    // The finding names the snapshot that filtered the message, which may be newer than the call's.
    recorder.recordFindings(
      newTrace(trace?.call ?? { method, tool, caller }, rules, trace?.correlationId),
      filtered.findings,
    );
  }
  return filtered.text && restoreAliases(message, filtered.text);
}
