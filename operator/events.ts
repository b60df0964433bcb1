import type { EventReason } from "../control/summarize/reasons.ts";
import type { ControlPlane } from "../control/control-plane.ts";
import { API_VERSION } from "../crds/common.ts";
import type { MCPServer } from "../crds/server.ts";
import type { VersionedSnapshot, VerdictCount } from "../lib/channel/messages.ts";
import { enforcedPolicies, whyUnenforced } from "../policy/enforcement.ts";
import { parseSource, serverId } from "../policy/names.ts";
import { quote } from "../policy/quote.ts";
import type { Block, BoundPolicy, Snapshot } from "../policy/snapshot.ts";
import type { EventRecorder, Occurrence, Regarding } from "./kube/event-recorder.ts";
import { NAMING } from "./manifests/metadata.ts";
import type { Locks } from "./packages/locks.ts";
import type { Upgrade } from "./upgrade/upgrade.ts";
import { HOLD_ENDS } from "./upgrade/stages.ts";

const MAX_SUBJECT_LENGTH = 128;
const REFUSALS = new Map<EventReason, { action: string; verb: string }>([
  ["EgressPolicyEnforced", { action: "Deny", verb: "Denied" }],
  ["EgressPolicyViolationObserved", { action: "Observe", verb: "Would have denied" }],
  ["ToolCallRefused", { action: "Deny", verb: "Refused" }],
  ["DigestMismatchEvent", { action: "CheckDigest", verb: "Found a digest mismatch in" }],
  ["CapabilityViolationDetected", { action: "CheckCapabilities", verb: "Found capability drift in" }],
  ["SchemaViolationObserved", { action: "CheckSchema", verb: "Found a schema violation in" }],
  ["ToolResultFiltered", { action: "FilterResult", verb: "Screened the result of" }],
  ["EgressConnectionRefused", { action: "Deny", verb: "Refused" }],
  ["EgressConnectionClosed", { action: "Cut", verb: "Cut" }],
]);

/** Words an Event, given what to call the server. */
type Wording = (server: string) => Occurrence | undefined;

function regarding(kind: string, { namespace, name, uid }: Omit<Regarding, "apiVersion" | "kind">): Regarding {
  return { apiVersion: API_VERSION, kind, namespace, name, uid };
}

function regardingBound({ source, uid }: BoundPolicy | Block): Regarding {
  const { kind, ...address } = parseSource(source);
  return regarding(kind, { ...address, uid });
}

function change(reason: EventReason, what: string, server: string, detail: string): Occurrence {
  const note = `${what} server ${quote(server)}${detail}`;
  return { type: "Normal", reason, action: "Publish", note, summary: `${what} more servers${detail}`, count: 1 };
}

function policyChange(reason: EventReason, verb: string, { source, policyId, ruleSet }: BoundPolicy): Wording {
  const { namespace, name } = parseSource(source);
  const what = `${namespace ? "Policy" : "Guardrail"} ${quote(name)} (${ruleSet.mode}, default ${ruleSet.defaultAction}) ${verb}`;
  return (server) => change(reason, what, server, `; policy_id=${policyId}`);
}

/** The server has lost its last enforced policy, or whatever else kept it from being unenforced. */
function lossOfEnforcement(before: Snapshot, after: Snapshot): Occurrence | undefined {
  const [last] = enforcedPolicies(after).length === 0 ? enforcedPolicies(before) : [];
  const unenforced = whyUnenforced(after);
  if (!last && (!unenforced || whyUnenforced(before))) return undefined;
  const summary = last ? "The server lost its last enforced policy" : "The server's calls were limited until now";
  const effect =
    unenforced ?? (after.closures.length > 0 ? "every call is denied" : "only toolAccess limits its calls");
  const note = `${summary}${last ? `, ${last.source}; policy_id=${last.policyId}` : ""}; ${effect}`;
  return { type: "Warning", reason: "EnforcementLost", action: "Publish", note, summary, count: 1 };
}

/** A snapshot that was stored before an upgrade may hold the reason of a fleet-wide block. */
function blockChange(reason: EventReason, verb: string, block: Block, { metadata }: MCPServer): Wording {
  const { namespace, name } = parseSource(block.source);
  const why = block.reason && namespace === metadata.namespace ? `; reason ${quote(block.reason)}` : "";
  return (server) => change(reason, `Block ${quote(`${name}.${namespace}`)} ${verb}`, server, why);
}

