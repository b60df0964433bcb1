import { EventEmitter } from "node:events";
import type { Logger } from "../../lib/logger.ts";
import type { Child } from "../kube/children.ts";
import type { KubeClient } from "../kube/client.ts";
import { Informer } from "../kube/informer.ts";
import { type KubeObject, TYPES } from "../kube/objects.ts";
import { MANAGED_SELECTOR } from "../manifests/metadata.ts";

const DEFINITION = "ciliumnetworkpolicies.cilium.io";

/** Watches our CiliumNetworkPolicies for as long as their CRD exists. */
export class CiliumWatch extends EventEmitter<{
  /** The CRD has been installed or deleted. */
  crdChange: [];
  change: [policy: Child];
}> {
  /** Absent without the CRD. */
  policies: Informer<Child> | undefined;
  readonly #newInformer: () => Informer<Child>;
  readonly #definitions: Informer<KubeObject>;
  #watching: AbortController | undefined;

  constructor(client: KubeClient, logger: Logger) {
    super();
    this.#newInformer = () => new Informer(client, TYPES.ciliumPolicy, logger, { labelSelector: MANAGED_SELECTOR });
    this.#definitions = new Informer(client, TYPES.definition, logger, {
      metadataOnly: true,
      slim: ({ metadata: { name, resourceVersion } }) => ({ metadata: { name, resourceVersion } }),
    });
  }

  get healthy(): boolean {
    return this.#definitions.healthy;
  }

  /** Resolves once it is known whether the CRD exists. One that is not served must not hold up the operator. */
  start(signal: AbortSignal): Promise<void> {
    this.#definitions.on("change", ({ metadata }, before, after) => {
      if (metadata.name !== DEFINITION || (before && after)) return;
      this.#watching?.abort();
      this.#watching = new AbortController();
      this.policies = after && this.#newInformer();
      this.policies?.on("change", (policy) => this.emit("change", policy));
      void this.policies?.start(AbortSignal.any([signal, this.#watching.signal]));
      this.emit("crdChange");
    });
    return this.#definitions.start(signal);
  }
}
