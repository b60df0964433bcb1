import type { KeyObject } from "node:crypto";
import { hostname } from "node:os";
import { setMaxListeners } from "node:events";
import type { Router } from "express";
import { createApi } from "../control/api/api.ts";
import { consoleApp } from "../control/console/console.ts";
import { ControlPlane } from "../control/control-plane.ts";
import { followDrift } from "../control/drift.ts";
import { Proxies } from "../control/egress/proxies.ts";
import { giveWay } from "../control/give-way.ts";
import { PolicyHistory } from "../control/history/history.ts";
import { IssuerKeys } from "../control/issuer-keys.ts";
import { GATEWAY_TOKEN_AUDIENCE } from "../lib/channel/sidecar-config.ts";
import { startExport } from "../lib/export/start.ts";
import type { Logger } from "../lib/logger.ts";
import { announce, announceHalts } from "./events.ts";
import { openDesk } from "./approvals/open-desk.ts";
import { KubeBlocks } from "./store/blocks.ts";
import { Caches } from "./caches/caches.ts";
import { Certificates } from "./store/certificates.ts";
import { KubeHistory } from "./store/history.ts";
import { apiUsers } from "./api/users.ts";
import { ChannelServer, type Identify } from "./channel/channel-server.ts";
import { clusterKeys } from "./identity/cluster-keys.ts";
import { followKeyring } from "./identity/follow-keyring.ts";
import { Keyring } from "./identity/keyring.ts";
import { followOwnership, replicaOf } from "./channel/pod-identity.ts";
import { proxyOf, publishProxyTrust } from "./channel/proxy-identity.ts";
import { Notary } from "../control/notary.ts";
import { signingKeyFrom } from "../lib/derived-key.ts";
import { VerdictLog } from "../lib/record/verdict-log.ts";
import { publishAuditKey } from "./identity/audit-key.ts";
import { TokenReviewer } from "./identity/reviews.ts";
import type { KubeClient } from "./kube/client.ts";
import { EventRecorder } from "./kube/event-recorder.ts";
import type { Metrics } from "./metrics.ts";
import type { Options } from "./options.ts";
import { OwnedBlocks } from "./store/owned-blocks.ts";
import { followProbes } from "./probes/metrics.ts";
import { startProbes } from "./probes/probes.ts";
import { Backstops } from "./containment/backstops.ts";
import { createControllers } from "./controllers/create.ts";
import { Handover } from "./controllers/handover.ts";
import { runControllers } from "./controllers/runner.ts";
import { watchEdits } from "./store/edits.ts";
import { KubeStore } from "./store/store.ts";
import { Upgrade } from "./upgrade/upgrade.ts";

const STDOUT = 1;

export interface Leader {
  api: Router;
  console: Router;
  isHealthy(): boolean;
  stop(): Promise<void>;
}

