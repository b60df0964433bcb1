import Type, { type TSchema } from "typebox";
import type { Gate } from "../../policy/call.ts";
import { snapshotSchema } from "../../policy/snapshot.ts";
import { checkpointSchema } from "./checkpoint.ts";
import { ACTION_CHANNELS, type CallRecord, OPERATIONS, SCHEMA_VERSION, type Stamp } from "./records.ts";

const closed = { additionalProperties: false } as const;
const about = (description: string, schema: object): TSchema => ({ description, ...schema });
const text = (description: string, pattern?: string): TSchema =>
  about(description, { type: "string", ...(pattern && { pattern }) });
const textOrNull = (description: string): TSchema => about(description, { type: ["string", "null"] });
const texts = (description: string): TSchema => about(description, Type.Array(Type.String()));
const count = (description: string, minimum = 0): TSchema => about(description, Type.Integer({ minimum }));
const oneOf = (description: string, values: string[]): TSchema => about(description, { type: "string", enum: values });
const time = (description: string): TSchema =>
  text(
    `${description}, in RFC 3339 form.`,
    "^\\d{4}-\\d\\d-\\d\\dT\\d\\d:\\d\\d:\\d\\d(\\.\\d+)?(Z|[+-]\\d\\d:\\d\\d)$",
  );

const HEX = "^[0-9a-f]{64}$";
const ACTIONS = ["allow", "deny", "require_approval"];
const GATES = Object.keys({
  framing: true,
  auth: true,
  snapshot: true,
  block: true,
  access: true,
  withdrawal: true,
  drift: true,
  unknown: true,
  projection: true,
  pin: true,
  headers: true,
  schema: true,
  l7: true,
  rate_limit: true,
  credential: true,
  approval: true,
  network: true,
  result: true,
} satisfies Record<Gate, true>);

const { ruleSet, ...policyOutline } = snapshotSchema.properties.policies.items.properties;
const snapshotOutline = { ...snapshotSchema.properties, policies: Type.Array(Type.Object(policyOutline, closed)) };

export const STAMP_FIELDS = {
  schema_version: about(
    "Rises only when a field is removed or changes its meaning.",
    Type.Integer({ minimum: 1, maximum: SCHEMA_VERSION }),
  ),
  event_id: text("A UUID.", "^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$"),
  occurred_at: time("When it was written, by its producer's clock"),
  produced_by: text("<pod>/<boot id>: names one chain."),
  seq: count("The record's place in its chain.", 1),
  prev: { ...textOrNull("The SHA-256 of the previous record's RFC 8785 form; null in the first."), pattern: HEX },
} satisfies Record<keyof Stamp, TSchema>;

