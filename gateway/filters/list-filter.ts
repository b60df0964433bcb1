import type { ListKind } from "../../lib/mcp/client/paginate.ts";
import { editAt, keepItems, setAt } from "../../lib/mcp/json-edit.ts";
import { isObject, type JsonObject, numberOrNaN } from "../../lib/mcp/json.ts";
import { MAX_NAME_LENGTH, MAX_URI_LENGTH } from "../../lib/mcp/protocol.ts";
import type { Caller, Facts, Tool } from "../../policy/call.ts";
import { isListed } from "../../policy/judge.ts";
import type { Snapshot } from "../../policy/snapshot.ts";
import type { Tasks } from "../sessions/tasks.ts";

/**
 * How long a client may cache a filtered list, and so how late it may see a change of policy.
 * @limit How long a client may cache a list. A cacheable list is also marked private.
 */
const MAX_LIST_TTL_MS = 5000;

/** Who is looking, and under which rules. With no snapshot nothing is shown. */
export interface Viewer {
  snapshot: Snapshot | undefined;
  caller: Caller | undefined;
  facts: Facts;
}

export type TaskViewer = Viewer & { tasks: Tasks };

function isText(value: unknown, maxLength: number): value is string {
  return typeof value === "string" && value.length <= maxLength;
}

export function showsTool({ snapshot, caller, facts }: Viewer, tool: JsonObject): boolean {
  if (!snapshot || !isText(tool.name, MAX_NAME_LENGTH)) return false;
  return isListed(snapshot, { method: "tools/list", tool: tool.name, caller }, { ...facts, tool: tool as Tool });
}

function showsPrompt({ snapshot, caller, facts }: Viewer, name: unknown): boolean {
  return (
    snapshot !== undefined &&
    isText(name, MAX_NAME_LENGTH) &&
    isListed(snapshot, { method: "prompts/list", prompt: name, caller }, facts)
  );
}

export function showsResource({ snapshot, caller, facts }: Viewer, uri: unknown): boolean {
  return (
    snapshot !== undefined &&
    isText(uri, MAX_URI_LENGTH) &&
    isListed(snapshot, { method: "resources/list", uris: [uri], caller }, facts)
  );
}

export function showsTask({ snapshot, caller, tasks }: Omit<TaskViewer, "facts">, taskId: unknown): boolean {
  return snapshot !== undefined && (!snapshot.auth || tasks.toolOf(taskId, caller) !== undefined);
}

export const SHOWS_ENTRY: Record<ListKind, (viewer: Viewer, entry: JsonObject) => boolean> = {
  tools: showsTool,
  prompts: (viewer, { name }) => showsPrompt(viewer, name),
  resources: (viewer, { uri }) => showsResource(viewer, uri),
  resourceTemplates: (viewer, { uriTemplate }) => showsResource(viewer, uriTemplate),
};

const LISTS: Record<string, (viewer: TaskViewer, entry: JsonObject) => boolean> = {
  ...SHOWS_ENTRY,
  tasks: (viewer, { taskId }) => showsTask(viewer, taskId),
};

/** A list is known by its shape, not by the request that it seems to answer, so no confusion of ids gets one past. */
export function filterLists(text: string, result: JsonObject, viewerOf: () => TaskViewer): string {
  let filtered = text;
  let isList = false;
  for (const field in LISTS) {
    const entries = result[field];
    if (!Array.isArray(entries)) continue;
    isList = true;
    const viewer = viewerOf();
    const isShown = entries.map((entry: unknown) => isObject(entry) && LISTS[field]?.(viewer, entry));
    if (!isShown.every(Boolean))
      filtered = editAt(filtered, ["result", field], (array) => keepItems(array, (index) => isShown[index] === true));
  }
  if (result.cacheScope === "public" && (isList || viewerOf().snapshot?.auth))
    filtered = setAt(filtered, ["result", "cacheScope"], "private");
  return isList && result.ttlMs !== undefined && !(numberOrNaN(result.ttlMs) <= MAX_LIST_TTL_MS)
    ? setAt(filtered, ["result", "ttlMs"], MAX_LIST_TTL_MS)
    : filtered;
}
