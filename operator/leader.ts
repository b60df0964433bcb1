import type { KeyObject } from "node:crypto";
import { hostname } from "node:os";
import { setMaxListeners } from "node:events";
import { Router } from "express";
import { BrokerReplicas } from "../control/broker/replicas.ts";
import { consoleApp } from "../control/console/console.ts";
import { createControlPlane } from "../control/control-plane.ts";
import { giveWay } from "../control/give-way.ts";
import { GATEWAY_TOKEN_AUDIENCE } from "../lib/channel/sidecar-config.ts";
import { CALL_INDEX_NAME } from "../lib/export/call-index.ts";
import { startExport } from "../lib/export/start.ts";
import type { Logger } from "../lib/logger.ts";
import { recordControlEvents, recordLockEvents, recordUpgradeEvents } from "./events.ts";
import { hasSignIn } from "../policy/compile/broker.ts";
import { KubeApprovals } from "./approvals/store.ts";
import { finishRestores } from "./backup/finish-restores.ts";
import { labelExisting } from "./backup/label-existing.ts";
import { backupRoutes } from "./backup/routes.ts";
import { BlockRecorder } from "./store/block-recorder.ts";
import { KubeBlocks } from "./store/blocks.ts";
import { recordCompileEvents } from "./compile-events.ts";
import { linkCallIndex } from "./call-index.ts";
import { Caches } from "./caches/caches.ts";
import { SecretSummaries } from "./caches/secret-summaries.ts";
import { KubeDefinitions } from "./store/definitions.ts";
import { KubeHistory } from "./store/history.ts";
import { apiUsers } from "./api/users.ts";
import { ChannelServer, type Identify } from "./channel/channel-server.ts";
import { clusterKeys } from "./identity/cluster-keys.ts";
import { followKeyring } from "./identity/follow-keyring.ts";
import { Keyring } from "./identity/keyring.ts";
import { argumentsKeyOf, proxyPasswordsOf } from "./identity/workload-keys.ts";
import { pushKeys } from "./rotation/key-pusher.ts";
import { registerKeyMetrics } from "./rotation/metrics.ts";
import { Rotations } from "./rotation/rotations.ts";
import { followOwnership, replicaOf } from "./channel/pod-identity.ts";
import { publishServiceTrust, serviceOf, type Service, type Services } from "./channel/service-identity.ts";
import { BROKER_NAME } from "../lib/broker/protocol.ts";
import { PROXY_NAME } from "../lib/channel/routes.ts";
import { NOT_INSTALLED, runBroker } from "./broker/broker.ts";
import { signingKeyFrom } from "../lib/derived-key.ts";
import { VerdictLog } from "../lib/record/verdict-log.ts";
import { publishAuditKey } from "./identity/audit-key.ts";
import { TokenReviewer } from "./identity/reviews.ts";
import type { KubeClient } from "./kube/client.ts";
import { EventRecorder } from "./kube/event-recorder.ts";
import type { Metrics } from "./metrics.ts";
import { registerExpiryMetrics } from "./metrics/expiry.ts";
import { registerFaultMetrics } from "./metrics/faults.ts";
import type { Options } from "./options.ts";
import { Locks } from "./packages/locks.ts";
import { OwnedBlocks } from "./store/owned-blocks.ts";
import { registerProbeMetrics } from "./probes/metrics.ts";
import { startProbes } from "./probes/probes.ts";
import { Backstops } from "./containment/backstops.ts";
import { createControllers } from "./controllers/create.ts";
import { Handover } from "./controllers/handover.ts";
import { runControllers } from "./controllers/runner.ts";
import { watchEdits } from "./store/edits.ts";
import { KubeSleep } from "./store/sleep.ts";
import { KubeStore } from "./store/store.ts";
import { registerStagingMetrics } from "./upgrade/metrics.ts";
import { Upgrade } from "./upgrade/upgrade.ts";
import { installerSecrets } from "./manifests/installer-secrets.ts";
import { KubeReferences } from "./store/references.ts";
import { hostOf } from "../lib/net/address-guard.ts";

const STDOUT = 1;

export interface Leader {
  api: Router;
  console: Router;
  isHealthy(): boolean;
  stop(): Promise<void>;
}

function podIdentifier(client: KubeClient, caches: Caches, namespace: string, services: Services): Identify {
  const reviewer = new TokenReviewer(client, GATEWAY_TOKEN_AUDIENCE);
  return async (token) => {
    const user = await reviewer.userOf(token);
    if (!user) return { code: 401, reason: `the token is not valid for the audience ${GATEWAY_TOKEN_AUDIENCE}` };
    const replica = serviceOf(user, namespace, services) ?? (await replicaOf(user, client, caches));
    return typeof replica === "string" ? { code: 403, reason: replica } : replica;
  };
}

