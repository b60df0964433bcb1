import type { LogRecord } from "../api/wire/explanation.ts";

/** The short form of docs/verdicts.md. */
export interface Meaning {
  establishes: string[];
  doesNotEstablish: string[];
}

const means = (is: string, isNot: string): Meaning => ({ establishes: [is], doesNotEstablish: [isNot] });

const ALLOWED = means(
  "The call passed every gate, and this was written before it was dispatched.",
  "That the call was harmless, or what the server did with it.",
);
const DENIED = means(
  "The sidecar or MCPGateway refused the call and did not dispatch it.",
  "That the same thing was not done through another tool, by the server itself, or round the sidecar.",
);
const APPROVED = means(
  "The principal in decided_by granted this approval, for these very arguments.",
  "That the approver saw the raw arguments, or understood the redacted copy.",
);
const hidden = (what: string): Meaning =>
  means(
    `The caller was told only that the ${what} was not found.`,
    `That the ${what} exists, or that a call already in flight was stopped.`,
  );
const HIDDEN = {
  tool: hidden("tool"),
  prompt: hidden("prompt"),
  resource: hidden("resource"),
  other: hidden("thing that it asked for"),
};
/** The other gates that hide a tool say more in `REFUSALS`. */
const EXPLAINED_AS_HIDDEN = new Set<unknown>(["access", "withdrawal", "block", "unknown"]);
const IDENTIFIED = means(
  "The caller bore a credential that the sidecar or MCPGateway accepted.",
  "That the bearer was the credential's rightful holder.",
);
const DECLARED = means("The caller's name was declared on the command line.", "Who the caller was.");
const THROUGH_GATEWAY = means(
  "The call came by way of the MCPGateway that is named.",
  "That the server's sidecar saw the caller's credential.",
);
const STALE = means("The replica was cut off from the control plane.", "That these rules were the newest.");

const CONNECTED = means(
  "The egress proxy let the server connect to this host and port.",
  "That the connection was made, or what was sent over it.",
);
const NOT_CONNECTED = means(
  "The egress proxy refused the connection.",
  "That the server did not reach the host by another path: see status.backstopEnforcement.",
);

const REFUSALS: Record<string, Meaning> = {
  l7: means("No other policy could have overridden the refusal.", "That the caller meant harm."),
  pin: means("The tool's definition did not satisfy its pin.", "That a change was hostile, or what changed."),
  schema: means("The arguments broke the tool's schema, or it could not be used.", "That the schema is right."),
  drift: means("The server listed more than it declares.", "That the drift was hostile."),
  projection: means("The sidecar withheld the tool.", "That the server stopped offering it."),
  rate_limit: means("A budget of this replica was spent.", "A rate over all replicas, or across a restart."),
  credential: means(
    "The server acts as each person, and the sidecar had no credential of this caller.",
    "That a rule forbids the call.",
  ),
  approval: means(
    "The call needed an approval and had none that it could use.",
    "That no repeat was dispatched: look for an allowed verdict with the same approval_id.",
  ),
};

const FINDINGS: Record<string, Meaning> = {
  EgressPolicyViolationObserved: means(
    "A policy in Audit would have refused or held the call.",
    "That this policy had any effect on the outcome.",
  ),
  ToolInvocationCompleted: means("The server answered.", "That the answer was true."),
  ToolInvocationFailed: means("The call ended in an error.", "That it had no effect."),
  ToolResultNotDelivered: means(
    "The connection to the MCPGateway's client ended before all of the result was sent.",
    "That the call had no effect.",
  ),
  ToolResultFiltered: means(
    "A message from the server held a credential of a known format, or answered no known request.",
    "That the call had no effect, or that other results hold no secret.",
  ),
};

function refusalOf({ gate, tool, prompt, method }: LogRecord): Meaning | false | undefined {
  if (!EXPLAINED_AS_HIDDEN.has(gate))
    return typeof gate === "string" && Object.hasOwn(REFUSALS, gate) && REFUSALS[gate];
  if (tool !== undefined) return HIDDEN.tool;
  if (prompt !== undefined) return HIDDEN.prompt;
  return method === "resources/read" || method === "resources/subscribe" ? HIDDEN.resource : HIDDEN.other;
}

function meaningsOf(record: LogRecord): (Meaning | false | undefined)[] {
  const { outcome, gate, identity_context: who } = record;
  if (outcome === undefined) return [Object.hasOwn(FINDINGS, record.event_type) && FINDINGS[record.event_type]];
  if (gate === "network") return [outcome === "allow" ? CONNECTED : NOT_CONNECTED, record.stale === true && STALE];
  const isDeclared = typeof who === "object" && who !== null && "issuer" in who && who.issuer === "stdio";
  return [
    outcome === "allow" ? ALLOWED : DENIED,
    outcome === "allow" ? gate === "approval" && APPROVED : refusalOf(record),
    Boolean(who) && (isDeclared ? DECLARED : IDENTIFIED),
    record.gateway !== undefined && THROUGH_GATEWAY,
    record.stale === true && STALE,
  ];
}

/** What the records of one call establish, if they are genuine. `where` names what holds them. */
export function meaningOf(records: LogRecord[], where: string): Meaning {
  const all = [...new Set(records.flatMap(meaningsOf))].flatMap((meaning) => meaning || []);
  const doesNotEstablish = all.flatMap((meaning) => meaning.doesNotEstablish);
  const hasEnd = records.some(({ event_type }) => event_type.startsWith("ToolInvocation"));
  if (all.includes(ALLOWED) && !hasEnd) doesNotEstablish.push(`That the call ran: ${where} have no record of its end.`);
  if (!records.some(({ outcome }) => outcome))
    doesNotEstablish.push(`The call's outcome: its verdict is not in ${where}.`);
  return { establishes: all.flatMap((meaning) => meaning.establishes), doesNotEstablish };
}
