import { isDeepStrictEqual } from "node:util";
import { KINDS, type KindName } from "../../crds/kinds.ts";
import { CONTAINS_NOTHING } from "../../crds/network.ts";
import { NO_VALUE, opensIfNull } from "../../crds/mistakes/nulls.ts";
import { placeOf } from "../../crds/mistakes/places.ts";
import { GLOB_PLACES, isAllowList, opensAt, textSlipsAt } from "../../crds/mistakes/texts.ts";
import { brokenRules } from "../../crds/validate/rules.ts";
import {
  type SchemaField,
  type FieldProblem,
  fieldsOf,
  isRecord,
  type Path,
  type Schema,
  withDefaults,
} from "../../crds/schema.ts";
import { matchesNothing } from "../match/glob.ts";
import { memo } from "../match/memo.ts";
import { sourceOf } from "../names.ts";
import { quote } from "../quote.ts";
import type { DenyAllReason } from "../snapshot.ts";
import type { Workload } from "./resources.ts";
import { formatPath } from "./rule-set.ts";

// A slip is valid in form, and does less than it seems to. One that opens something is never served.

export const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";
const MAX_SHOWN = 120;

export interface Slip extends FieldProblem {
  opens: boolean;
  /** A stored resource with it is still served. */
  isKept?: boolean;
}

interface Written {
  kind: KindName;
  metadata: { name: string; namespace: string; annotations?: Record<string, string> };
  spec: unknown;
}

const LEFT_OUT = "has no value, so it counts as left out, not as empty; give it one, or delete the line";
const EMPTY_GLOB = "can match no name; write a range from low to high, as in [a-z]";

function shortened(text: string): string {
  return text.length > MAX_SHOWN ? `${text.slice(0, MAX_SHOWN).toWellFormed()}...` : text.toWellFormed();
}

function schemaOf(kind: KindName): Schema {
  return KINDS[kind].spec as Schema;
}

function isPolicy(kind: KindName): boolean {
  return kind === "MCPEgressPolicy" || kind === "MCPClusterEgressPolicy";
}

function* slipsAt(kind: KindName, { value, path }: SchemaField): Generator<Slip> {
  const place = placeOf(schemaOf(kind), path);
  const at = ["spec", ...path];
  if (value === null) {
    const opens = opensIfNull(kind, place);
    yield { path: at, message: opens ? NO_VALUE : LEFT_OUT, opens };
  }
  const texts = [place.endsWith("*") && path.at(-1), value].filter((text) => typeof text === "string");
  for (const written of texts) {
    const slips = textSlipsAt(place).filter(({ text, unless }) => text.test(written) && !unless?.test(written));
    const slip = slips.find((each) => opensAt(each, place)) ?? slips[0];
    const shown = (): string => quote(shortened(written));
    if (slip)
      yield {
        path: at,
        message: `${shown()} ${slip.advice}`,
        opens: opensAt(slip, place),
        isKept: slip.keptAt?.test(place),
      };
    // In a policy, such a glob does not compile.
    else if (!isPolicy(kind) && GLOB_PLACES.test(place) && matchesNothing(written))
      yield { path: at, message: `the glob ${shown()} ${EMPTY_GLOB}`, opens: !isAllowList(place) };
  }
}

/** Takes the spec as it was written, nulls and all. */
export function slipsIn(kind: KindName, spec: unknown): Slip[] {
  return [...fieldsOf(schemaOf(kind), spec)].flatMap((field) => [...slipsAt(kind, field)]);
}

function valueAt(root: unknown, path: Path): unknown {
  const step = (value: unknown, key: string | number): unknown =>
    typeof value === "object" && value !== null && Object.hasOwn(value, key) ? Reflect.get(value, key) : undefined;
  return path.reduce(step, root);
}

function lastAppliedSpec({ metadata }: Written): unknown {
  try {
    return valueAt(JSON.parse(metadata.annotations?.[LAST_APPLIED] ?? "{}"), ["spec"]);
  } catch {
    return undefined;
  }
}

/** `kubectl apply` drops a null before the API server sees it, and keeps it only in its annotation. */
export function appliedNulls(resource: Written): FieldProblem[] {
  const { kind, spec } = resource;
  const isStillLeftOut = ({ schema, path }: SchemaField): boolean =>
    isRecord(valueAt(spec, path.slice(0, -1))) &&
    isDeepStrictEqual(valueAt(spec, path), withDefaults(schema, schema.default));
  return [...fieldsOf(schemaOf(kind), lastAppliedSpec(resource))]
    .filter(({ value, path }) => value === null && opensIfNull(kind, placeOf(schemaOf(kind), path)))
    .filter(isStillLeftOut)
    .map(({ path }) => ({ path: ["spec", ...path], message: `as last applied by kubectl, it ${NO_VALUE}` }));
}

/** The slips that open something, in a resource that an API server has admitted under any version of its CRD. */
export const openingSlipsOf = memo((resource: Written): Omit<Slip, "opens">[] => {
  const { kind, spec } = resource;
  const network = isPolicy(kind)
    ? brokenRules({ schema: schemaOf(kind), value: spec, path: ["spec"] }, CONTAINS_NOTHING)
    : [];
  return [...appliedNulls(resource), ...slipsIn(kind, spec).filter(({ opens }) => opens), ...network];
});

/** Where the first slip is, and what to write. */
export function describeMistake(resource: Written): string | undefined {
  const [slip] = openingSlipsOf(resource);
  return slip && `${shortened(formatPath(slip.path))}: ${slip.message}`;
}

/** Nobody can tell what the author meant, so every call is denied until the resource is corrected. */
export function slipDenyAllReason(resource: Written, { path, message }: FieldProblem): DenyAllReason {
  const source = sourceOf(resource);
  const field = shortened(formatPath(path.slice(1)));
  return { rule: { source, field }, reason: `${source} must be corrected: spec.${field}: ${message}` };
}

export function slipDenyAllReasons(workload: Workload): DenyAllReason[] {
  return openingSlipsOf(workload)
    .filter(({ isKept }) => !isKept)
    .slice(0, 1)
    .map((slip) => slipDenyAllReason(workload, slip));
}
