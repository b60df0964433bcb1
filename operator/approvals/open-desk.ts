import type { Registry } from "prom-client";
import { ApprovalDesk } from "../../control/approvals/desk.ts";
import type { ControlPlane } from "../../control/control-plane.ts";
import type { Logger } from "../../lib/logger.ts";
import { ArgumentsKey } from "../../lib/record/arguments-key.ts";
import type { VerdictLog } from "../../lib/record/verdict-log.ts";
import type { Caches } from "../caches/caches.ts";
import type { Keyring } from "../identity/keyring.ts";
import type { KubeClient } from "../kube/client.ts";
import type { Options } from "../options.ts";
import { KubeApprovals } from "./store.ts";

/** The desk over MCPApprovals. */
export function openDesk(
  { client, caches, control, keyring }: { client: KubeClient; caches: Caches; control: ControlPlane; keyring: Keyring },
  { namespace, consoleUrl, installation: { trustedNetworks } }: Options,
  log: VerdictLog,
  registry: Registry,
  logger: Logger,
): { desk: ApprovalDesk; stop(): Promise<void> } {
  const store = new KubeApprovals({ client, informer: caches.approvals, keyring, fleetNamespace: namespace, logger });
  const argumentsKeyOf = (uid: string): ArgumentsKey => ArgumentsKey.derivedFrom(keyring.derive("gateway key", uid));
  const desk = new ApprovalDesk({ control, store, argumentsKeyOf, logger, log, registry, trustedNetworks, consoleUrl });
  store.on("changed", () => desk.changed());
  return {
    desk,
    stop: async () => {
      await Promise.all([desk.stop(), store.stop()]);
    },
  };
}
