import type { ServerView } from "../../control/workload-view.ts";
import { giveWay } from "../../control/give-way.ts";
import type { MCPServer } from "../../crds/server.ts";
import { type Logger, messageOf } from "../../lib/logger.ts";
import { WorkQueue } from "../../lib/work-queue.ts";
import type { Workload } from "../../policy/compile/resources.ts";
import { LAST_APPLIED } from "../../policy/compile/mistakes.ts";
import { selects } from "../../policy/match/labels.ts";
import { parseSource } from "../../policy/names.ts";
import { reconcileDefaultDeny } from "../containment/apply.ts";
import { followContainment } from "../containment/follow.ts";
import { gatewaysNamedBy, namespacesHolding, serversNaming } from "../caches/joining.ts";
import { keyOf, type KubeObject } from "../kube/objects.ts";
import { referencesOf } from "../manifests/references.ts";
import type { Metrics } from "../metrics.ts";
import { followProofs } from "../probes/reconcile.ts";
import { versionOf } from "../store/store.ts";
import { followAuditFigures } from "./audit-figures.ts";
import { reconcileBlock } from "./block/reconcile.ts";
import type { Context, Reconcile } from "./context.ts";
import { reconcileGateway } from "./gateway/reconcile.ts";
import { reconcileGroup } from "./group/reconcile.ts";
import { reconcileGuardrail } from "./guardrail/reconcile.ts";
import { reconcilePolicy } from "./policy/reconcile.ts";
import { reconcileServer } from "./server/reconcile.ts";

const CONCURRENCY = 8;
/** Changes come in bursts, and one status write can cover a burst. */
const GATHER_MS = 50;
/** A status that sums over the fleet costs more, and every gateway's report touches it. */
const FLEET_GATHER_MS = 250;

function fingerprintOf({ resource, wanted, delivery, publishError, authProblem }: ServerView): string {
  return JSON.stringify([
    resource.metadata.uid,
    resource.metadata.generation,
    wanted.snapshotId,
    delivery?.revision,
    publishError,
    authProblem,
  ]);
}

/** Turns each change into the keys that it touches, and runs their reconcilers. Make it once the caches are full. */
export class Runner {
  readonly #context: Context;
  readonly #servers: WorkQueue;
  readonly #gateways: WorkQueue;
  readonly #policies: WorkQueue;
  readonly #groups: WorkQueue;
  readonly #guardrails: WorkQueue;
  readonly #blocks: WorkQueue;
  readonly #namespaces: WorkQueue;
  /** Each server and policy as it was last queued: a namespace is compiled whole, but little of it changes. */
  readonly #fingerprints = new Map<string, string>();

