import { shown } from "../../crds/validate/suggest.ts";
import { CommandError, UsageError } from "../command.ts";
import { parseFlags } from "../flags.ts";
import { accessLines, obstacleTo, policyText } from "../learn/policy-text.ts";
import { allowedUse } from "../learn/usage.ts";
import { isError } from "../manifests/finding.ts";
import { loadManifests } from "../manifests/load.ts";
import { say } from "../terminal.ts";

export const usage = `Usage: hangar learn [--mode MODE] LOG...

Prints a policy for each server of a verdict log, which allows only the tools and hosts that were allowed there.
A LOG of - is standard input.

  --mode MODE   Audit (the default) or Enforce

Exit status: 0 if a policy was printed; 1 if not, as when no call was allowed; 2 for a wrong call.`;

export async function execute(args: string[]): Promise<number> {
  const { values, positionals } = parseFlags(args, { mode: { type: "string", default: "Audit" } });
  const { mode } = values;
  if (mode !== "Audit" && mode !== "Enforce") throw new UsageError(`--mode takes Audit or Enforce, not ${shown(mode)}`);
  const servers = await allowedUse(positionals);
  if (servers.size === 0) throw new CommandError("these logs show no allowed call, so there is nothing to learn from");

  const policies: string[] = [];
  for (const [server, use] of [...servers].sort(([a], [b]) => (a < b ? -1 : 1))) {
    if (!use.tools && !use.hosts) continue;
    for (const tool of use.tools?.keys() ?? []) {
      const obstacle = obstacleTo(tool);
      if (!obstacle) continue;
      say(`warning: the policy of ${server} does not allow the tool ${shown(tool)}: ${obstacle}`);
      use.tools?.delete(tool);
    }
    if (accessLines(use).length > 0)
      say(`warning: ${server} serves prompts or resources; add to its spec what the comment above its policy says`);
    const text = policyText(server, use, mode);
    const error = loadManifests({ texts: new Map([[server, text]]), findings: [] }).findings.find(isError);
    if (error)
      throw new CommandError(`no valid policy can be made for ${shown(server)}: ${error.field}: ${error.message}`);
    policies.push(text);
  }
  console.log(policies.join("\n---\n"));
  return 0;
}
