import type { AuthSpec } from "../../crds/auth.ts";
import type { MCPServer } from "../../crds/server.ts";
import type { FieldProblem } from "../../crds/schema.ts";
import { directRouteRefusal } from "../../lib/auth/routes.ts";
import { parseServerId, serverId, sourceOf } from "../../policy/names.ts";
import { quote } from "../../policy/quote.ts";
import type { GatewaySnapshot, Snapshot } from "../../policy/snapshot.ts";
import { CommandError } from "../command.ts";
import { compileAll } from "../manifests/compile-all.ts";
import type { ManifestSet } from "../manifests/manifest-set.ts";
import type { TestSpec } from "./schema.ts";

/** One way to a server: directly, or through an MCPGateway. */
export interface TestRoute {
  server: Snapshot;
  /** It has no snapshot if the files lack it. */
  gateway?: { id: string; source: string; snapshot?: GatewaySnapshot };
}

function givesTenant({ issuers = [], apiKeys = [], serviceAccounts }: AuthSpec, tenant: string): boolean {
  return (
    issuers.some((issuer) => (issuer.tenant ?? tenant) === tenant) ||
    apiKeys.some((key) => key.tenant === tenant) ||
    serviceAccounts?.namespaces.includes(tenant) === true
  );
}

/** Why no real call on this route could have the test's caller, so that its verdict would prove nothing. */
function callerProblem({ caller }: TestSpec, { server, gateway }: TestRoute): FieldProblem | undefined {
  if (!caller || caller.issuer === "stdio") return undefined;
  if (caller.roles) {
    const message = "only a caller with issuer: stdio declares roles; others get theirs from auth.roleAssignments";
    return { path: ["caller", "roles"], message };
  }
  // An MCPGateway in other files may admit anybody, and a closed route refuses everybody.
  if (gateway ? !gateway.snapshot : server.gateways && !server.auth) return undefined;
  const { auth } = gateway?.snapshot ?? server;
  const whose = gateway ? "the server's MCPGateways" : "the server";
  if (!auth) {
    const message = `with no auth on ${whose}, every caller is anonymous; add auth, or set issuer: stdio for a caller of hangar run --stdio`;
    return { path: ["caller"], message };
  }
  const { tenant } = caller;
  if (tenant === undefined || givesTenant(auth, tenant)) return undefined;
  return { path: ["caller", "tenant"], message: `the auth of ${whose} gives no caller the tenant ${quote(tenant)}` };
}

/** The routes that the files' tests take. */
export class TestRoutes {
  readonly #snapshots: ReturnType<typeof compileAll>["snapshots"];

  constructor(set: ManifestSet, asEnforced = false) {
    const resources = set.resources();
    const inMode = <Policy extends { spec: object }>(policies: readonly Policy[] = []): Policy[] =>
      policies.map((policy) => (asEnforced ? { ...policy, spec: { ...policy.spec, mode: "Enforce" } } : policy));
    const [policies, clusterPolicies] = [inMode(resources.policies), inMode(resources.clusterPolicies)];
    this.#snapshots = compileAll({ ...resources, policies, clusterPolicies }).snapshots;
  }

  /** Each route that the test's call can take, or why there is none. */
  of(test: TestSpec, server: MCPServer): TestRoute[] | FieldProblem {
    const routes = this.#asked(test, server);
    if (!Array.isArray(routes)) return routes;
    const problems = routes.map((route) => callerProblem(test, route));
    return (problems.every(Boolean) && problems[0]) || routes.filter((_route, index) => !problems[index]);
  }

  #asked({ call, rule }: TestSpec, resource: MCPServer): TestRoute[] | FieldProblem {
    const { metadata, spec } = resource;
    const server = this.#snapshots.get(metadata.uid)?.snapshot;
    if (!server) throw new CommandError(`${serverId(resource)} has no snapshot`);
    const routes = (spec.gatewayRefs ?? []).map(({ name, namespace = metadata.namespace }) => {
      const source = sourceOf({ kind: "MCPGateway", metadata: { name, namespace } });
      const snapshot = this.#snapshots.get(source)?.snapshot as GatewaySnapshot | undefined;
      return { server, gateway: { id: serverId({ metadata: { name, namespace } }), source, snapshot } };
    });
    if (call.gateway !== undefined) {
      const path = ["call", "gateway"];
      if (call.viaGateway === false) return { path, message: "contradicts viaGateway: false; remove one" };
      const id = serverId({ metadata: parseServerId(call.gateway, metadata.namespace) });
      const named = routes.filter(({ gateway }) => gateway.id === id);
      return named.length > 0 ? named : { path, message: `the server's gatewayRefs do not name ${quote(id)}` };
    }
    // Unless the test says otherwise, a call takes a route that is open.
    const isDirect = routes.length === 0 || !directRouteRefusal(server) || rule?.field === "require.gatewayOnly";
    if (!(call.viaGateway ?? !isDirect)) return [{ server }];
    const message = "the server has no gatewayRefs, so no MCPGateway reaches it";
    return routes.length > 0 ? routes : { path: ["call", "viaGateway"], message };
  }
}
