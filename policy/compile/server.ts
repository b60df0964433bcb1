import { isDeepStrictEqual } from "node:util";
import { type Guards, guardFields } from "../../crds/guards.ts";
import type { MCPServer } from "../../crds/server.ts";
import { isStdio } from "../../crds/transport.ts";
import { enforcesDefaultDeny, leftToDefault } from "../gates/l7-content.ts";
import { serverId, sourceOf } from "../names.ts";
import { quote } from "../quote.ts";
import type { Block, DenyAllReason, HashedSnapshot, Settings, Snapshot, TokenKeys } from "../snapshot.ts";
import { durationMs } from "./duration.ts";
import { cannotEnforce, type CompiledPolicy } from "./policy.ts";
import type { BaseImages, Namespace, Workload } from "./resources.ts";
import { hashedIfItFits, MAX_POLICIES_PER_SERVER, MAX_SNAPSHOT_BYTES, tooLarge } from "./size.ts";
import { denyAllReasonFor, mistakeDenyAllReasons } from "./mistakes.ts";
import { baseImageOf, runsOf, withUnmet } from "./requirements.ts";

export const ENFORCE_EGRESS_LABEL = "mcp-hangar.io/enforce-egress";

export function namespaceDenyAllReasons(namespace: Namespace | undefined): DenyAllReason[] {
  if (!namespace?.terminating) return [];
  const reason = `namespace ${quote(namespace.name)} is being deleted`;
  return [{ rule: { source: "default:namespace-terminating" }, reason }];
}

function* denyAllReasonsOf(
  server: MCPServer,
  policies: readonly CompiledPolicy[],
  namespace?: Namespace,
): Generator<DenyAllReason> {
  yield* namespaceDenyAllReasons(namespace);
  yield* mistakeDenyAllReasons(server);
  for (const { resource, inForce, mistake } of policies.filter(cannotEnforce)) {
    const earlier = inForce ? "its earlier rule set is in Audit mode" : "has no earlier rule set";
    const reason = `policy ${quote(resource.metadata.name)} does not compile and ${earlier}`;
    yield mistake ? denyAllReasonFor(resource, mistake) : { rule: { source: sourceOf(resource) }, reason };
  }
  // A guardrail is a floor under a team's own policy, never a stand-in for it.
  const own = policies.filter(({ resource }) => resource.kind === "MCPEgressPolicy");
  for (const name of [...new Set(server.spec.requiredPolicies)].sort()) {
    if (own.some(({ resource, inForce }) => inForce && resource.metadata.name === name)) continue;
    const reason = `required policy ${quote(name)} is missing or does not target this server`;
    yield { rule: { source: sourceOf(server), field: "requiredPolicies", pattern: name }, reason };
  }
  if (
    namespace?.labels[ENFORCE_EGRESS_LABEL] === "true" &&
    !own.some(({ inForce }) => inForce?.ruleSet.mode === "Enforce")
  ) {
    const reason = `namespace ${quote(namespace.name)} requires a policy in Enforce mode, and none applies to this server`;
    yield { rule: { source: "default:enforce-egress" }, reason };
  }
}

function settingsOf({ spec }: Workload): Settings {
  return {
    maxRequestBytes: spec.gateway.maxRequestBytes,
    callTimeoutMs: durationMs(spec.gateway.callTimeout),
    maxSessions: spec.gateway.maxSessions ?? (isStdio(spec) ? 64 : 10_000),
    ...(spec.gateway.maxStaleness && { maxStalenessMs: durationMs(spec.gateway.maxStaleness) }),
    allowedOrigins: [...new Set(spec.listener?.allowedOrigins?.map((origin) => origin.toLowerCase()))].sort(),
  };
}

function guardsOf({ spec }: MCPServer): Guards | undefined {
  const present = Object.entries(spec).filter(
    ([field, value]) => Object.hasOwn(guardFields, field) && value !== undefined,
  );
  return present.length > 0 ? Object.fromEntries(present) : undefined;
}

/** What the snapshots of servers and of MCPGateways have alike. */
export function baseOf(workload: Workload, tokenKeys: TokenKeys | undefined): Omit<Snapshot, "policies" | "closures"> {
  const { auth, listener } = workload.spec;
  return {
    format: 1,
    server: {
      id: serverId(workload),
      uid: workload.metadata.uid,
      ...(auth && listener?.publicURL && { publicURL: listener.publicURL }),
    },
    settings: settingsOf(workload),
    ...(auth && { auth, tokenKeys }),
  };
}

/** What bears on one server, besides its own spec. */
export interface ServerInputs {
  policies: readonly CompiledPolicy[];
  namespace?: Namespace;
  blocks: Block[];
  tokenKeys?: TokenKeys;
  gateways?: Snapshot["gateways"];
  brokerFields?: Pick<Snapshot, "broker" | "userCredential">;
  baseImages?: BaseImages;
}

export function compileServer(
  server: MCPServer,
  { policies, namespace, blocks, tokenKeys, gateways, brokerFields, baseImages }: ServerInputs,
  earlier?: HashedSnapshot,
): HashedSnapshot {
  const bound = policies.flatMap(({ inForce }) => inForce ?? []);
  const guards = guardsOf(server);
  const base = { ...baseOf(server, tokenKeys), ...(gateways && { gateways }), ...brokerFields };
  const rules: Snapshot = {
    ...base,
    policies: bound,
    closures: [...denyAllReasonsOf(server, policies, namespace)],
    ...(guards && { guards }),
    ...(bound.some(enforcesDefaultDeny) && leftToDefault(guards).length > 0 && { defaultDenyContent: true }),
    ...(blocks.length > 0 && { blocks }),
  };
  const snapshot = withUnmet(rules, runsOf(server.spec, baseImageOf(server.spec.package, baseImages)));
  // Comparing costs a fraction of hashing, and an edit leaves most of a namespace as it was.
  if (earlier && isDeepStrictEqual(earlier.snapshot, snapshot)) return { snapshotId: earlier.snapshotId, snapshot };
  const reason = `this server's rules are over the limit of ${MAX_POLICIES_PER_SERVER} policies or ${MAX_SNAPSHOT_BYTES} bytes`;
  return hashedIfItFits(snapshot) ?? tooLarge(snapshot, reason);
}
