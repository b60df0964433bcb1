import { EventEmitter } from "node:events";
import type { Logger } from "../../lib/logger.ts";
import type { KubeClient } from "../kube/client.ts";
import { Informer } from "../kube/informer.ts";
import type { ApiType, KubeObject } from "../kube/objects.ts";
import { MANAGED_SELECTOR } from "../manifests/metadata.ts";

/** Watches our objects of another project's type, for as long as its CRD exists. */
export class OptionalWatch<T extends KubeObject> extends EventEmitter<{
  /** The CRD has been installed, and the signal lasts as long as it does; or it has been deleted. */
  definitionChange: [whileInstalled: AbortSignal | undefined];
  change: [object: T, before: T | undefined];
}> {
  /** Absent without the CRD. */
  informer: Informer<T> | undefined;
  readonly #type: ApiType;
  readonly #newInformer: () => Informer<T>;

  constructor(client: KubeClient, type: ApiType, logger: Logger) {
    super();
    this.#type = type;
    this.#newInformer = (): Informer<T> => new Informer(client, type, logger, { labelSelector: MANAGED_SELECTOR });
  }

  /** Call it before `definitions` starts. */
  follow(definitions: Informer<KubeObject>, signal: AbortSignal): void {
    const name = `${this.#type.plural}.${this.#type.apiVersion.split("/")[0]}`;
    let watching: AbortController | undefined;
    definitions.on("change", ({ metadata }, before, after) => {
      if (metadata.name !== name || (before && after)) return;
      watching?.abort();
      watching = new AbortController();
      const whileInstalled = AbortSignal.any([signal, watching.signal]);
      this.informer = after && this.#newInformer();
      this.informer?.on("change", (object, earlier) => this.emit("change", object, earlier));
      void this.informer?.start(whileInstalled);
      this.emit("definitionChange", after && whileInstalled);
    });
  }
}
