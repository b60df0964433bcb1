import { MAX_NAME_LENGTH } from "../../lib/mcp/protocol.ts";
import { secretsIn } from "../../policy/match/secrets.ts";

/** @limit Listed tools that get their own value of the metrics' label tool. Any other is (other). */
const MAX_LABELLED_TOOLS = 1000;
const OTHER_TOOL_LABEL = "(other)";

/** Whether a name from the server may go into a report or a label. */
export function isPrintableName(name: string): boolean {
  return name !== "" && name.length <= MAX_NAME_LENGTH && name.isWellFormed() && secretsIn(name).length === 0;
}

/** Only a name that the server has listed labels a metric. Otherwise a caller could make series by making up names. */
export class ToolLabels {
  readonly #listed = new Set<string | undefined>();

  add(name: string): void {
    if (!this.#listed.has(name) && this.#listed.size < MAX_LABELLED_TOOLS && isPrintableName(name))
      this.#listed.add(name);
  }

  labelOf(name: string | undefined): string {
    return (this.#listed.has(name) && name) || OTHER_TOOL_LABEL;
  }
}
