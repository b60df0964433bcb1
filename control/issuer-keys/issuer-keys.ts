import { EventEmitter } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "../../lib/logger.ts";
import type { DialerOptions } from "../../lib/net/checked-dialer.ts";
import type { Workload } from "../../policy/compile/resources.ts";
import type { KeySet, TokenKeys } from "../../policy/snapshot.ts";
import { fetchKeys, type KeyAddress } from "./fetch-keys.ts";
import { KeySource, type KeyTiming } from "./key-source.ts";

const TIMING: KeyTiming = { refreshMs: 300_000, minGapMs: 5000 };
/** How long a compile waits for keys that nobody has asked for before. Later ones cause another compile. */
const FIRST_FETCH_WAIT_MS = 1000;
const CLUSTER = "cluster";

export interface IssuerKeysOptions extends DialerOptions {
  logger: Logger;
  /** Gives the keys that sign ServiceAccount tokens. Absent outside a cluster. */
  clusterKeys?: () => Promise<KeySet>;
  timing?: KeyTiming;
}

interface Need {
  id: string;
  field: string;
  /** Absent for the cluster's keys. */
  address?: KeyAddress;
}

function needsOf({ spec: { auth } }: Workload): Need[] {
  return [
    ...(auth?.issuers ?? []).map(({ issuer, jwksUri }, index) => ({
      id: `${issuer} ${jwksUri ?? ""}`,
      field: `spec.auth.issuers[${index}]`,
      address: { issuer, jwksUri },
    })),
    ...(auth?.serviceAccounts ? [{ id: CLUSTER, field: "spec.auth.serviceAccounts" }] : []),
  ];
}

/** The keys of every issuer that some workload names, fetched once however many name it. */
export class IssuerKeys extends EventEmitter<{ changed: [namespace: string] }> {
  readonly #options: IssuerKeysOptions;
  readonly #sources = new Map<string, { source: KeySource; namespaces: Set<string> }>();
  #isStopped = false;

  constructor(options: IssuerKeysOptions) {
    super();
    this.#options = options;
  }

  /** Follows the issuers of a namespace's workloads, and no others for it, and gives the keys known so far. */
  async follow(namespace: string, workloads: readonly Workload[]): Promise<TokenKeys> {
    const needs = new Map(this.#isStopped ? [] : workloads.flatMap(needsOf).map((need) => [need.id, need]));
    for (const [id, { source, namespaces }] of this.#sources) {
      if (needs.has(id)) namespaces.add(namespace);
      else if (namespaces.delete(namespace) && namespaces.size === 0) {
        source.stop();
        this.#sources.delete(id);
      }
    }
    const started = [...needs.values()]
      .filter(({ id }) => !this.#sources.has(id))
      .map((need) => this.#start(need, namespace));
    if (started.length > 0) await Promise.race([Promise.all(started), sleep(FIRST_FETCH_WAIT_MS)]);

    const keySetOf = (id: string): KeySet | undefined => this.#sources.get(id)?.source.keySet;
    return {
      issuers: [...needs.values()].flatMap(({ id, address }) => (address && keySetOf(id)) ?? []),
      cluster: keySetOf(CLUSTER),
    };
  }

  /** Why some of a workload's keys are missing or could not be refreshed, if so. */
  problemOf(workload: Workload): string | undefined {
    for (const { id, field } of needsOf(workload)) {
      const problem = this.#sources.get(id)?.source.problem;
      if (problem) return `${field}: no fresh keys: ${problem}`;
    }
    return undefined;
  }

  /** For when a token has named a key that the workload's snapshot lacks. */
  refreshSoon(workload: Workload): void {
    for (const { id } of needsOf(workload)) this.#sources.get(id)?.source.refreshSoon();
  }

  stop(): void {
    this.#isStopped = true;
    for (const { source } of this.#sources.values()) source.stop();
    this.#sources.clear();
  }

  #start({ id, address }: Need, namespace: string): Promise<void> {
    const { logger, clusterKeys, timing = TIMING } = this.#options;
    const load = async (): Promise<KeySet> => {
      if (address) return fetchKeys(address, this.#options);
      if (!clusterKeys) throw new Error("ServiceAccount tokens can be verified only in a cluster");
      return clusterKeys();
    };
    const namespaces = new Set([namespace]);
    const source = new KeySource(load, timing, () => {
      if (source.problem)
        logger.warn({ issuer: address?.issuer ?? CLUSTER, error: source.problem }, "no fresh keys for an issuer");
      for (const each of namespaces) this.emit("changed", each);
    });
    this.#sources.set(id, { source, namespaces });
    return source.firstFetch;
  }
}
