import { isDeepStrictEqual } from "node:util";
import type { Guards } from "../../crds/guards.ts";
import type { Call, Check, Gate } from "../../policy/call.ts";
import { driftGate, stopsOnDrift } from "../../policy/gates/drift.ts";
import { pinGate, pinOf } from "../../policy/gates/pin.ts";
import { exposureGate } from "../../policy/gates/projection.ts";
import { schemaGate } from "../../policy/gates/schema.ts";
import { forTenant } from "../../policy/gates/subjects.ts";
import { firstMatch } from "../../policy/match/cached-globs.ts";
import { FULL_PREFIX } from "../../policy/match/digest.ts";
import { serverSource } from "../../policy/names.ts";
import type { Snapshot } from "../../policy/snapshot.ts";
import { type Prediction, mayDeny, ALLOWED, certain } from "./prediction.ts";
import { type Evidence, gotPast } from "./evidence.ts";
import { LACKS } from "./reads.ts";

/** A gate that needs what no log holds. It answers as it did then, if the part of the spec that it obeys is the same. */
interface UnloggedInputGate {
  gate: Gate;
  field: string;
  lacks: string;
  /** The gate itself, if it can be run on the definitions of `--tools`. */
  check?: Check;
  /** That part, with the caller if the answer hangs on it. Falsy if the gate cannot deny this call. */
  setting: (guards: Guards, call: Call, snapshot: Snapshot) => unknown;
}

/** The limits that cover a tool, if any do. */
export function limitsOn(guards: Guards | undefined, tool: string | undefined): Guards["rateLimits"] {
  const limits = guards?.rateLimits?.filter(({ tools }) => tool !== undefined && firstMatch(tools, tool) !== undefined);
  return limits?.length ? limits : undefined;
}

export const BUDGET = "how much room the rate limit would have had";

const TOOL_GATES: UnloggedInputGate[] = [
  {
    gate: "drift",
    check: driftGate,
    field: "capabilities",
    lacks: "the server's list of tools",
    setting: ({ capabilities }, _call, snapshot) => stopsOnDrift(snapshot) && capabilities,
  },
  {
    gate: "projection",
    check: exposureGate,
    field: "headers.exposure",
    lacks: LACKS.definition,
    setting: ({ headers }) => headers?.exposure?.onViolation !== "Warn" && headers?.exposure,
  },
  {
    gate: "pin",
    check: pinGate,
    field: "toolProjection.pins",
    lacks: LACKS.definition,
    setting: ({ toolProjection }, call, snapshot) =>
      toolProjection?.digestEnforcement === "Block" && pinOf(snapshot, call)?.digest,
  },
  {
    gate: "headers",
    field: "headers.paramValidation",
    lacks: "the call's headers",
    setting: ({ headers }) => headers?.paramValidation?.required,
  },
  {
    gate: "schema",
    check: schemaGate,
    field: "schemaValidation.arguments",
    lacks: LACKS.definition,
    setting: ({ schemaValidation }) => schemaValidation?.arguments === "Block",
  },
  {
    gate: "rate_limit",
    field: "rateLimits",
    lacks: BUDGET,
    // With no `auth`, everyone shares the budget that was the anonymous callers' own.
    setting: (guards, { tool, caller }, { auth }) =>
      limitsOn(guards, tool)?.map((limit) => [limit, limit.per !== "Server" && [caller, auth !== undefined]]),
  },
];

const URI = "the resource's URI";
const RESOURCE_GATES: UnloggedInputGate[] = [
  {
    gate: "access",
    field: "resourceAccess",
    lacks: URI,
    setting: ({ resourceAccess: rules }, { caller }) =>
      rules && [rules, forTenant(rules.tenants, caller), rules.grants && caller],
  },
  {
    gate: "withdrawal",
    field: "toolProjection.withdrawnResources",
    lacks: URI,
    setting: ({ toolProjection: all }, { caller }) => {
      const own = forTenant(all?.tenantOverrides, caller);
      const uris = [...(all?.withdrawnResources ?? []), ...(own?.withdrawnResources ?? [])];
      return uris.length > 0 && uris;
    },
  },
];
const NAMES_RESOURCES = /^(?:resources\/|subscriptions\/|completion\/)/;

/** A digest in the log settles a pin of the same form. */
function predictPinByLog(snapshot: Snapshot, { call, digest }: Evidence): Prediction | undefined {
  const pin = pinOf(snapshot, call);
  if (!pin || !digest || pin.digest.startsWith(FULL_PREFIX) !== digest.startsWith(FULL_PREFIX)) return undefined;
  const rule = { source: serverSource(snapshot.server.id), field: pin.field, pattern: call.tool };
  return pin.digest === digest ? ALLOWED : { effects: ["deny"], rule };
}

function predictGate(
  { gate, field, lacks, setting, check }: UnloggedInputGate,
  snapshot: Snapshot,
  evidence: Evidence,
): Prediction {
  const { call, callThen = call, before, verdict, definitions, concealed, now } = evidence;
  const wanted = snapshot.guards && setting(snapshot.guards, call, snapshot);
  if (!wanted) return ALLOWED;
  if (before?.guards && isDeepStrictEqual(wanted, setting(before.guards, callThen, before))) {
    if (gotPast(verdict, gate)) return ALLOWED;
    if (verdict.gate === gate) return { effects: ["deny"], rule: verdict.rule };
  }
  const byLog = gate === "pin" && predictPinByLog(snapshot, evidence);
  if (byLog) return byLog;
  const rule = { source: serverSource(snapshot.server.id), field };
  if (!check || !definitions) return mayDeny(rule, check && evidence.hadOtherDefinition ? LACKS.pastDefinition : lacks);
  if (gate === "schema" && concealed?.length !== 0) return mayDeny(rule, concealed ? LACKS.concealed : LACKS.arguments);
  return certain(check(snapshot, call, { now, ...definitions }, []));
}

/** What the gates say that need a tool's definition, a resource's URI, headers or a budget. */
export function predictUnloggedInputGates(snapshot: Snapshot, evidence: Evidence): Prediction[] {
  const { tool, prompt, method } = evidence.call;
  const isResource = prompt === undefined && NAMES_RESOURCES.test(method);
  const gates = tool === undefined ? (isResource ? RESOURCE_GATES : []) : TOOL_GATES;
  return gates.map((gate) => predictGate(gate, snapshot, evidence));
}
