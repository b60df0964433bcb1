import { canonicalJson } from "../hash.ts";
import type { EgressDestination } from "../snapshot.ts";
import type { Containment } from "./containment.ts";
import { ANY_HOST, coversHost, GUARDED_RANGES, isRange } from "./hosts.ts";

/** Another layer's narrower rule must not open directly what this one would not. */
function opens(outer: string, inner: string, isProxied: boolean): boolean {
  if (isProxied && outer === ANY_HOST && isRange(inner)) return false;
  const isLeftOut = GUARDED_RANGES.some((guarded) => coversHost(guarded, inner) && !coversHost(guarded, outer));
  return !isLeftOut && coversHost(outer, inner);
}

function commonTarget(a: EgressDestination, b: EgressDestination, isProxied: boolean): EgressDestination | undefined {
  if (a.host !== undefined && b.host !== undefined) {
    if (opens(a.host, b.host, isProxied)) return { host: b.host };
    return opens(b.host, a.host, isProxied) ? { host: a.host } : undefined;
  }
  const isSame = a.service && a.service.name === b.service?.name && a.service.namespace === b.service.namespace;
  return isSame ? { service: a.service } : undefined;
}

function common(a: EgressDestination, b: EgressDestination, isProxied: boolean): EgressDestination[] {
  const target = commonTarget(a, b, isProxied);
  if (!target) return [];
  const ports = a.ports && b.ports ? a.ports.filter((port) => b.ports?.includes(port)) : (a.ports ?? b.ports);
  return ports?.length === 0 ? [] : [{ ...target, ...(ports && { ports }), ...(a.udp && b.udp && { udp: true }) }];
}

/** One entry for each target and protocol, so that a stack of layers never multiplies them. */
export function unitedDestinations(destinations: readonly EgressDestination[]): EgressDestination[] {
  const byTarget = Map.groupBy(destinations, ({ ports: _ports, ...target }) => canonicalJson(target));
  return [...byTarget.keys()].sort().map((key) => {
    const lists = (byTarget.get(key) ?? []).map(({ ports }) => ports);
    const ports = [...new Set(lists.flatMap((list) => list ?? []))].sort((a, b) => a - b);
    return { ...(JSON.parse(key) as EgressDestination), ...(!lists.includes(undefined) && { ports }) };
  });
}

/** What every enforced layer of a contained server allows. With the proxy, `*` is left to it and opens no address. */
export function allowedDestinations(
  { layers, closure: denyAllReason }: Containment,
  isProxied = false,
): EgressDestination[] {
  const [first, ...others] = layers.filter(({ mode }) => mode === "Enforce");
  if (!first || denyAllReason) return [];
  return others.reduce(
    (kept, { destinations }) =>
      unitedDestinations(kept.flatMap((a) => destinations.flatMap((b) => common(a, b, isProxied)))),
    unitedDestinations(first.destinations),
  );
}
