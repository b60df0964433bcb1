import type { V1ConfigMap, V1Deployment, V1Pod, V1Service } from "@kubernetes/client-node";
import type { MCPApproval } from "../../crds/approval.ts";
import type { MCPBlock } from "../../crds/block.ts";
import type { MCPClusterEgressPolicy } from "../../crds/cluster-egress-policy.ts";
import type { MCPEgressPolicy } from "../../crds/egress-policy.ts";
import type { MCPGateway } from "../../crds/gateway.ts";
import type { MCPServerGroup } from "../../crds/server-group.ts";
import type { MCPServer } from "../../crds/server.ts";
import type { Logger } from "../../lib/logger.ts";
import type { Workload } from "../../policy/compile/resources.ts";
import { type Child, childOf } from "../kube/children.ts";
import type { KubeClient } from "../kube/client.ts";
import { Informer, type InformerOptions } from "../kube/informer.ts";
import { type Address, type ApiType, controllerOf, type KubeObject, TYPES, type Wire } from "../kube/objects.ts";
import type { HttpRoute } from "../manifests/http-route.ts";
import { MANAGED_SELECTOR, NAMING, workloadName } from "../manifests/metadata.ts";
import { LOCK_ANNOTATION } from "../manifests/package.ts";
import { CiliumWatch } from "./cilium.ts";
import { OptionalWatch } from "./optional-watch.ts";
import { reachOf } from "./policy-index.ts";

/** Each controller adds its own listeners, and Node warns of a leak at eleven. */
const MAX_LISTENERS = 32;

export type Pod = Wire<Pick<V1Pod, "status">>;
export type Deployment = Wire<V1Deployment>;
export type ConfigMap = Wire<V1ConfigMap>;

/** All that the operator watches: our kinds, namespaces, our own children, and the versions of what servers may refer to. */
export class Caches {
  readonly servers: Informer<MCPServer>;
  readonly gateways: Informer<MCPGateway>;
  readonly policies: Informer<MCPEgressPolicy>;
  readonly groups: Informer<MCPServerGroup>;
  readonly guardrails: Informer<MCPClusterEgressPolicy>;
  readonly blocks: Informer<MCPBlock>;
  readonly approvals: Informer<MCPApproval>;
  readonly namespaces: Informer<KubeObject>;
  readonly deployments: Informer<Deployment>;
  readonly replicaSets: Informer<KubeObject>;
  readonly pods: Informer<Pod>;
  readonly services: Informer<Child>;
  readonly networkPolicies: Informer<Child>;
  readonly configMaps: Informer<ConfigMap>;
  readonly keySecrets: Informer<Child>;
  readonly disruptionBudgets: Informer<Child>;
  /** Every Secret and ConfigMap, by name and version alone. */
  readonly referable: Record<"Secret" | "ConfigMap", Informer<KubeObject>>;
  /** Whoever made them: a policy may name any Service, and any NetworkPolicy may add to ours. */
  readonly everyService: Informer<Wire<Pick<V1Service, "spec">>>;
  readonly everyNetworkPolicy: Informer<Child>;
  /** By `reachOf`. */
  readonly egressPoliciesAt: (reach: string) => Child[];
  /** Every CRD, by name alone. */
  readonly definitions: Informer<KubeObject>;
  readonly cilium: CiliumWatch;
  readonly httpRoutes: OptionalWatch<HttpRoute>;
  readonly serversIn: (namespace: string) => MCPServer[];
  readonly gatewaysIn: (namespace: string) => MCPGateway[];
  readonly policiesIn: (namespace: string) => MCPEgressPolicy[];
  readonly groupsIn: (namespace: string) => MCPServerGroup[];
  readonly blocksIn: (namespace: string) => MCPBlock[];
  /** Servers' copies of the locks of packages. */
  readonly lockCopiesIn: (namespace: string) => Child[];
  /** The Deployments, ReplicaSets and pods that have our label and no controller, in that order. */
  readonly uncontrolledIn: (namespace: string) => { type: ApiType; object: KubeObject }[];
  readonly #podsByOwner: Record<Workload["kind"], (key: string) => Pod[]>;
  readonly #all: Pick<Informer<KubeObject>, "start" | "healthy">[] = [];