  constructor(context: Context, metrics: Metrics, logger: Logger) {
    const queueFor = (controller: string, reconcile: Reconcile): WorkQueue => {
      const queue: WorkQueue = new WorkQueue({
        concurrency: CONCURRENCY,
        run: async (key) => {
          // Default deny is enforcement, not status.
          if (controller !== "namespace") await giveWay(context.control);
          const recheckMs = await metrics.timeReconcile(controller, () => reconcile(context, key));
          if (recheckMs !== undefined) queue.addAfter(key, recheckMs);
        },
        onError: (key, error) =>
          logger.warn({ controller, key, error: messageOf(error) }, "reconcile failed; trying again"),
      });
      return queue;
    };
    this.#context = context;
    this.#servers = queueFor("mcpserver", reconcileServer);
    this.#gateways = queueFor("mcpgateway", reconcileGateway);
    this.#policies = queueFor("mcpegresspolicy", reconcilePolicy);
    this.#groups = queueFor("mcpservergroup", reconcileGroup);
    this.#guardrails = queueFor("mcpclusteregresspolicy", reconcileGuardrail);
    this.#blocks = queueFor("mcpblock", reconcileBlock);
    this.#namespaces = queueFor("namespace", reconcileDefaultDeny);
    followContainment(context, {
      workload: (workload) => this.#onGatewaysChanged(workload),
      // Later than its workloads, so that their allowances are usually there first.
      namespace: (namespace) => touch(this.#namespaces, namespace, FLEET_GATHER_MS),
    });
    this.#followResources();
    this.#followGuardrailsAndBlocks();
    this.#followJoins();
    this.#followChildren();
    this.#followReferences();
    followAuditFigures(context, (policy) =>
      touch(policy.kind === "MCPEgressPolicy" ? this.#policies : this.#guardrails, policy, FLEET_GATHER_MS),
    );
    followProofs(context, (server) => this.#onGatewaysChanged(server));
    context.handover.on("over", () => {
      for (const workload of context.caches.workloads()) this.#onGatewaysChanged(workload);
    });
    context.upgrade.on("moved", (workload) => this.#touchWorkload(workload));
    context.control.on("compiled", (namespace) => this.#onCompiled(namespace));
    context.control.on("replicas", (server) => this.#onGatewaysChanged(server));
    context.control.on("gatewayReplicas", (gateway) => this.#onGatewaysChanged(gateway));
    for (const group of context.caches.groups.all()) touch(this.#groups, group);
  }

  reconcileAllWorkloads(): void {
    for (const workload of this.#context.caches.workloads()) this.#touchWorkload(workload);
  }

  async stop(): Promise<void> {
    await Promise.all(
      [
        this.#servers,
        this.#gateways,
        this.#policies,
        this.#groups,
        this.#guardrails,
        this.#blocks,
        this.#namespaces,
      ].map((queue) => queue.stop()),
    );
  }

  #followResources(): void {
    const { caches, control } = this.#context;
    const follow =
      (queue?: WorkQueue) =>
      (object: KubeObject, before?: KubeObject, after?: KubeObject): void => {
        const { namespace, name } = object.metadata;
        if (isEdit(before, after)) control.changed(namespace ?? name);
        if (queue) touch(queue, object);
      };
    caches.namespaces.on("change", follow());
    caches.servers.on("change", follow(this.#servers));
    caches.gateways.on("change", follow(this.#gateways));
    caches.policies.on("change", follow(this.#policies));
    caches.policies.on("change", (_, before, after) => {
      if (before && before.metadata.uid !== after?.metadata.uid) this.#fingerprints.delete(before.metadata.uid);
    });
    caches.groups.on("change", follow(this.#groups));
    caches.servers.on("change", ({ metadata }, before, after) => {
      if (!after) this.#fingerprints.delete(keyOf(metadata));
      for (const group of caches.groupsIn(metadata.namespace)) {
        const isMember = (server?: MCPServer): boolean =>
          server !== undefined && selects(group.spec.selector, server.metadata.labels);
        if (isMember(before) || isMember(after)) touch(this.#groups, group);
      }
    });
  }

  #followGuardrailsAndBlocks(): void {
    const { caches, control, store } = this.#context;
    const compileAll = (): void => {
      for (const namespace of store.namespaces()) control.changed(namespace);
    };
    caches.guardrails.on("change", (guardrail, before, after) => {
      if (isEdit(before, after)) compileAll();
      touch(this.#guardrails, guardrail);
    });
    caches.blocks.on("change", (block, before, after) => {
      const { namespace } = block.metadata;
      if (isEdit(before, after)) {
        if (namespace === store.fleetNamespace) compileAll();
        else control.changed(namespace);
      }
      touch(this.#blocks, block);
    });
    for (const guardrail of caches.guardrails.all()) touch(this.#guardrails, guardrail);
    for (const block of caches.blocks.all()) touch(this.#blocks, block);
  }

  /** A join shows in the snapshots and the status of both sides, which may be in different namespaces. */
  #followJoins(): void {
    const { caches, control, store } = this.#context;
    const compileGatewaysOf = (servers: MCPServer[]): void => {
      for (const namespace of namespacesHolding(gatewaysNamedBy(caches, servers))) control.changed(namespace);
    };
    caches.servers.on("change", (_, before, after) => {
      const forms = [before, after].filter((form) => form !== undefined);
      if (isEdit(before, after)) compileGatewaysOf(forms);
      for (const gateway of gatewaysNamedBy(caches, forms)) touch(this.#gateways, gateway, FLEET_GATHER_MS);
    });
    caches.gateways.on("change", (gateway, before, after) => {
      if (!isEdit(before, after)) return;
      const servers = serversNaming(caches, [gateway]);
      for (const namespace of namespacesHolding(servers)) control.changed(namespace);
      // Its issuers decide whether those servers may join their other gateways too.
      compileGatewaysOf(servers);
      for (const server of servers) touch(this.#servers, server);
    });
    const followSurroundings = ({ metadata }: KubeObject, before?: KubeObject, after?: KubeObject): void => {
      if (isEdit(before, after)) compileGatewaysOf(caches.serversIn(metadata.namespace ?? metadata.name));
    };
    caches.groups.on("change", followSurroundings);
    caches.namespaces.on("change", followSurroundings);
    store.certificates.on("changed", (server) => {
      compileGatewaysOf([server]);
      touch(this.#servers, server);
    });
  }

  #followChildren(): void {
    const { caches } = this.#context;
    const follow =
      (onChange: (workload: Workload) => void) =>
      (_: KubeObject, ...forms: (KubeObject | undefined)[]): void => {
        for (const owner of forms.flatMap((form) => (form ? caches.labelledOwners(form) : []))) onChange(owner);
      };
    const touchOwner = follow((workload) => this.#touchWorkload(workload));
    caches.deployments.on("change", touchOwner);
    caches.services.on("change", touchOwner);
    caches.networkPolicies.on("change", touchOwner);
    caches.configMaps.on("change", touchOwner);
    caches.keySecrets.on("change", touchOwner);
    caches.disruptionBudgets.on("change", touchOwner);
    caches.replicaSets.on("change", touchOwner);
    caches.pods.on(
      "change",
      follow((workload) => this.#onGatewaysChanged(workload)),
    );
  }

  #followReferences(): void {
    const { caches } = this.#context;
    for (const [kind, informer] of Object.entries(caches.referable)) {
      informer.on("change", ({ metadata: { namespace = "", name } }) => {
        for (const workload of caches.workloadsIn(namespace)) {
          if (referencesOf(workload).some((found) => found.kind === kind && found.name === name))
            this.#touchWorkload(workload);
        }
      });
    }
  }

  #touchWorkload(workload: Workload): void {
    touch(workload.kind === "MCPServer" ? this.#servers : this.#gateways, workload);
  }

  #onCompiled(namespace: string): void {
    const { caches, control, store } = this.#context;
    const changed = new Set<string>();
    for (const server of caches.serversIn(namespace)) {
      const view = control.server(namespace, server.metadata.uid);
      const key = keyOf(server.metadata);
      if (!view || this.#fingerprints.get(key) === fingerprintOf(view)) continue;
      this.#fingerprints.set(key, fingerprintOf(view));
      changed.add(server.metadata.uid);
      touch(this.#servers, server);
    }
    for (const gateway of caches.gatewaysIn(namespace)) touch(this.#gateways, gateway);
    for (const policy of caches.policiesIn(namespace)) {
      const { resource, targets } = control.policy(namespace, policy.metadata.uid) ?? {};
      const uids = targets?.map(({ metadata }) => metadata.uid);
      const [key, fingerprint] = [policy.metadata.uid, JSON.stringify([resource?.metadata.generation, uids])];
      if (this.#fingerprints.get(key) === fingerprint && !uids?.some((uid) => changed.has(uid))) continue;
      this.#fingerprints.set(key, fingerprint);
      touch(this.#policies, policy);
    }
    for (const guardrail of caches.guardrails.all()) touch(this.#guardrails, guardrail, FLEET_GATHER_MS);
    for (const block of caches.blocksIn(namespace)) touch(this.#blocks, block);
    for (const block of caches.blocksIn(store.fleetNamespace)) touch(this.#blocks, block, FLEET_GATHER_MS);
  }

  #onGatewaysChanged(workload: Workload): void {
    this.#touchWorkload(workload);
    const snapshot = this.#context.control.server(workload.metadata.namespace, workload.metadata.uid)?.wanted.snapshot;
    for (const { source } of snapshot?.policies ?? []) {
      const metadata = parseSource(source);
      if (metadata.namespace) touch(this.#policies, { metadata });
      else touch(this.#guardrails, { metadata }, FLEET_GATHER_MS);
    }
    for (const { source } of snapshot?.blocks ?? [])
      touch(this.#blocks, { metadata: parseSource(source) }, FLEET_GATHER_MS);
  }
}

function isEdit(before: KubeObject | undefined, after: KubeObject | undefined): boolean {
  if (!before || !after || versionOf(before) !== versionOf(after)) return true;
  // A null that `kubectl apply` dropped shows only here, and leaves the generation as it was.
  return before.metadata.annotations?.[LAST_APPLIED] !== after.metadata.annotations?.[LAST_APPLIED];
}

function touch(queue: WorkQueue, { metadata }: KubeObject, gatherMs = GATHER_MS): void {
  queue.addAfter(keyOf(metadata), gatherMs);
}