const CALL_FIELDS = {
  server: text("<name>.<namespace> of the server or MCPGateway; (unknown) if the egress proxy could not tell."),
  gateway: text("The MCPGateway that the call came through or was refused by."),
  correlation_id: text("Shared by all records of one call."),
  method: text(
    "The JSON-RPC method, (response) for a client's answer to a server's request, or a connection's HTTP method; absent if the request could not be read.",
  ),
  tool: text("The tool's name, or (withheld) if it looks like a secret."),
  prompt: text("The prompt's name, or (withheld) if it looks like a secret."),
  outcome: about("Only a verdict has one.", { anyOf: [{ const: "allow" }, { const: "deny" }] }),
  gate: oneOf("The gate that decided.", GATES),
  action: oneOf(
    "What the rule called for. In a refusal at gate approval, require_approval means that the caller was told to repeat.",
    ACTIONS,
  ),
  would_be_action: oneOf("What a policy in Audit would have called for.", ACTIONS),
  rule_kind: oneOf("The kind of a policy's rule. A prompt or resource that is denied by default counts as tool.", [
    "tool",
    "header",
    "host",
    "arguments",
  ]),
  rule: about(
    "A resource as Kind/namespace/name or Kind/name, or a built-in rule as default:name, and which of its rules.",
    snapshotSchema.properties.closures.items.properties.rule,
  ),
  reasons: texts("Sentences for people."),
  policy_id: text("The SHA-256 of a rule set's RFC 8785 form.", "^sha256:[0-9a-f]{64}$"),
  snapshot_id: text(
    "The content hash of all that the sidecar or MCPGateway judges by; in SnapshotRejected, whatever was offered.",
  ),
  stale: about("The replica was cut off from the operator, so a newer snapshot may have existed.", { const: true }),
  identity_context: about("The caller; null if anonymous.", {
    type: ["object", "null"],
    required: ["user_id", "issuer"],
    properties: {
      user_id: text("The caller's id."),
      issuer: text("Who vouches for the id."),
      tenant_id: textOrNull("The caller's tenant."),
      principal_type: oneOf("Absent in the outcome of an approval.", ["user", "service"]),
      credential: text("Names the API key, sign-in or token, as an MCPBlock's credentials does. It is no secret."),
      client_id: text(
        "The OAuth client that the token was issued to: the first of the claims client_id, azp, appid and cid.",
      ),
      email: text("The token's email claim, verified or not."),
      groups: texts("Only with audit.arguments: Redacted."),
    },
    ...closed,
  }),
  source_address: text("The client's IP address: the connection's, or the one that a trusted proxy forwarded."),
  arguments_hash: text("An HMAC of the arguments and the caller. In version 1, the arguments' plain SHA-256.", HEX),
  arguments_key_id: text("Names the key of arguments_hash.", "^[0-9a-f]{16}$"),
  arguments_empty: about("The call had no arguments.", { const: true }),
  arguments_bytes: count("The size of the arguments' canonical form."),
  arguments_redacted: text("A redacted copy of the arguments, as JSON text. Only with audit.arguments: Redacted."),
  arguments_concealed: about(
    "Where that copy differs from the arguments; empty only if it is exact.",
    Type.Array(Type.Object({ path: Type.String(), why: Type.String(), length: Type.Integer() }, closed)),
  ),
  approval_id: text("The approval that the call waited for."),
  decided_by: text("Who approved or denied."),
  duration_ms: about("From the call's arrival to its end.", Type.Number({ minimum: 0 })),
  result_size_bytes: count("The size of the server's reply."),
  error_type: text(
    "How the call or connection failed. UpstreamUnreachable: it was never sent. GatewayStopped: its replica stopped before the answer came. CancellationError: it was cancelled or given up. ReplyNotDelivered: the server answered, but the client did not read it all. For a connection: cut, idle, unreachable, host_closed, client_closed, log or shutdown.",
  ),
  host: text("The name or address that a server asked the egress proxy for, or (withheld) if it looks like a secret."),
  port: count("The port on that host.", 1),
  bytes_sent: count("What the proxy wrote to the host."),
  bytes_received: count("What the proxy read from the host."),
} satisfies Record<Exclude<keyof CallRecord, "event_type">, TSchema>;

/** Every field that only some records have. One name has one meaning in all of them. */
export const FIELDS = {
  ...CALL_FIELDS,
  expected: textOrNull("The pinned digest, if the tool has one."),
  observed: textOrNull("The digest of the tool's definition, if that is known."),
  enforcement: oneOf("Only block refuses.", ["warn", "block"]),
  tenant_id: textOrNull("The caller's tenant."),
  result_action: oneOf("What became of the result.", ["observed", "redacted", "withheld"]),
  secret_groups: texts("The secret groups, and the names of the policy's own patterns, that matched."),
  result_fields: texts("The parts of the result in which they matched."),
  matches: count("How many places matched."),
  omitted: count("How many refusals were left out of the log.", 1),
  since: time("When the first of them was left out"),
  expires_at: time("When the approval will expire"),
  expired_at: time("When the approval expired"),
  decided_at: time("When the approval was decided"),
  reason: text("What the approver wrote."),
  source: text("The policy, as Kind/namespace/name or Kind/name."),
  mode: oneOf("The policy's mode.", ["Audit", "Enforce"]),
  rule_set: about("All of the policy's rules. They hash to policy_id.", ruleSet),
  revision: about("Rises with each snapshot of a server.", Type.Integer()),
  snapshot: about(
    "With each policy's ruleSet put back, it hashes to snapshot_id.",
    Type.Object(snapshotOutline, closed),
  ),
  repeated: about("Written again because logs rotate; nothing has changed.", { const: true }),
  violation_type: oneOf("How the server's tools differ from its spec.", ["schema_mismatch", "undeclared_tool"]),
  violation_detail: text("A sentence for people."),
  enforcement_action: oneOf("What the spec says to do about it.", ["alert", "block", "quarantine"]),
  severity: oneOf("How grave the difference is.", ["high", "medium"]),
  operation: oneOf("What was done.", [...OPERATIONS]),
  target: text("What it was done to, such as MCPBlock/namespace/name."),
  via: oneOf("How it was done.", [...ACTION_CHANNELS]),
  actor: text("The authenticated user who did it; absent if that is not known."),
  field_manager: text("What the Kubernetes client calls itself. Nothing verifies it."),
  detail: text("More about the action, for people."),
  product_version: text("The version of Hangar Gate that writes the chain."),
  checkpoint: about(
    "The control plane's signed statement that record seq of chain has this hash.",
    Type.Object(checkpointSchema.properties, closed),
  ),
};
export type RecordField = keyof typeof FIELDS;