  constructor(client: KubeClient, logger: Logger, operatorNamespace: string) {
    const watch = <T extends KubeObject>(type: ApiType, options?: InformerOptions<T>): Informer<T> => {
      const informer = new Informer(client, type, logger, options).setMaxListeners(MAX_LISTENERS);
      this.#all.push(informer);
      return informer;
    };
    const children = { labelSelector: MANAGED_SELECTOR };
    this.servers = watch(TYPES.server);
    this.gateways = watch(TYPES.gateway);
    this.policies = watch(TYPES.policy);
    this.groups = watch(TYPES.group);
    this.guardrails = watch(TYPES.guardrail);
    this.blocks = watch(TYPES.block);
    this.approvals = watch(TYPES.approval);
    this.namespaces = watch(TYPES.namespace);
    this.deployments = watch(TYPES.deployment, children);
    this.replicaSets = watch(TYPES.replicaSet, { ...children, metadataOnly: true });
    this.pods = watch<Pod>(TYPES.pod, { ...children, slim: ({ metadata, status }) => ({ metadata, status }) });
    this.services = watch(TYPES.service, children);
    this.networkPolicies = watch(TYPES.networkPolicy, children);
    this.configMaps = watch(TYPES.configMap, children);
    this.keySecrets = watch(TYPES.secret, children);
    this.disruptionBudgets = watch(TYPES.disruptionBudget, children);
    const versions: InformerOptions<KubeObject> = {
      metadataOnly: true,
      // Annotations must go: `kubectl apply` leaves a copy of the data in one.
      slim: ({ metadata: { namespace, name, resourceVersion } }) => ({
        metadata: { namespace, name, resourceVersion },
      }),
    };
    this.referable = { Secret: watch(TYPES.secret, versions), ConfigMap: watch(TYPES.configMap, versions) };
    const specs = {
      slim: <Spec>({
        metadata: { namespace, name, resourceVersion },
        spec,
      }: KubeObject & { spec?: Spec }): KubeObject & { spec?: Spec } => ({
        metadata: { namespace, name, resourceVersion },
        spec,
      }),
    };
    this.everyService = watch<Wire<Pick<V1Service, "spec">>>(TYPES.service, specs);
    this.everyNetworkPolicy = watch<Child>(TYPES.networkPolicy, specs);
    this.definitions = new Informer(client, TYPES.definition, logger, versions);
    this.cilium = new CiliumWatch(client, logger, operatorNamespace, this.definitions);
    this.#all.push(this.cilium);
    this.httpRoutes = new OptionalWatch(client, TYPES.httpRoute, logger);

    const namespaceOf = ({ metadata }: KubeObject): string | undefined => metadata.namespace;
    this.egressPoliciesAt = this.everyNetworkPolicy.index(reachOf);
    this.serversIn = this.servers.index(namespaceOf);
    this.gatewaysIn = this.gateways.index(namespaceOf);
    this.policiesIn = this.policies.index(namespaceOf);
    this.groupsIn = this.groups.index(namespaceOf);
    this.blocksIn = this.blocks.index(namespaceOf);
    this.lockCopiesIn = this.keySecrets.index(
      (secret) => secret.metadata.annotations?.[LOCK_ANNOTATION] && namespaceOf(secret),
    );
    const uncontrolled = [this.deployments, this.replicaSets, this.pods].map((informer) => ({
      type: informer.type,
      in: informer.index((object: KubeObject) => (controllerOf(object) ? undefined : namespaceOf(object))),
    }));
    this.uncontrolledIn = (namespace): ReturnType<Caches["uncontrolledIn"]> =>
      uncontrolled.flatMap(({ type, in: within }) => within(namespace).map((object) => ({ type, object })));
    const podsOf = (kind: Workload["kind"]): ((key: string) => Pod[]) =>
      this.pods.index(({ metadata }) => `${metadata.namespace}/${metadata.labels?.[NAMING[kind].uidLabel]}`);
    this.#podsByOwner = { MCPServer: podsOf("MCPServer"), MCPGateway: podsOf("MCPGateway") };
  }

  workloads(): Workload[] {
    return [...this.servers.all(), ...this.gateways.all()];
  }

  workloadsIn(namespace: string): Workload[] {
    return [...this.serversIn(namespace), ...this.gatewaysIn(namespace)];
  }

  /** The server or MCPGateway of that name that has that uid. */
  workload(address: Address & { uid: string }): Workload | undefined {
    return [this.servers.get(address), this.gateways.get(address)].find((found) => found?.metadata.uid === address.uid);
  }

  /** The server or MCPGateway whose name the child's labels hold. */
  labelledOwners({ metadata: { namespace, labels } }: KubeObject): Workload[] {
    return [
      this.servers.get({ namespace, name: labels?.[NAMING.MCPServer.nameLabel] }),
      this.gateways.get({ namespace, name: labels?.[NAMING.MCPGateway.nameLabel] }),
    ].filter((found) => found !== undefined);
  }

  deploymentOf(workload: Workload): Deployment | undefined {
    return childOf(workload, this.deployments, workloadName(workload));
  }

  /** Names the workloads in a child's labels, as they were before each change and as they are after it. */
  onChildChange<T extends KubeObject>(children: Informer<T>, listener: (owner: Workload) => void): void {
    children.on("change", (_, ...forms) => {
      for (const owner of forms.flatMap((form) => (form ? this.labelledOwners(form) : []))) listener(owner);
    });
  }

  onWorkloadChange(listener: (workload: Workload, before?: Workload, after?: Workload) => void): void {
    this.servers.on("change", listener);
    this.gateways.on("change", listener);
  }

  get healthy(): boolean {
    return this.#all.every(({ healthy }) => healthy);
  }

  /** Resolves once every cache is full. */
  async start(signal: AbortSignal): Promise<void> {
    this.httpRoutes.follow(this.definitions, signal);
    await Promise.all(this.#all.map((informer) => informer.start(signal)));
  }

  /**
   * The unfinished pods that the workload's Service selects. Labels are enough here: whoever made such a pod, it can
   * take calls, and it can only count against the workload, since acknowledging takes proof of ownership.
   */
  livePods({ kind, metadata }: Workload): Pod[] {
    return this.#podsByOwner[kind](`${metadata.namespace}/${metadata.uid}`).filter(isLive);
  }
}

export function isReady({ metadata, status }: Pod): boolean {
  const { conditions = [] } = status ?? {};
  return !metadata.deletionTimestamp && conditions.some((found) => found.type === "Ready" && found.status === "True");
}

export function isLive({ status }: Pod): boolean {
  return status?.phase !== "Succeeded" && status?.phase !== "Failed";
}