function gatewayIdentifier(client: KubeClient, caches: Caches, namespace: string, proxies?: Proxies): Identify {
  const reviewer = new TokenReviewer(client, GATEWAY_TOKEN_AUDIENCE);
  return async (token) => {
    const user = await reviewer.userOf(token);
    if (!user) return { code: 401, reason: `the token is not valid for the audience ${GATEWAY_TOKEN_AUDIENCE}` };
    const replica = (proxies && proxyOf(user, namespace, proxies)) ?? (await replicaOf(user, client, caches));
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
  const watching = new AbortController();
  setMaxListeners(0, watching.signal);
  const keyring = await Keyring.load(client, options.namespace);
  const caches = new Caches(client, logger);
  const ownedBlocks = new OwnedBlocks(client, caches, logger);
  // Nothing is compiled before this: an empty cache looks like "no policy".
  await caches.start(watching.signal);

  const certificates = new Certificates(client, caches, logger);
  await certificates.load();
  const store = new KubeStore(client, caches, keyring, certificates, ownedBlocks, options);
  await store.recallGuardrails();
  const { trustedNetworks } = options.installation;
  const issuerKeys = new IssuerKeys({ trustedNetworks, logger, clusterKeys: () => clusterKeys(client) });
  const control = new ControlPlane(store, logger, issuerKeys);
  const instance = process.env.POD_NAME ?? hostname();
  const log = new VerdictLog({ fd: STDOUT, producer: instance, logger });
  const siem = options.installation.export?.siem;
  const exporter = siem && startExport({ siem }, { log, registry: metrics.registry, logger, instance });
  const checkpointKey = (): KeyObject => signingKeyFrom(keyring.derive("checkpoints", ""));
  const notary = new Notary(checkpointKey(), log);
  control.notary = notary;
  await publishAuditKey(client, options.namespace, notary.publicKey);
  const passwordOf = (uid: string): string => keyring.derive("proxy credential", uid).toString("hex");
  const proxies = options.egressProxy === undefined ? undefined : new Proxies(control, passwordOf);
  if (proxies) await publishProxyTrust(client, options.namespace, keyring);
  const blocks = new KubeBlocks(client, caches, options.namespace);
  const drift = followDrift(control, blocks, logger, (server) => caches.livePods(server).length);
  const recorder = new EventRecorder(client, identity, logger, () => giveWay(control));
  const upgrade = await Upgrade.load(client, caches, options, logger);
  const { namespace, channelPort, egressProxy, installation } = options;
  const settings = { ...options.backstop, namespace, channelPort, egressProxy };
  const backstops = new Backstops({ caches, control, keyring, installation, settings });
  const probes = await startProbes({ caches, control, backstops }, options, logger);
  const handover = new Handover();
  watchEdits(caches, store, (edited) => control.changed(edited));
  const controllers = createControllers(
    { client, caches, control, store, keyring, upgrade, backstops, probes, handover },
    options,
  );
  const runner = runControllers(controllers, control, metrics, logger);
  announceHalts(upgrade, recorder);
  metrics.followUpgrade(upgrade);
  announce(control, recorder, proxies);
  metrics.follow(caches);
  followProbes(metrics.registry, caches, probes.prober);
  const history = new PolicyHistory(control, new KubeHistory(client, options.namespace), logger);
  await control.refresh();
  history.start();
  const approvals = openDesk({ client, caches, control, keyring }, options, log, metrics.registry, logger);

  const host = new URL(installation.channelUrl).hostname.replace(/^\[|\]$/g, "");
  const certificate = await keyring.serverCertificate(host, Date.now());
  const identify = gatewayIdentifier(client, caches, options.namespace, proxies);
  const channel = new ChannelServer(certificate, control, identify, logger, probes.prober);
  // A sidecar that is dropped dials again, and then hears whether it still has a server.
  followOwnership(caches, (podUid) => channel.drop(podUid));
  await channel.listen(options.channelPort, options.bindAddress);
  handover.start();
  control.on("attached", () => handover.noteArrival());

  // Open channels stay open, so a pod that trusts the earlier key gets every change until it is replaced.
  keyring.on("replaced", () => {
    logger.warn("the identity Secret holds another signing key; using it, which rolls every Deployment");
    notary.useKey(checkpointKey());
    proxies?.passwordsChanged();
    void control.refresh();
  });
  const keyCheck = followKeyring(keyring, caches, logger, async () => {
    channel.useCertificate(await keyring.serverCertificate(host, Date.now()));
    await publishAuditKey(client, options.namespace, notary.publicKey);
    if (proxies) await publishProxyTrust(client, options.namespace, keyring);
  });

  const users = apiUsers(client, control, options, logger);

  return {
    api: createApi({ control, blocks, authenticate: users.authenticate, logger, desk: approvals.desk, history }),
    console: consoleApp({ auth: options.apiAuth, clientId: options.consoleClientId, trustedNetworks, logger }),
    isHealthy: () => caches.healthy,
    stop: async () => {
      await keyCheck.stop();
      watching.abort();
      issuerKeys.stop();
      probes.stop();
      users.stop();
      await approvals.stop();
      await Promise.all([
        runner.stop(),
        drift.stop(),
        control.stop(),
        upgrade.stop(),
        certificates.stop(),
        ownedBlocks.stop(),
      ]);
      channel.close();
      await Promise.all([recorder.stop(), notary.close(), history.stop()]);
      await exporter?.close();
    },
  };
}
