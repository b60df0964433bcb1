import type { Compiler } from "../../control/compiler.ts";
import type { GatewayView } from "../../control/workload-view.ts";
import { serverId } from "../../policy/names.ts";
import { quote } from "../../policy/quote.ts";
import { say } from "../terminal.ts";

function collisionsOf({ collisions }: GatewayView): string[] {
  return collisions.map(
    ({ name, owner, losers }) =>
      `the flat name ${quote(name)} belongs to ${quote(owner)}, and not to ${losers.map(quote).join(", ")}`,
  );
}

/** Says each collision of flat names once, when it arises. */
export function announceCollisions(compiler: Compiler): void {
  let said = new Set<string>();
  compiler.on("compiled", () => {
    const lines = compiler
      .gateways()
      .flatMap((view) => collisionsOf(view).map((line) => `gateway ${serverId(view.resource)}: ${line}`));
    for (const line of lines) if (!said.has(line)) say(`warning: ${line}; set a prefix in spec.gatewayRefs`);
    said = new Set(lines);
  });
}
