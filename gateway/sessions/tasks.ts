import { isObject, type JsonObject } from "../../lib/mcp/json.ts";
import type { Caller } from "../../policy/call.ts";
import { principalKey } from "../../policy/principal.ts";
import { RunningTasks } from "./running-tasks.ts";

/** @limit Tasks that a replica remembers, of all callers together. It forgets the oldest. */
export const REMEMBERED_TASKS = 50_000;
const MAX_TASK_ID_LENGTH = 1024;

export function createdTaskId(result: JsonObject): string | undefined {
  const id = result.resultType === "task" ? result.taskId : isObject(result.task) ? result.task.taskId : undefined;
  return typeof id === "string" && id.length <= MAX_TASK_ID_LENGTH ? id : undefined;
}

/** Who started each task, and with which tool. The server sees only the sidecar, so it cannot tell callers apart. */
export class Tasks {
  readonly running = new RunningTasks();
  readonly #tools = new Map<string, string>();

  /** Remembers the task, if the result of this tool call announces one. */
  remember(result: JsonObject, caller: Caller | undefined, tool: string): void {
    const taskId = createdTaskId(result);
    if (taskId === undefined) return;
    if (this.#tools.size >= REMEMBERED_TASKS) this.#tools.delete(this.#tools.keys().next().value ?? "");
    this.#tools.set(`${principalKey(caller)}\n${taskId}`, tool);
  }

  /** The tool that started the task, if this caller did. */
  toolOf(taskId: unknown, caller: Caller | undefined): string | undefined {
    return typeof taskId === "string" ? this.#tools.get(`${principalKey(caller)}\n${taskId}`) : undefined;
  }
}
