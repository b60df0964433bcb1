import { isDeepStrictEqual } from "node:util";
import { KINDS, type KindName } from "../../crds/kinds.ts";
import { CONTAINS_NOTHING } from "../../crds/network.ts";
import { NO_VALUE, loosensIfNull } from "../../crds/mistakes/nulls.ts";
import { placeOf } from "../../crds/mistakes/places.ts";
import { GLOB_PLACES, isAllowList, loosensAt, textMistakesAt } from "../../crds/mistakes/texts.ts";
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

// A mistake passes the schema, but does less than it seems to. One that loosens a rule is never served.

export const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";
const MAX_SHOWN = 120;

export interface Mistake extends FieldProblem {
  loosens: boolean;
  /** A stored resource with it is still served. */
  isKept?: boolean;
}

interface AppliedResource {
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

function* mistakesAt(kind: KindName, { value, path }: SchemaField): Generator<Mistake> {
  const place = placeOf(schemaOf(kind), path);
  const at = ["spec", ...path];
  if (value === null) {
    const loosens = loosensIfNull(kind, place);
    yield { path: at, message: loosens ? NO_VALUE : LEFT_OUT, loosens };
  }
  const texts = [place.endsWith("*") && path.at(-1), value].filter((text) => typeof text === "string");
  for (const written of texts) {
    const mistakes = textMistakesAt(place).filter(({ text, unless }) => text.test(written) && !unless?.test(written));
    const mistake = mistakes.find((each) => loosensAt(each, place)) ?? mistakes[0];
    const shown = (): string => quote(shortened(written));
    if (mistake)
      yield {
        path: at,
        message: `${shown()} ${mistake.advice}`,
        loosens: loosensAt(mistake, place),
        isKept: mistake.keptAt?.test(place),
      };
    // In a policy, such a glob does not compile.
    else if (!isPolicy(kind) && GLOB_PLACES.test(place) && matchesNothing(written))
      yield { path: at, message: `the glob ${shown()} ${EMPTY_GLOB}`, loosens: !isAllowList(place) };
  }
}

/** Takes the spec as it was written, nulls and all. */
export function mistakesIn(kind: KindName, spec: unknown): Mistake[] {
  return [...fieldsOf(schemaOf(kind), spec)].flatMap((field) => [...mistakesAt(kind, field)]);
}

function valueAt(root: unknown, path: Path): unknown {
  const step = (value: unknown, key: string | number): unknown =>
    typeof value === "object" && value !== null && Object.hasOwn(value, key) ? Reflect.get(value, key) : undefined;
  return path.reduce(step, root);
}

function lastAppliedSpec({ metadata }: AppliedResource): unknown {
  try {
    return valueAt(JSON.parse(metadata.annotations?.[LAST_APPLIED] ?? "{}"), ["spec"]);
  } catch {
    return undefined;
  }
}

/** `kubectl apply` drops a null before the API server sees it, and keeps it only in its annotation. */
export function appliedNulls(resource: AppliedResource): FieldProblem[] {
  const { kind, spec } = resource;
  const isStillLeftOut = ({ schema, path }: SchemaField): boolean =>
    isRecord(valueAt(spec, path.slice(0, -1))) &&
    isDeepStrictEqual(valueAt(spec, path), withDefaults(schema, schema.default));
  return [...fieldsOf(schemaOf(kind), lastAppliedSpec(resource))]
    .filter(({ value, path }) => value === null && loosensIfNull(kind, placeOf(schemaOf(kind), path)))
    .filter(isStillLeftOut)
    .map(({ path }) => ({ path: ["spec", ...path], message: `as last applied by kubectl, it ${NO_VALUE}` }));
}

/** The mistakes that loosen a rule, in a resource that an API server has admitted under any version of its CRD. */
export const looseningMistakesOf = memo((resource: AppliedResource): Omit<Mistake, "loosens">[] => {
  const { kind, spec } = resource;
  const network = isPolicy(kind)
    ? brokenRules({ schema: schemaOf(kind), value: spec, path: ["spec"] }, CONTAINS_NOTHING)
    : [];
  return [...appliedNulls(resource), ...mistakesIn(kind, spec).filter(({ loosens }) => loosens), ...network];
});

/** Where the first mistake is, and what to write. */
export function describeMistake(resource: AppliedResource): string | undefined {
  const [mistake] = looseningMistakesOf(resource);
  return mistake && `${shortened(formatPath(mistake.path))}: ${mistake.message}`;
}

/** Nobody can tell what the author meant, so every call is denied until the resource is corrected. */
export function denyAllReasonFor(resource: AppliedResource, { path, message }: FieldProblem): DenyAllReason {
  const source = sourceOf(resource);
  const field = shortened(formatPath(path.slice(1)));
  return { rule: { source, field }, reason: `${source} must be corrected: spec.${field}: ${message}` };
}

export function mistakeDenyAllReasons(workload: Workload): DenyAllReason[] {
  return looseningMistakesOf(workload)
    .filter(({ isKept }) => !isKept)
    .slice(0, 1)
    .map((mistake) => denyAllReasonFor(workload, mistake));
}
