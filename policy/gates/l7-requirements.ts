import type { Call } from "../call.ts";
import { durationMs } from "../compile/duration.ts";
import { enforcedPolicies } from "../enforcement.ts";
import { memo } from "../match/memo.ts";
import type { BoundPolicy, Requirements, Snapshot } from "../snapshot.ts";
import type { Match } from "./l7-match.ts";

function unmet(requirement: keyof Requirements, reason: string): Match {
  return { effect: "deny", ruleKind: "tool", field: `require.${requirement}`, reason };
}

const LISTS = ["images", "endpoints", "packages"] as const;
const UNPINNED = unmet("pinnedImage", "the server's image is not pinned by digest");
const DIRECT = unmet("gatewayOnly", "the call did not come through an MCPGateway");
const ANONYMOUS = unmet("auth", "the caller is anonymous, and a credential is required");

const stalenessLimitOf = memo(({ maxStaleness }: Requirements) => (maxStaleness ? durationMs(maxStaleness) : Infinity));

function unlistedMatch({ policyId, ruleSet }: BoundPolicy, { server }: Snapshot): Match | undefined {
  const part = server.unlisted?.find((found) => found.policyId === policyId)?.part;
  if (!part) return undefined;
  const { require = {} } = ruleSet;
  const own = `${part}s` as const;
  if (require[own]) return unmet(own, `the server's ${part} is not in require.${own}`);
  const others = LISTS.filter((list) => require[list]);
  if (!others[0])
    return unmet("pinnedImage", "the server has a package, which has no digest and is not in require.packages");
  return unmet(
    others[0],
    `the server has ${part === "package" ? "a" : "an"} ${part}, and only ${others.join(" and ")} are listed`,
  );
}

/** Why it must not even start: an image or a package would run with the server's Secrets, and an endpoint be sent them. */
export function originRefusal(snapshot: Snapshot): string | undefined {
  for (const policy of enforcedPolicies(snapshot)) {
    const unlisted = unlistedMatch(policy, snapshot);
    if (unlisted) return `${unlisted.reason} (${policy.source})`;
  }
  return undefined;
}

/** The first requirement that the server itself fails, whoever calls. */
export function unmetByServer(policy: BoundPolicy, snapshot: Snapshot): Match | undefined {
  const { require } = policy.ruleSet;
  if (!require) return undefined;
  if (require.pinnedImage && snapshot.server.hasUnpinnedImage) return UNPINNED;
  if ((snapshot.settings.maxStalenessMs ?? Infinity) > stalenessLimitOf(require))
    return unmet("maxStaleness", `the server's gateway.maxStaleness must be set, to at most ${require.maxStaleness}`);
  return unlistedMatch(policy, snapshot);
}

/** The same, with those on who calls. */
export function unmetByCaller(policy: BoundPolicy, { caller }: Call, snapshot: Snapshot): Match | undefined {
  return unmetByServer(policy, snapshot) ?? (policy.ruleSet.require?.auth && !caller ? ANONYMOUS : undefined);
}

/** The same, with those on the route, which the entry of a list does not have. */
export function unmetByCall(policy: BoundPolicy, call: Call, snapshot: Snapshot): Match | undefined {
  const isDirect = policy.ruleSet.require?.gatewayOnly && call.gateway === undefined;
  return unmetByCaller(policy, call, snapshot) ?? (isDirect ? DIRECT : undefined);
}
