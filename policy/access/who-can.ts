import type { Caller } from "../call.ts";
import { loadCel } from "../cel/load.cjs";
import { enforcedPolicies } from "../enforcement.ts";
import { rulesFor } from "../gates/l7-conditions.ts";
import { MODES } from "../modes.ts";
import type { Snapshot } from "../snapshot.ts";
import { type CallerSource, sourcesOf } from "./callers.ts";
import { type Access, accessTo, type Route, type ServerTools } from "./tool-access.ts";
import { UNNAMED } from "./unnamed.ts";

/**
 * How many callers are tried for one answer.
 * @limit Callers that `hangar who-can` tries. It then stops, says so and exits 1.
 */
const MAX_TRIED = 20_000;

/** What a caller may be, besides where they come from. */
export interface Traits {
  user?: string;
  groups: string[];
  tenant?: string;
  credential?: string;
}

export interface PermittedCallers {
  route: Route;
  source: CallerSource;
  traits: Traits;
  /** Any tenant will do, but they need one. */
  needsTenant: boolean;
  access: Access;
  /** Those among them who are refused. */
  except: Traits[];
}

const user = (id: string): Traits => ({ user: id, groups: [] });
const group = (name: string): Traits => ({ groups: [name] });
const tenant = (name: string): Traits => ({ tenant: name, groups: [] });
const keyOf = (traits: Traits): string =>
  JSON.stringify([traits.user, traits.groups.toSorted(), traits.tenant, traits.credential]);

function subject(text: string): Traits {
  return text.startsWith("group:") ? group(text.slice("group:".length)) : user(text.replace(/^user:/, ""));
}

/** Every user, group and tenant that the rules tell from the rest. */
function namedIn(snapshot: Snapshot, tool: string): Traits[] {
  const { guards, auth, blocks = [] } = snapshot;
  const literals = enforcedPolicies(snapshot)
    .flatMap(({ ruleSet }) => rulesFor(ruleSet, tool))
    .map(({ when }) => loadCel().conditionOf(when))
    .flatMap((condition) => (typeof condition === "string" ? [] : condition.callerLiterals));
  const blocked = blocks.flatMap(({ principals, tenants, credentials }) => {
    const subjects = principals?.map(subject) ?? [{ groups: [] }];
    const placed = tenants?.flatMap((name) => subjects.map((one) => ({ ...one, tenant: name }))) ?? subjects;
    return credentials?.flatMap((credential) => placed.map((one) => ({ ...one, credential }))) ?? placed;
  });
  return [
    ...(guards?.toolAccess?.grants ?? []).flatMap(({ subjects }) => subjects.map(subject)),
    ...(auth?.roleAssignments ?? []).map(({ principal }) => subject(principal)),
    ...Object.keys({ ...guards?.toolAccess?.tenants, ...guards?.toolProjection?.tenantOverrides }).map(tenant),
    ...blocked,
    ...literals.flatMap((text) => [user(text), group(text), tenant(text)]),
  ];
}

/** Nothing if no caller from the source could be both. */
function joined({ kind, caller, gives }: CallerSource, a: Traits, b: Traits): Traits | undefined {
  const differ = (one?: string, other?: string): boolean => one !== undefined && other !== undefined && one !== other;
  if (differ(a.user, b.user) || differ(a.tenant ?? caller?.tenant, b.tenant)) return undefined;
  if ((b.user !== undefined && !gives(b.user)) || !b.groups.every((name) => kind === "issuer" && gives(name)))
    return undefined;
  const ownTenant = caller?.tenant === undefined ? (a.tenant ?? b.tenant) : undefined;
  const [groups, credential] = [[...new Set([...a.groups, ...b.groups])], a.credential ?? b.credential];
  return { user: a.user ?? b.user, groups, tenant: ownTenant, credential };
}

/**
 * Starts from a caller whom no rule names, and follows each name that changes the judge's answer. So it finds
 * those who need two groups, such as one for a role and one for a grant, without trying every pair.
 */
function search(
  route: Route,
  source: CallerSource,
  named: Traits[],
  ask: (caller: Caller | undefined) => Access | undefined,
): PermittedCallers[] {
  const { caller: base, kind } = source;
  const isOpen = kind === "issuer" && base?.tenant === undefined;
  const needsTenant = isOpen && route.gateway !== undefined && !MODES[route.gateway.front.mode].servesTenantless;
  const accessOf = (traits: Traits): Access | undefined =>
    ask(
      base && {
        ...base,
        id: traits.user ?? base.id,
        credential: traits.credential ?? base.credential,
        groups: [...base.groups, ...traits.groups],
        tenant: traits.tenant ?? base.tenant ?? (needsTenant ? UNNAMED : undefined),
      },
    );
  const outcomeOf = ({ state, verdict }: Access): string =>
    JSON.stringify(state === "refused" ? [verdict.rule, verdict.reasons] : state);

  const found: PermittedCallers[] = [];
  const queue: Traits[] = [{ groups: [] }];
  const seen = new Set(queue.map(keyOf));
  for (const traits of queue) {
    const access = accessOf(traits);
    if (!access) break;
    const except: Traits[] = [];
    for (const more of kind === "issuer" || kind === "namespace" ? named : []) {
      const next = joined(source, traits, more);
      const then = next && accessOf(next);
      // Callers whose exceptions are not all known are left out.
      if (next && !then) return found;
      if (!next || !then || outcomeOf(then) === outcomeOf(access)) continue;
      if (then.state === "refused") except.push(more);
      if (!seen.has(keyOf(next)) && next.credential === undefined) queue.push(next);
      seen.add(keyOf(next));
    }
    if (access.state !== "refused") found.push({ route, source, traits, needsTenant, access, except });
  }
  return found;
}

function isWithin(narrow: Traits, wide: Traits): boolean {
  return (
    (wide.user ?? narrow.user) === narrow.user &&
    (wide.credential ?? narrow.credential) === narrow.credential &&
    (wide.tenant ?? narrow.tenant) === narrow.tenant &&
    wide.groups.every((name) => narrow.groups.includes(name))
  );
}

function covers(wide: PermittedCallers, { traits, access }: PermittedCallers): boolean {
  const isExcepted = wide.except.some((one) => isWithin(traits, one));
  return wide.access.state === access.state && isWithin(traits, wide.traits) && !isExcepted;
}

/** Those who may call the tool, by each route. `isComplete` is false if there were too many to try. */
export function whoCan(
  routes: readonly Route[],
  tool: string,
  known: ServerTools,
): { permitted: PermittedCallers[]; isComplete: boolean } {
  let tried = 0;
  const permitted = routes.flatMap((route) => {
    const all = [route.server, route.gateway ?? []].flat().flatMap((snapshot) => namedIn(snapshot, tool));
    const named = [...new Map(all.map((traits) => [keyOf(traits), traits])).values()];
    const ask = (caller: Caller | undefined): Access | undefined =>
      ++tried > MAX_TRIED ? undefined : accessTo(route, caller, tool, known);
    return sourcesOf((route.gateway ?? route.server).auth, known.now).flatMap((source) => {
      const found = search(route, source, named, ask);
      return found.filter((one) => !found.some((other) => other !== one && covers(other, one)));
    });
  });
  return { permitted, isComplete: tried <= MAX_TRIED };
}
