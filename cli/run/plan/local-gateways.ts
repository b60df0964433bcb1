import { publicHostNames } from "../../../crds/listener.ts";
import type { MCPServer } from "../../../crds/server.ts";
import type { FieldProblem } from "../../../crds/schema.ts";
import { exchangeClientsOf } from "../../../policy/compile/token-exchange.ts";
import { serverId } from "../../../policy/names.ts";
import type { ManifestFinding } from "../../manifests/finding.ts";
import type { ManifestSet } from "../../manifests/manifest-set.ts";
import { pathOf } from "../addresses.ts";
import { clientIn } from "./http-extras.ts";
import type { Plan } from "./plan.ts";
import { podOnlyGatewayFields, podOnlyMessage } from "./pod-only.ts";

/** What MCPGateways have in this process in place of a cluster's Services. */
export class LocalGateways {
  readonly #urls = new Map<string, string>();

  /** Makes these servers, and no others, reachable for MCPGateways. */
  reach(servers: readonly Plan[], origin: string): void {
    this.#urls.clear();
    for (const plan of servers) this.#urls.set(plan.uid, origin + pathOf(plan));
  }

  addressOf({ metadata }: MCPServer): { url: string } | undefined {
    const url = this.#urls.get(metadata.uid);
    return url ? { url } : undefined;
  }

  plan(set: ManifestSet, trustedNetworks: string[]): { plans: Plan[]; findings: ManifestFinding[] } {
    const served = set.all("MCPGateway").filter(({ resource }) => resource.spec.replicas > 0);
    const findings: ManifestFinding[] = [];
    const plans = served.map(({ resource, locate }): Plan => {
      const problems: FieldProblem[] = [];
      const clients = exchangeClientsOf(resource).map(({ issuer, secretName, index }) => {
        const path = ["spec", "tokenExchange", index, "secretRef"];
        return { issuer, secretName, ...clientIn(set, { ...resource.metadata, name: secretName }, path, problems) };
      });
      findings.push(...problems.map((problem) => locate(problem)));
      const unused = podOnlyGatewayFields(resource.spec);
      if (unused.length > 0) findings.push(locate({ path: ["spec"], message: podOnlyMessage(unused) }, "warning"));
      return {
        section: "gateways",
        id: serverId(resource),
        uid: resource.metadata.uid,
        namespace: resource.metadata.namespace,
        hostNames: publicHostNames(resource.spec.listener?.publicURL),
        upstream: { type: "aggregate", ...(clients.length > 0 && { exchange: { clients, trustedNetworks } }) },
      };
    });
    return { plans, findings };
  }
}
