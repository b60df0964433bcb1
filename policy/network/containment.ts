import type { Flavor } from "../../crds/network.ts";
import { parseServerId, parseSource, serverSource } from "../names.ts";
import type { DenyAllReason, EgressDestination, Snapshot } from "../snapshot.ts";
import { normalHost } from "./hosts.ts";

/** What one policy, or a server's own `capabilities.network`, lets the server reach. Services have their namespace. */
export interface Layer {
  source: string;
  field: string;
  policyId?: string;
  mode: "Audit" | "Enforce";
  destinations: EgressDestination[];
}

/** All that bears on one server's own traffic. */
export interface Containment {
  layers: Layer[];
  /** Why nothing is allowed: a policy is missing, and with it perhaps a layer. The key is a wire name. */
  closure?: DenyAllReason;
  flavor: Flavor;
  isDnsAllowed: boolean;
}

/** Any of them keeps to what all layers allow, so this only says which can do most. */
const PREFERRED: readonly Flavor[] = ["Proxy", "Cilium", "Vanilla"];

function ownLayer({ guards, server }: Snapshot): Layer[] {
  const network = guards?.capabilities?.network;
  if (!network) return [];
  const destinations = (network.egress ?? []).flatMap(({ host, cidr, port, protocol }) =>
    [host, cidr].flatMap((written): EgressDestination[] => {
      const normal = written && normalHost(written);
      return normal
        ? [{ host: normal, ...(port > 0 && { ports: [port] }), ...(protocol === "any" && { udp: true }) }]
        : [];
    }),
  );
  return [{ source: serverSource(server.id), field: "capabilities.network.egress", mode: "Enforce", destinations }];
}

export function containmentOf(snapshot: Snapshot): Containment {
  const { policies, closures, guards, server } = snapshot;
  const { namespace } = parseServerId(server.id, "");
  const placed = ({ service, ...rest }: EgressDestination): EgressDestination =>
    service ? { ...rest, service: { namespace, ...service } } : rest;
  const layers = policies.flatMap(({ source, policyId, ruleSet: { mode, network } }): Layer[] =>
    network
      ? [{ source, field: "upstreams.match", policyId, mode, destinations: network.destinations.map(placed) }]
      : [],
  );
  layers.push(...ownLayer(snapshot));
  // Neither a draft in Audit nor a team's policy may change how a guardrail in force is enforced.
  const naming = policies.filter(({ ruleSet }) => ruleSet.network);
  const enforced = naming.filter(({ ruleSet }) => ruleSet.mode === "Enforce");
  const guardrails = enforced.filter(({ source }) => parseSource(source).namespace === "");
  const deciding = guardrails.length > 0 ? guardrails : isContained({ layers }) ? enforced : naming;
  return {
    layers,
    closure: closures[0],
    flavor: PREFERRED.find((flavor) => deciding.some(({ ruleSet }) => ruleSet.network?.flavor === flavor)) ?? "Auto",
    isDnsAllowed: guards?.capabilities?.network?.dnsAllowed ?? true,
  };
}

export function isContained({ layers }: Pick<Containment, "layers">): boolean {
  return layers.some(({ mode }) => mode === "Enforce");
}
