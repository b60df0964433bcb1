import type { Cause } from "../../../control/summarize/conditions.ts";
import { quote } from "../../../policy/quote.ts";
import type { HttpRoute, ParentRef } from "../../manifests/http-route.ts";

export const ACCEPTED = "Accepted";
const REQUIRED = [ACCEPTED, "ResolvedRefs"];
/** A controller that sets this has dropped some of the rules. */
const PARTLY_INVALID = "PartiallyInvalid";

export const PENDING: Cause = { reason: "Pending", message: "the HTTPRoute has just been written" };

/** What the Gateways' controllers say of the route as it is now. A refusal comes before a missing answer. */
export function answerTo({ metadata, spec, status }: HttpRoute): Cause {
  const idOf = ({ namespace = metadata.namespace, name, sectionName, port }: ParentRef): string =>
    [namespace, name, sectionName, port].filter(Boolean).join("/");
  const parents = spec.parentRefs.map(idOf).map((id) => ({
    gateway: `Gateway ${quote(id)}`,
    conditions: (status?.parents ?? [])
      .flatMap(({ parentRef, conditions = [] }) => (idOf(parentRef) === id ? conditions : []))
      .filter(({ observedGeneration = metadata.generation }) => observedGeneration === metadata.generation),
  }));
  for (const { gateway, conditions } of parents) {
    const refusal = conditions.find(({ type, status: holds }) =>
      holds === "True" ? type === PARTLY_INVALID : holds === "False" && REQUIRED.includes(type),
    );
    if (!refusal) continue;
    const said = `${refusal.type}=${refusal.status} (${refusal.reason})`;
    const message = `${gateway} says ${said}${refusal.message ? `: ${refusal.message}` : ""}`;
    if (refusal.type === PARTLY_INVALID) return { reason: PARTLY_INVALID, message };
    return { reason: refusal.type === ACCEPTED ? "NotAccepted" : "NotResolvedRefs", message };
  }
  const silent = parents.find(({ conditions }) =>
    REQUIRED.some((type) => !conditions.some((found) => found.type === type && found.status === "True")),
  );
  if (!silent) return { reason: ACCEPTED, message: "each Gateway says Accepted and ResolvedRefs" };
  const advice = "if this lasts, check that it exists and that its controller runs";
  return { ...PENDING, message: `${silent.gateway} has not answered for HTTPRoute ${quote(metadata.name)}; ${advice}` };
}

/** Its first rule is for the URL's own path. A route that someone else has labelled as ours may have any shape. */
export function urlOf({ spec }: HttpRoute): string {
  const [rule] = (spec.rules ?? []) as { matches?: { path?: { value?: string } }[] }[];
  return `${spec.hostnames?.[0]}${rule?.matches?.[0]?.path?.value}`;
}

function sharesListener(one: HttpRoute, other: HttpRoute): boolean {
  const overlap = (a: unknown, b: unknown): boolean => a === undefined || b === undefined || a === b;
  return one.spec.parentRefs.some((a) =>
    other.spec.parentRefs?.some(
      (b) =>
        a.name === b.name &&
        (a.namespace ?? one.metadata.namespace) === (b.namespace ?? other.metadata.namespace) &&
        overlap(a.sectionName, b.sectionName) &&
        overlap(a.port, b.port),
    ),
  );
}

/** A Gateway accepts both of two routes with one URL, and sends all to the older, or else to the first by name. */
export function urlConflict(route: HttpRoute, all: readonly HttpRoute[]): Cause | undefined {
  const nameOf = ({ metadata }: HttpRoute): string => `${metadata.namespace}/${metadata.name}`;
  const rankOf = (one: HttpRoute): string => `${one.metadata.creationTimestamp} ${nameOf(one)}`;
  const older = all.find(
    (other) =>
      urlOf(other) === urlOf(route) &&
      rankOf(other) < rankOf(route) &&
      sharesListener(route, other) &&
      answerTo(other).reason === ACCEPTED,
  );
  const advice = "change listener.publicURL on one of them";
  return (
    older && {
      reason: "URLTaken",
      message: `the older HTTPRoute ${quote(nameOf(older))} gets this URL's requests; ${advice}`,
    }
  );
}
