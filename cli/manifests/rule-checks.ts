import type { MCPServer } from "../../crds/server.ts";
import { likelySpelling } from "../../crds/validate/suggest.ts";
import { compile, NOTHING_COMPILED } from "../../policy/compile/compile.ts";
import { globList, matchesNothing, widerGlobIn } from "../../policy/match/glob.ts";
import { serverId, sourceOf } from "../../policy/names.ts";
import { quote } from "../../policy/quote.ts";
import { type ManifestFinding, type Locate, placeOf } from "./finding.ts";
import { type Definitions, knownTools } from "./known-tools.ts";
import type { ManifestSet } from "./manifest-set.ts";
import { accessScopes, policyGlobs, type ToolGlob } from "./tool-globs.ts";

/** The lists that win over a list of the same resource. */
type Precedence = Partial<Record<ToolGlob["list"], ToolGlob["list"][]>>;
const IN_POLICY: Precedence = { allow: ["deny", "requireApproval"], requireApproval: ["deny"], rules: ["deny"] };
const DENY_WINS: Precedence = { allow: ["deny"], requireApproval: ["deny"] };

interface Globs {
  globs: ToolGlob[];
  locate: Locate;
  /** Set if they are another resource's. */
  source?: string;
}

function* shadowed({ globs, locate }: Globs, rivals: Globs, precedence: Precedence): Generator<ManifestFinding> {
  for (const [list, stronger] of Object.entries(precedence)) {
    const winners = rivals.globs.filter((glob) => stronger.includes(glob.list));
    const widerThan = widerGlobIn(winners.map(({ pattern }) => pattern));
    for (const { pattern, path } of globs.filter((glob) => glob.list === list)) {
      const wider = widerThan(pattern);
      const winner = wider === undefined ? undefined : winners.find((glob) => glob.pattern === wider);
      if (!winner) continue;
      const place = placeOf(rivals.locate({ path: winner.path, message: "" }));
      const rival = `${winner.list} ${quote(winner.pattern)}${rivals.source ? ` of ${rivals.source}` : ""} (${place})`;
      const message = `the glob ${quote(pattern)} is shadowed: ${rival} wins for every tool that it matches`;
      yield locate({ path, message }, "warning");
    }
  }
}

function matchesAsRegex(pattern: string): (name: string) => boolean {
  const matches = globList([pattern.replaceAll(".*", "*")]);
  return (name) => matches(name) !== undefined;
}

/** Silent unless every one of the servers has a complete list of tools. */
function* unmatched(
  { globs, locate }: Globs,
  servers: readonly MCPServer[],
  tools: Definitions,
): Generator<ManifestFinding> {
  const lists = servers.flatMap((server) => knownTools(server, tools) ?? []);
  if (lists.length === 0 || lists.length < servers.length) return;
  const names = [...new Set(lists.flatMap((known) => known.names))];
  const whose = servers.length === 1 ? servers.map(serverId).join() : `its ${servers.length} servers in these files`;
  for (const { list, pattern, path } of globs) {
    // Nobody pins a tool in order to deny it.
    if (list === "deny" && lists.some(({ isOnlyCallable }) => isOnlyCallable)) continue;
    const matches = globList([pattern]);
    if (pattern === "*" || matchesNothing(pattern) || names.some((name) => matches(name) !== undefined)) continue;
    // Were it meant as a glob, a tool's name would have a dot there.
    if (list !== "allow" && pattern.includes(".*") && names.some(matchesAsRegex(pattern))) {
      const advice = `is read as a glob, not a regular expression; write ${quote(pattern.replaceAll(".*", "*"))}`;
      yield locate({ path, message: `${quote(pattern)} ${advice}` });
      continue;
    }
    const likely = likelySpelling(pattern, names, 2);
    const message = `the glob ${quote(pattern)} matches no known tool of ${whose}${likely ? `; did you mean ${quote(likely)}?` : ""}`;
    yield locate({ path, message }, "warning");
  }
}

function* allWarnings(set: ManifestSet, definitions: Definitions): Generator<ManifestFinding> {
  const compiled = compile(set.resources(), NOTHING_COMPILED).policies;
  const policies = [...set.all("MCPEgressPolicy"), ...set.all("MCPClusterEgressPolicy")].map(
    ({ resource, locate }) => ({
      resource,
      locate,
      globs: policyGlobs(resource),
      targets: compiled.get(resource.metadata.uid)?.targets ?? [],
    }),
  );
  const enforced = policies.filter(({ resource }) => resource.spec.mode === "Enforce");
  for (const policy of policies) {
    const { resource, targets } = policy;
    yield* shadowed(policy, policy, IN_POLICY);
    // A guardrail is written for servers that these files need not hold.
    if (resource.kind === "MCPClusterEgressPolicy") continue;
    yield* unmatched(policy, targets, definitions);
    // A draft in Audit may well differ from the policy in force, and a group may have members elsewhere.
    const [target] = targets;
    if (!target || resource.spec.mode === "Audit" || resource.spec.targetRef.kind !== "MCPServer") continue;
    for (const other of enforced.filter((rival) => rival !== policy && rival.targets.includes(target)))
      yield* shadowed(policy, { ...other, source: sourceOf(other.resource) }, DENY_WINS);
  }
  for (const { resource, locate } of set.all("MCPServer")) {
    const [own = [], ...narrower] = accessScopes(resource);
    const all = { globs: [own, ...narrower].flat(), locate };
    yield* shadowed(all, { globs: own, locate }, DENY_WINS);
    for (const globs of narrower) yield* shadowed({ globs, locate }, { globs, locate }, DENY_WINS);
    yield* unmatched(all, [resource], definitions);
  }
}

/** Rules on tools that can never decide a call. Each gets one warning at most. */
export function ruleWarnings(set: ManifestSet, definitions: Definitions): ManifestFinding[] {
  const byPlace = Map.groupBy(allWarnings(set, definitions), (finding) => `${placeOf(finding)} ${finding.field}`);
  return [...byPlace.values()].flatMap((findings) => findings.slice(0, 1));
}
