import { API_FLAGS, API_USAGE, apiOf } from "../api.ts";
import { UsageError } from "../command.ts";
import { parseFlags } from "../flags.ts";
import { printable } from "../terminal.ts";

export const usage = `Usage: hangar unblock BLOCK... [OPTIONS]

Deletes blocks, quarantines and run-time withdrawals. "hangar block --list" prints their ids.

  BLOCK                  <name>.<namespace>, or a bare name in the operator's namespace
  -n, --namespace NAME   each BLOCK is a name in this namespace
${API_USAGE}`;

export async function execute(args: string[]): Promise<number> {
  const { values, positionals } = parseFlags(args, API_FLAGS);
  if (positionals.length === 0) throw new UsageError('name a block; "hangar block --list" prints them');
  const request = apiOf(values);
  for (const name of positionals) {
    const id = values.namespace ? `${name}.${values.namespace}` : name;
    await request("DELETE", `/blocks/${encodeURIComponent(id)}`);
    console.log(printable(`${id}: lifted`));
  }
  return 0;
}
