import { type AskCallIndex, CallIndexUnavailable, type IndexAnswer } from "../control/call-index/interface.ts";
import { CallSources, CONTROL_PLANE } from "../control/call-index/known-sources.ts";
import { ServiceReplicas } from "../control/services/replicas.ts";
import { PeerIdentity } from "../lib/auth/peer-identity.ts";
import { CALL_INDEX_NAME, callIndexSink, feedCallIndex } from "../lib/export/call-index.ts";
import type { ExportOptions } from "../lib/export/start.ts";
import type { Service } from "./channel/service-identity.ts";
import type { Keyring } from "./identity/keyring.ts";
import { serviceCredentials } from "./identity/workload-keys.ts";

export interface CallIndexLink {
  sources: CallSources;
  service: Service;
  ask: AskCallIndex;
  isServing(): boolean;
  /** Call it when the authorities may have changed. */
  renewCertificates(): Promise<void>;
  close(): Promise<void>;
}

/** Tells the call index who may feed it, queries it, and feeds it the operator's own log. */
export async function linkCallIndex(
  url: string,
  keyring: Keyring,
  options: Omit<ExportOptions, "instance">,
): Promise<CallIndexLink> {
  const sources = new CallSources();
  const replicas = new ServiceReplicas({
    name: "the call index",
    uids: () => sources.byUid.keys(),
    entryOf: (uid) => sources.byUid.get(uid),
  });
  sources.on("changed", (uid) => replicas.changed(uid));
  const identity = new PeerIdentity(CONTROL_PLANE.uid);
  const renewCertificates = async (): Promise<void> => {
    replicas.useSecrets({ peer: await serviceCredentials(keyring, CALL_INDEX_NAME) });
    identity.use(await serviceCredentials(keyring, identity.uid));
  };
  await renewCertificates();
  const outbox = feedCallIndex(callIndexSink(url, identity), options);
  return {
    sources,
    service: { attach: (pod, send) => replicas.attach(send, pod), hasKeys: (pod) => replicas.hasSecretsIn(pod) },
    async ask(query) {
      const { answer, error } = await replicas.ask(query);
      if (error !== undefined) throw new CallIndexUnavailable(error);
      return answer as IndexAnswer;
    },
    isServing: () => replicas.isServing,
    renewCertificates,
    close: () => outbox.close(),
  };
}