/** Starts all that only the holder of the Lease may do. */
export async function lead(
  client: KubeClient,
  options: Options,
  identity: string,
  metrics: Metrics,
  logger: Logger,
): Promise<Leader> {
  // What is started last is stopped first.
  const running = new AsyncDisposableStack();
  const watching = new AbortController();
  setMaxListeners(0, watching.signal);
  const keyring = await Keyring.load(client, options.namespace);
  await labelExisting(client, options.namespace, logger);
  const caches = new Caches(client, logger, options.namespace);
  const ownedBlocks = new OwnedBlocks(client, caches, logger);
  // Nothing is compiled before this: an empty cache looks like "no policy".
  await caches.start(watching.signal);

  const store = new KubeStore(client, caches, keyring, ownedBlocks, options);
  await store.recallGuardrails();
  const { trustedNetworks, callIndexUrl } = options.installation;
  const instance = process.env.POD_NAME ?? hostname();
  const log = new VerdictLog({ fd: STDOUT, producer: instance, logger });
  const siem = options.installation.export?.siem;
  const exporter = siem && startExport({ siem }, { log, registry: metrics.registry, logger, instance });
  const checkpointKey = (): KeyObject =>
    signingKeyFrom(keyring.derive("checkpoints", "", keyring.versionsOf("checkpoints").current));
  running.defer(() => exporter?.close());
  const callIndex = callIndexUrl
    ? await linkCallIndex(callIndexUrl, keyring, { log, registry: metrics.registry, logger })
    : undefined;
  running.defer(() => callIndex?.close());
  const approvals = new KubeApprovals({
    client,
    informer: caches.approvals,
    keyring,
    fleetNamespace: options.namespace,
    logger,
  });
  for (const part of [ownedBlocks, approvals]) running.defer(() => part.stop());
  const passwordOf = (uid: string): string[] => proxyPasswordsOf(keyring, uid);
  const references = new KubeReferences(client, caches, installerSecrets(options));
  const blockRecorder = new BlockRecorder({ client, blocks: caches.blocks, namespace: options.namespace, log, logger });
  const control = createControlPlane({
    stores: {
      resources: store,
      references,
      blocks: new KubeBlocks(client, caches, blockRecorder, options.namespace),
      approvals,
      sleep: new KubeSleep(caches),
      history: new KubeHistory(client, options.namespace),
      definitions: new KubeDefinitions(client, options.namespace),
    },
    keys: {
      checkpoints: checkpointKey(),
      argumentsKeyOf: (uid, id) => argumentsKeyOf(keyring, uid, id),
      clusterKeys: () => clusterKeys(client),
      proxyPasswordOf: options.egressProxy === undefined ? undefined : passwordOf,
    },
    log,
    registry: metrics.registry,
    logger,
    trustedNetworks,
    packageRegistries: Object.values(options.packages.registries),
    consoleUrl: options.consoleUrl,
    askCallIndex: callIndex?.ask,
    liveReplicas: (server) => caches.livePods(server).length,
  });
  const { signer, proxies } = control;
  await publishAuditKey(client, options.namespace, signer.publicKey);
  const brokerReplicas = new BrokerReplicas(control.compiler, control.brokerEntries);
  const services = new Map<string, Service>();
  if (proxies) services.set(PROXY_NAME, proxies);
  if (options.broker)
    services.set(BROKER_NAME, {
      attach: (pod, send) => brokerReplicas.attach(send, pod),
      hasKeys: (pod) => brokerReplicas.hasSecretsIn(pod),
    });
  else brokerReplicas.setFault(NOT_INSTALLED);
  callIndex?.sources.follow(control.compiler);
  if (callIndex) services.set(CALL_INDEX_NAME, callIndex.service);
  await publishServiceTrust(client, options.namespace, services, keyring);
  const recorder = new EventRecorder(client, identity, logger, () => giveWay(control.compiler));
  running.defer(() => recorder.stop());
  const upgrade = await Upgrade.load(client, caches, options, logger);
  const { namespace, channelPort, egressProxy, installation } = options;
  const settings = { ...options.backstop, namespace, channelPort, egressProxy };
  const backstops = new Backstops({ caches, control, keyring, installation, settings });
  const probes = await startProbes({ caches, control, backstops }, options, logger);
  const secrets = new SecretSummaries(client, caches, logger);
  running.defer(() => secrets.stop());
  const locks = new Locks(client, caches, options, logger);
  running.defer(() => locks.stop());
  await locks.start();
  const handover = new Handover();
  watchEdits(caches, store, (edited) => control.compiler.changed(edited));
  references.on("changed", (edited) => control.compiler.changed(edited));
  const brokerParts = { client, caches, store, keyring, compiler: control.compiler, brokerReplicas, logger };
  const broker = options.broker && (await runBroker(brokerParts, namespace, options.broker));
  const { recordAction } = control;
  const rotations = new Rotations({
    client,
    caches,
    keyring,
    control,
    store,
    approvals,
    services,
    broker,
    recorder,
    recordAction,
  });
  registerKeyMetrics(metrics.registry, rotations, keyring);
  const keyPusher = pushKeys(keyring, caches, control.sidecars, logger);
  const controllers = createControllers(
    { client, caches, control, store, keyring, rotations, upgrade, backstops, probes, handover, secrets, locks },
    options,
  );
  const runner = runControllers(controllers, control.compiler, metrics, logger);
  recordUpgradeEvents(upgrade, recorder);
  recordLockEvents(locks, recorder);
  metrics.followUpgrade(upgrade);
  registerStagingMetrics(metrics.registry, upgrade);
  recordControlEvents(control, recorder);
  recordCompileEvents(caches, recorder);
  metrics.follow(caches);
  registerExpiryMetrics(metrics.registry, caches, secrets, keyring);
  // The broker is off until the first signIn.
  const isBrokerOn = (): boolean =>
    options.broker !== undefined &&
    (caches.deployments.get({ namespace, name: BROKER_NAME }) !== undefined || caches.workloads().some(hasSignIn));
  const serviceStates = {
    [BROKER_NAME]: (): boolean | undefined => (isBrokerOn() ? brokerReplicas.isServing : undefined),
    [CALL_INDEX_NAME]: (): boolean | undefined => callIndex?.isServing(),
  };
  registerFaultMetrics(metrics.registry, caches, serviceStates, namespace);
  registerProbeMetrics(metrics.registry, caches, probes.prober);
  await blockRecorder.start();
  await control.start();

  const host = hostOf(new URL(installation.channelUrl));
  const certificate = await keyring.serverCertificate(host, Date.now());
  const identify = podIdentifier(client, caches, options.namespace, services);
  const channel = new ChannelServer(certificate, control.sidecars, identify, logger, probes.prober);
  running.defer(() => channel.close());
  // The channel stays open for the last answers about held calls.
  running.defer(() => control.stop());
  running.defer(() => blockRecorder.stop());
  // A sidecar that is dropped dials again, and then hears whether it still has a server.
  followOwnership(caches, (podUid) => channel.drop(podUid));
  await channel.listen(options.channelPort, options.bindAddress);
  handover.start();
  control.sidecars.on("attached", () => handover.noteArrival());

  // Open channels stay open, so a pod that trusts the earlier key gets every change until it is replaced.
  keyring.on("replaced", () => {
    logger.warn("the identity Secret holds another signing key; using it, which rolls every Deployment");
    void control.compiler.refresh();
  });
  let { snapshotKeys } = keyring;
  const publishKeys = async (): Promise<void> => {
    if (snapshotKeys !== keyring.snapshotKeys) proxies?.passwordsChanged();
    ({ snapshotKeys } = keyring);
    signer.useKey(checkpointKey());
    if (keyring.revision > 0) proxies?.useAuthorities(keyring.revision, keyring.trust.authorities);
    channel.useCertificate(await keyring.serverCertificate(host, Date.now()));
    await callIndex?.renewCertificates();
    await publishAuditKey(client, options.namespace, signer.publicKey);
    await publishServiceTrust(client, options.namespace, services, keyring);
    await broker?.renewKeys();
  };
  const keyCheck = followKeyring(keyring, caches, logger, publishKeys, () => rotations.advance());

  const users = apiUsers(client, control.compiler, options, logger);
  for (const part of [upgrade, runner, users, keyPusher, probes]) running.defer(() => part.stop());
  running.defer(() => broker?.stop());
  const { askBroker } = control.brokerEntries;
  const restores = finishRestores({ client, caches, askBroker, recordAction: control.recordAction, logger }, namespace);
  running.defer(() => restores.stop());
  running.defer(() => watching.abort());
  running.defer(() => keyCheck.stop());

  return {
    api: Router().use(
      backupRoutes(client, keyring.address, askBroker, control.recordAction, logger),
      control.api(users.authenticate, rotations),
    ),
    console: consoleApp({
      auth: options.apiAuth,
      clientId: options.consoleClientId,
      signIns: control.consoleSignIns,
      trustedNetworks,
      logger,
    }),
    isHealthy: () => caches.healthy,
    stop: () => running.disposeAsync(),
  };
}
