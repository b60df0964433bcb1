import { WITHHELD_NAME } from "../../policy/match/secrets.ts";
import { serverSource } from "../../policy/names.ts";
import { containmentOf, type Layer } from "../../policy/network/containment.ts";
import { judgeConnection } from "../../policy/network/judge.ts";
import type { Snapshot } from "../../policy/snapshot.ts";
import type { VerdictRecord } from "../logs/calls.ts";
import { type Prediction, mayDeny, ALLOWED, certain } from "./prediction.ts";
import type { Proposal } from "./proposal.ts";

/** A record has all that a host rule needs. A server with no such rule would connect by itself. */
export function predictConnection(
  { host = "", port = 0 }: VerdictRecord,
  snapshot: Snapshot,
  proposal: Proposal,
): Prediction {
  const containment = containmentOf(snapshot);
  const { layers } = containment;
  if (layers.length === 0) return ALLOWED;
  if (host === WITHHELD_NAME) return mayDeny({ source: serverSource(snapshot.server.id) }, "the host's name");
  const enforced = new Set(snapshot.policies.filter((policy) => proposal.enforces(policy)).map(({ source }) => source));
  const asProposed = layers.map((layer): Layer => (enforced.has(layer.source) ? { ...layer, mode: "Enforce" } : layer));
  return certain(judgeConnection({ ...containment, layers: asProposed }, { host, port }).verdict);
}
