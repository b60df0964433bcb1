import { payloadOf } from "../../lib/mcp/payload.ts";
import { judgePolicy } from "../../policy/gates/l7.ts";
import { policy, snapshotOf } from "./manifests.ts";

export const withRule = (when, rest = {}) =>
  policy("p", { defaultAction: "Allow", rules: [{ name: "r", when, ...rest }] });

/** What one policy says of a call of the tool `t`. */
export function verdictOn(resource, args, { definition, ...call }: any = {}) {
  const snapshot = snapshotOf({ policies: [resource] });
  const whole = { method: "tools/call", tool: "t", arguments: args, payload: payloadOf(JSON.stringify(args)), ...call };
  return judgePolicy(snapshot.policies[0], whole, { now: 0, tool: definition }, snapshot);
}

export const effect = (when, args, call?) => verdictOn(withRule(when), args, call).effect;
