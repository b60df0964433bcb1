import { isDeepStrictEqual } from "node:util";
import { ADMITS_NOBODY, TOO_LARGE } from "../../policy/compile/size.ts";
import { quote } from "../../policy/quote.ts";
import type { Snapshot } from "../../policy/snapshot.ts";
import { invalid, isRefused, type AuthResult, type Refused } from "./result.ts";

// A request reaches a server by one of two routes: through an MCPGateway, with its assertion, or directly.

/** An assertion is verified once, on arrival. What it proved stands for as long as the MCPGateway stays joined. */
export function whileJoined(asserted: AuthResult, { gateways }: Snapshot): AuthResult {
  return isRefused(asserted) || gateways?.some((gateway) => isDeepStrictEqual(gateway, asserted.via?.gateway))
    ? asserted
    : invalid("the MCPGateway that made the assertion is no longer one that this server has joined");
}

/** A snapshot with no room for `auth` knows no credential. A caller is told that, and not that theirs is wrong. */
export function oversizeRefusal({ auth, closures: [denyAll] }: Snapshot): Refused | undefined {
  if (denyAll?.rule.source !== TOO_LARGE || !isDeepStrictEqual(auth, ADMITS_NOBODY)) return undefined;
  return { rule: "snapshot-too-large", reason: denyAll.reason };
}

/** Why the server takes no direct caller, if so. */
export function directRouteRefusal({ gateways, auth, policies }: Snapshot): Refused | undefined {
  const guardrail = policies.find(({ ruleSet }) => ruleSet.mode === "Enforce" && ruleSet.require?.gatewayOnly);
  if (!guardrail && (auth || !gateways)) return undefined;
  const cause = guardrail
    ? `${quote(guardrail.source)} sets require.gatewayOnly`
    : "it has spec.gatewayRefs and no spec.auth";
  return { rule: "gateway-only", reason: `this server is reached only through an MCPGateway, because ${cause}` };
}