function refusal(place: string, verdicts: VerdictCount, isConnection = false): Occurrence | undefined {
  const eventType = verdicts.eventType as EventReason;
  const { subject, rule, reason, policyId, count } = verdicts;
  const wording = REFUSALS.get(eventType);
  if (!wording) return undefined;
  const id = policyId ? `; policy_id=${policyId}` : "";
  const origin = [rule.source, rule.field, rule.pattern && quote(rule.pattern)].filter(Boolean).join(" ");
  const what = `${isConnection ? "a connection to " : ""}${quote(subject.slice(0, MAX_SUBJECT_LENGTH))}`;
  // The id comes before the parts of any length, since a long note is cut.
  const note = `${wording.verb} ${what} ${isConnection ? "from" : "on"} ${place}${id}; rule ${origin}; ${reason}`;
  return {
    type: "Warning",
    reason: eventType,
    action: wording.action,
    note: note.replace(/\p{C}/gu, "?"),
    summary: `${wording.verb} other ${isConnection ? "connections" : "calls"}, which the verdict log names${id}`,
    count,
  };
}

export function recordUpgradeEvents(upgrade: Upgrade, recorder: EventRecorder): void {
  upgrade.on("held", ({ kind, metadata }, reason) => {
    const note = `This ${NAMING[kind].noun} keeps its earlier sidecar ${HOLD_ENDS[reason]}`;
    recorder.record(regarding(kind, metadata), {
      type: "Normal",
      reason,
      action: "Upgrade",
      note,
      summary: note,
      count: 1,
    });
  });
  upgrade.on("halted", ({ kind, metadata }, cause) => {
    const summary = `The upgrade of sidecars is halted at this ${NAMING[kind].noun}`;
    recorder.record(regarding(kind, metadata), {
      type: "Warning",
      reason: "UpgradeHalted",
      action: "Upgrade",
      note: `${summary}: ${cause}`,
      summary,
      count: 1,
    });
  });
}

export function recordLockEvents(locks: Locks, recorder: EventRecorder): void {
  locks.on("failed", ({ kind, metadata }, note) => {
    const occurrence = {
      reason: "LockFailed",
      action: "Lock",
      note,
      summary: "The package cannot be locked",
      count: 1,
    } as const;
    recorder.record(regarding(kind, metadata), { type: "Warning", ...occurrence });
  });
}

/** Makes Events of what the control plane publishes and of what sidecars refuse, on the server and on the rule's source. */
export function recordControlEvents(
  { compiler, sidecars, proxies }: Pick<ControlPlane, "compiler" | "sidecars" | "proxies">,
  recorder: EventRecorder,
): void {
  const record = (server: MCPServer, wording: Wording, bound?: BoundPolicy | Block): void => {
    const { name, namespace } = server.metadata;
    for (const object of [regarding(server.kind, server.metadata), ...(bound ? [regardingBound(bound)] : [])]) {
      const occurrence = wording(object.namespace === namespace ? name : serverId(server));
      if (occurrence) recorder.record(object, occurrence);
    }
  };

  compiler.on("published", (server, { snapshot }: VersionedSnapshot, previous) => {
    const [before, after] = [previous?.snapshot.policies ?? [], snapshot.policies];
    for (const policy of without(before, after, ({ uid }) => uid))
      record(server, policyChange("EgressPolicyCleared", "cleared from", policy), policy);
    for (const policy of without(after, before, ({ uid, policyId }) => uid + policyId))
      record(server, policyChange("EgressPolicySet", "set for", policy), policy);
    if (previous) record(server, () => lossOfEnforcement(previous.snapshot, snapshot));

    const [blocked, blocking] = [previous?.snapshot.blocks ?? [], snapshot.blocks ?? []];
    for (const block of without(blocked, blocking, ({ uid }) => uid))
      record(server, blockChange("BlockLifted", "lifted from", block, server), block);
    for (const block of without(blocking, blocked, ({ uid, generation }) => `${uid}/${generation}`))
      record(server, blockChange("BlockSet", "set for", block, server), block);
  });

  const recordRefusals = (server: MCPServer, counts: VerdictCount[], isConnection = false): void => {
    // Only what applies to this server, whatever its sidecar says.
    const snapshot = compiler.server(server.metadata.namespace, server.metadata.uid)?.wanted.snapshot;
    const applying = [...(snapshot?.policies ?? []), ...(snapshot?.blocks ?? [])];
    for (const verdicts of counts) {
      const bound = applying.find(({ source }) => source === verdicts.rule.source);
      record(server, (name) => refusal(`server ${quote(name)}`, verdicts, isConnection), bound);
    }
  };
  sidecars.on("refusals", recordRefusals);
  proxies?.on("refusals", (server, counts) => recordRefusals(server, counts, true));

  sidecars.on("gatewayRefusals", ({ kind, metadata }, counts) => {
    for (const occurrence of counts.flatMap((verdicts) => refusal(`${kind} ${quote(metadata.name)}`, verdicts) ?? []))
      recorder.record(regarding(kind, metadata), occurrence);
  });
}

function without<T>(items: readonly T[], others: readonly T[], idOf: (item: T) => string): T[] {
  const known = new Set(others.map(idOf));
  return items.filter((item) => !known.has(idOf(item)));
}
