import type { ControlState } from "../../control/control-plane.ts";
import { AuditFigures } from "../../control/summarize/audit-figures.ts";
import type { Caches } from "../caches/caches.ts";
import type { SecretSummaries } from "../caches/secret-summaries.ts";
import type { Backstops } from "../containment/backstops.ts";
import type { Keyring } from "../identity/keyring.ts";
import type { KubeClient } from "../kube/client.ts";
import { installerSecrets } from "../manifests/installer-secrets.ts";
import type { Options } from "../options.ts";
import type { Locks } from "../packages/locks.ts";
import type { Probes } from "../probes/probes.ts";
import type { Rotations } from "../rotation/rotations.ts";
import type { KubeStore } from "../store/store.ts";
import type { Upgrade } from "../upgrade/upgrade.ts";
import { reconcileBlock } from "./block/reconcile.ts";
import { watchBlocks } from "./block/watches.ts";
import { watchChanges } from "./changes.ts";
import type { Controller } from "./controller.ts";
import { reconcileGateway } from "./gateway/reconcile.ts";
import { watchGateways } from "./gateway/watches.ts";
import { reconcileGroup } from "./group/reconcile.ts";
import { watchGroups } from "./group/watches.ts";
import { reconcileGuardrail } from "./guardrail/reconcile.ts";
import { watchGuardrails } from "./guardrail/watches.ts";
import type { Handover } from "./handover.ts";
import { reconcileNamespace } from "./namespace/reconcile.ts";
import { watchNamespaces } from "./namespace/watches.ts";
import { reconcilePolicy } from "./policy/reconcile.ts";
import { policyReporter } from "./policy/status.ts";
import { watchPolicies } from "./policy/watches.ts";
import { reconcileLastEnforced } from "./last-enforced/reconcile.ts";
import { watchLastEnforced } from "./last-enforced/watches.ts";
import { reconcileServer } from "./server/reconcile.ts";
import { serverSummarizer } from "./server/status.ts";
import { watchServers } from "./server/watches.ts";
import { statusWriter } from "./status-writer.ts";
import { WebhookSecrets } from "./webhook-secrets.ts";
import { Children } from "./workload/children.ts";
import { Deployments } from "./workload/deployments.ts";
import { HttpRoutes } from "./workload/http-routes.ts";
import { NetworkPolicies } from "./workload/network-policies.ts";
import { Packages } from "./workload/packages.ts";
import { workloadReconciler } from "./workload/reconcile.ts";

interface Dependencies {
  client: KubeClient;
  caches: Caches;
  control: ControlState;
  store: KubeStore;
  keyring: Keyring;
  rotations: Rotations;
  upgrade: Upgrade;
  backstops: Backstops;
  probes: Probes;
  handover: Handover;
  secrets: SecretSummaries;
  locks: Locks;
}

/** The one place that hands each controller, and each of their steps, what it uses. */
export function createControllers(
  {
    client,
    caches,
    control,
    store,
    keyring,
    rotations,
    upgrade,
    backstops,
    probes,
    handover,
    secrets,
    locks,
  }: Dependencies,
  { namespace, installation, reservedSecrets, packages: settings }: Options,
): Controller[] {
  const { trustedNetworks, clusterDomain } = installation;
  const changes = watchChanges(caches, control, probes.prober, handover, namespace);
  const writeStatus = statusWriter(client, handover);

  const packages = new Packages({ client, caches, keyring, locks, settings });
  const networkPolicies = new NetworkPolicies({ client, caches, control, keyring, backstops, packages });
  const deployments = new Deployments({
    client,
    caches,
    keyring,
    rotations,
    upgrade,
    installation,
    packages,
    sleep: control.sleep,
  });
  const secretRefusal = installerSecrets({ namespace, installation, reservedSecrets });
  const children = new Children({
    secretRefusal,
    caches,
    store,
    networkPolicies,
    deployments,
    packages,
    trustedNetworks,
  });
  const reconcileWorkload = workloadReconciler({
    caches,
    control,
    children,
    httpRoutes: new HttpRoutes({ client, caches, control }),
    rotations,
    upgrade,
    clusterDomain,
    writeStatus,
  });
  const webhookSecrets = new WebhookSecrets(caches, secrets, namespace);
  const summarize = serverSummarizer(caches, store, backstops, probes, webhookSecrets);

  const auditFigures = new AuditFigures();
  const reportPolicy = policyReporter({ caches, control, backstops, auditFigures, webhookSecrets, writeStatus });
  const { guardrails, fleetNamespace } = store;

  return [
    {
      name: "mcpserver",
      watch: (enqueue) => {
        watchServers({ caches, changes, keyring, rotations, upgrade }, enqueue);
        webhookSecrets.watch("MCPServer", enqueue);
        locks.on("changed", (server) => enqueue(server));
      },
      reconcile: (key) => reconcileServer({ caches, control, reconcileWorkload, summarize }, key),
    },
    {
      name: "mcpgateway",
      watch: (enqueue) => watchGateways({ caches, changes, keyring, rotations, upgrade }, enqueue),
      reconcile: (key) => reconcileGateway(caches, control, reconcileWorkload, key),
    },
    {
      name: "mcpegresspolicy",
      watch: (enqueue) => {
        watchPolicies({ caches, control, changes, auditFigures }, enqueue);
        webhookSecrets.watch("MCPEgressPolicy", enqueue);
      },
      reconcile: (key) => reconcilePolicy(caches, control, reportPolicy, key),
    },
    {
      name: "mcpclusteregresspolicy",
      watch: (enqueue) => {
        watchGuardrails({ caches, control, changes, guardrails, auditFigures }, enqueue);
        webhookSecrets.watch("MCPClusterEgressPolicy", enqueue);
      },
      reconcile: (key) => reconcileGuardrail(caches, store, reportPolicy, key),
    },
    {
      name: "mcpservergroup",
      watch: (enqueue) => watchGroups(caches, enqueue),
      reconcile: (key) => reconcileGroup(caches, writeStatus, key),
    },
    {
      name: "mcpblock",
      watch: (enqueue) => watchBlocks(caches, changes, fleetNamespace, enqueue),
      reconcile: (key) => reconcileBlock({ caches, control, fleetNamespace, writeStatus }, key),
    },
    {
      name: "lastenforced",
      watch: (enqueue) => watchLastEnforced(caches, changes, store.restored, enqueue),
      reconcile: (key) => reconcileLastEnforced({ client, caches, control, store }, key),
    },
    {
      name: "namespace",
      // Default deny is enforcement, not status.
      isUrgent: true,
      watch: (enqueue) => watchNamespaces(caches, enqueue),
      reconcile: (key) => reconcileNamespace({ client, caches, operatorNamespace: namespace }, key),
    },
  ];
}
