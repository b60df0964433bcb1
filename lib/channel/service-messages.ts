import Type, { type Static } from "typebox";
import { validator } from "../validator.ts";
import { peerRevocations } from "./keys.ts";

// What the operator and a replica of the broker or the call index say to each other. Unlike all else on the channel,
// it holds secrets.

/**
 * Of one entry, and of one answer, as JSON. A message over 2 MiB would end the channel.
 * @limit One resource's settings for the broker, with its client Secrets and CA bundle.
 */
export const MAX_ITEM_BYTES = 2_000_000;

export const QUERY_TIMEOUT_MS = 15_000;

const uid = Type.String({ maxLength: 128 });
const reason = Type.String({ maxLength: 2048 });

const secrets = Type.Object({
  /** The text of `BrokerKeys`, for the broker alone. */
  keys: Type.Optional(Type.String()),
  peer: Type.Object({
    pem: Type.String(),
    authorities: Type.Array(Type.String()),
    ...peerRevocations,
    minGenerations: Type.Optional(peerRevocations.minGenerations),
  }),
});
export type ServiceSecrets = Static<typeof secrets>;

const settingsPush = Type.Object({
  type: Type.Literal("serviceSettings"),
  secrets: Type.Optional(secrets),
  entries: Type.Array(Type.Object({ uid })),
  removed: Type.Array(uid),
  /** Every entry has now been named on this connection. */
  isComplete: Type.Boolean(),
});
/** The next one is sent only after `settingsApplied`. */
export type SettingsPush = Static<typeof settingsPush>;

const servicePush = Type.Union([
  settingsPush,
  /** It has no `answer` if the query failed. */
  Type.Object({ type: Type.Literal("operatorAnswer"), queryId: Type.Integer(), answer: Type.Optional(Type.Unknown()) }),
  Type.Object({ type: Type.Literal("serviceQuery"), queryId: Type.Integer(), query: Type.Unknown() }),
]);
export type ServicePush = Static<typeof servicePush>;

const serviceAnswer = Type.Object({
  type: Type.Literal("serviceAnswer"),
  queryId: Type.Integer(),
  answer: Type.Optional(Type.Unknown()),
  error: Type.Optional(reason),
});
export type ServiceAnswer = Static<typeof serviceAnswer>;

const serviceReport = Type.Union([
  Type.Object({ type: Type.Literal("settingsApplied") }),
  /** With no `problem`, it serves. */
  Type.Object({ type: Type.Literal("serviceState"), problem: Type.Optional(reason) }),
  serviceAnswer,
  Type.Object({ type: Type.Literal("operatorQuery"), queryId: Type.Integer(), query: Type.Unknown() }),
]);
export type ServiceReport = Static<typeof serviceReport>;

export const isServicePush = validator<ServicePush>(servicePush);
export const isServiceReport = validator<ServiceReport>(serviceReport);
