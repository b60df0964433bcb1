import { advice, shown } from "../../crds/validate/suggest.ts";
import { isObject } from "../../lib/mcp/json.ts";
import { API_FLAGS, API_USAGE, type ApiClient, apiOf } from "../api.ts";
import { type ApprovalRecord, approvalDetail, approvalTable } from "../approvals/text.ts";
import { CommandError, UsageError } from "../command.ts";
import { fullServerId, OUTPUT_FLAG, parseFlags, wantsJson } from "../flags.ts";
import { printable, printJson } from "../terminal.ts";

export const usage = `Usage: hangar approvals [list] [--state STATE] [--server ID] [OPTIONS]
       hangar approvals show ID [OPTIONS]
       hangar approvals approve ID [--reason TEXT] [OPTIONS]
       hangar approvals deny ID --reason TEXT [OPTIONS]

Lists the calls that wait for a person, and decides on them as the user whom the token proves.

  --state STATE          pending (the default), approved, denied, expired or all
  --server ID            <name>.<namespace>; a bare name is in default
  --reason TEXT          for the record; the caller is shown the reason for a denial
  -o, --output FORMAT    text (the default) or json
${API_USAGE}`;

const STATES = ["pending", "approved", "denied", "expired", "all"];
const OWN_FLAGS = { state: { type: "string" }, server: { type: "string" }, reason: { type: "string" } } as const;
const FLAGS_OF_ACTION = new Map([
  ["list", ["state", "server"]],
  ["show", []],
  ["approve", ["reason"]],
  ["deny", ["reason"]],
]);

interface Printed {
  json: unknown;
  text: string;
}

const isRecord = (answer: unknown): answer is ApprovalRecord =>
  isObject(answer) && typeof answer.approval_id === "string" && typeof answer.arguments_json === "string";

async function list(request: ApiClient, state = "pending", server?: string): Promise<Printed> {
  if (!STATES.includes(state)) throw new UsageError(`${shown(state)} is not a state; ${advice(state, STATES)}`);
  const answer = await request.list("/approvals", { state, ...(server && { provider_id: fullServerId(server) }) });
  if (!answer?.every(isRecord)) {
    throw new CommandError("the answer is not a list of approvals; check --api");
  }
  const none = state === "all" ? "No approvals." : `No ${state} approvals.`;
  return { json: answer, text: answer.length > 0 ? approvalTable(answer) : none };
}

async function show(request: ApiClient, id: string): Promise<Printed> {
  const answer = await request("GET", `/approvals/${id}`);
  if (!isRecord(answer)) throw new CommandError("the answer is not an approval; check --api");
  return { json: answer, text: approvalDetail(answer) };
}

async function resolve(request: ApiClient, id: string, decision: string, reason?: string): Promise<Printed> {
  const answer = await request("POST", `/approvals/${id}/resolve`, { decision, reason });
  if (!isObject(answer) || typeof answer.state !== "string") {
    throw new CommandError("the answer is not a decision; check --api");
  }
  return { json: answer, text: printable(`${id}: ${answer.state}`) };
}

function idOf(action: string, [id, extra]: string[]): string {
  if (id === undefined || extra !== undefined) {
    throw new UsageError(`${action} takes one id; "hangar approvals" prints them`);
  }
  if (!/^[\w-]{1,253}$/.test(id)) throw new UsageError(`${shown(id)} is not an approval's id`);
  return id;
}

export async function execute(args: string[]): Promise<number> {
  const { api, token } = API_FLAGS;
  const { values, positionals } = parseFlags(args, { api, token, ...OWN_FLAGS, ...OUTPUT_FLAG });
  const [action = "list", ...words] = positionals;
  const taken = FLAGS_OF_ACTION.get(action);
  if (!taken) throw new UsageError(`${shown(action)} is not an action; ${advice(action, [...FLAGS_OF_ACTION.keys()])}`);
  const extra = Object.keys(OWN_FLAGS).find((flag) => flag in values && !taken.includes(flag));
  if (extra) throw new UsageError(`${action} takes no --${extra}`);
  if (action === "list" && words.length > 0) throw new UsageError('list takes no id; use "hangar approvals show ID"');
  const id = action === "list" ? undefined : idOf(action, words);
  if (action === "deny" && !values.reason?.trim()) throw new UsageError("tell the caller why, with --reason TEXT");
  const asJson = wantsJson(values.output);
  const request = apiOf(values);

  const { json, text } = await (id === undefined
    ? list(request, values.state, values.server)
    : action === "show"
      ? show(request, id)
      : resolve(request, id, action, values.reason));
  if (asJson) printJson(json);
  else console.log(text);
  return 0;
}
