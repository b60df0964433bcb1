import type { PolicySpec } from "../../crds/egress-policy.ts";
import type { FieldProblem } from "../../crds/schema.ts";
import { quote } from "../quote.ts";
import type { EgressDestination, RuleSet } from "../snapshot.ts";
import { unitedDestinations } from "../network/allowed.ts";
import { normalHost } from "../network/hosts.ts";

type Spec = Pick<PolicySpec, "upstreams" | "networkBackstop" | "defaultAction">;

const WEB_PORTS = [80, 443];

export function* hostProblems({ upstreams = [] }: Spec): Generator<FieldProblem> {
  for (const [index, { match }] of upstreams.entries()) {
    if (match?.host === undefined || normalHost(match.host)) continue;
    const message = `${quote(match.host)} is not a host name, *.name, an IP address or a CIDR`;
    yield { path: ["spec", "upstreams", index, "match", "host"], message };
  }
}

/** Absent for a policy that says nothing of the network, or abstains. */
export function compileNetwork({ upstreams = [], networkBackstop, defaultAction }: Spec): RuleSet["network"] {
  const matches = upstreams.flatMap(({ match }) => match ?? []);
  if (defaultAction === "Allow" || !(networkBackstop?.generate ?? matches.length > 0)) return undefined;
  const destinations = matches.map(
    ({ host, service, ports }): EgressDestination =>
      host === undefined ? { service, ports } : { host: normalHost(host), ports: ports ?? WEB_PORTS },
  );
  return { flavor: networkBackstop?.flavor ?? "Auto", destinations: unitedDestinations(destinations) };
}
