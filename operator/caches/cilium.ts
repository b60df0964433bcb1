import { EventEmitter } from "node:events";
import { backoffMs } from "../../lib/backoff.ts";
import { type Logger, messageOf } from "../../lib/logger.ts";
import type { Child } from "../kube/children.ts";
import { hasCode, type KubeClient } from "../kube/client.ts";
import type { Informer } from "../kube/informer.ts";
import { type KubeObject, TYPES } from "../kube/objects.ts";
import { sampleCiliumPolicy } from "../manifests/egress-policy.ts";
import { OptionalWatch } from "./optional-watch.ts";

const RETRY = { firstMs: 500, longestMs: 30_000 };

/** A 403 also comes from a role that is still to be applied, and from an admission plugin that is not ready. */
function isRefusal(error: unknown): boolean {
  return hasCode(error, 400, 422) || (hasCode(error, 403) && /denied (the )?request/.test(error.message));
}

/** Watches our CiliumNetworkPolicies for as long as their CRD exists, and learns whether the cluster takes them. */
export class CiliumWatch extends EventEmitter<{
  /** The CRD has been installed or deleted, or the dry run has its answer. */
  supportChange: [];
  change: [policy: Child];
}> {
  /** Absent while the dry run has no answer. */
  acceptsDnsRules: boolean | undefined = false;
  readonly #client: KubeClient;
  readonly #logger: Logger;
  readonly #sample: Child;
  readonly #definitions: Informer<KubeObject>;
  readonly #watch: OptionalWatch<Child>;

  constructor(client: KubeClient, logger: Logger, operatorNamespace: string, definitions: Informer<KubeObject>) {
    super();
    this.#client = client;
    this.#logger = logger;
    this.#sample = sampleCiliumPolicy(operatorNamespace);
    this.#definitions = definitions;
    this.#watch = new OptionalWatch<Child>(client, TYPES.ciliumPolicy, logger);
    this.#watch.on("change", (policy) => this.emit("change", policy));
  }

  /** Absent without the CRD. */
  get policies(): Informer<Child> | undefined {
    return this.#watch.informer;
  }

  get healthy(): boolean {
    return this.#definitions.healthy;
  }

  /** Starts `definitions`. Waits for one try of the dry run at most: a CRD that is not served must not hold up the operator. */
  async start(signal: AbortSignal): Promise<void> {
    let firstTry: Promise<void> | undefined;
    this.#watch.follow(this.#definitions, signal);
    this.#watch.on("definitionChange", (whileInstalled) => {
      this.acceptsDnsRules = whileInstalled ? undefined : false;
      firstTry = whileInstalled && this.#dryRun(whileInstalled);
      this.emit("supportChange");
    });
    await this.#definitions.start(signal);
    await firstTry;
  }

  /** AKS has the CRD, and an admission policy that refuses DNS rules (Azure/AKS#4663). */
  async #dryRun(signal: AbortSignal, failures = 0): Promise<void> {
    if (signal.aborted) return;
    let isAccepted = true;
    try {
      await this.#client.apply(TYPES.ciliumPolicy, this.#sample, { force: true, dryRun: true });
    } catch (error) {
      const fields = { error: messageOf(error) };
      if (!isRefusal(error)) {
        this.#logger.warn(fields, "the dry run of a CiliumNetworkPolicy failed; trying again");
        setTimeout(() => void this.#dryRun(signal, failures + 1), backoffMs(failures, RETRY)).unref();
        return;
      }
      this.#logger.info(fields, "the cluster refuses a CiliumNetworkPolicy with DNS rules, so flavor Auto is Proxy");
      isAccepted = false;
    }
    if (signal.aborted) return;
    this.acceptsDnsRules = isAccepted;
    this.emit("supportChange");
  }
}
