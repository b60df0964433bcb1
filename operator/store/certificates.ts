import { EventEmitter } from "node:events";
import type { MCPServer } from "../../crds/server.ts";
import { type Logger, messageOf } from "../../lib/logger.ts";
import { WorkQueue } from "../../control/work-queue.ts";
import type { Caches } from "../caches/caches.ts";
import type { KubeClient } from "../kube/client.ts";
import { keyOf, TYPES } from "../kube/objects.ts";
import { TLS_FILES } from "../manifests/references.ts";

/** A chain goes into the snapshot of an MCPGateway, which one member must not be able to fill. */
const MAX_CHAIN_BYTES = 16 * 1024;
const CERTIFICATE = /-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----/g;

/** Only the certificates: some tools put the private key in the same file. */
function chainIn(base64 = ""): string | undefined {
  const chain = Buffer.from(base64, "base64").toString().match(CERTIFICATE)?.join("\n");
  return chain && chain.length <= MAX_CHAIN_BYTES ? chain : undefined;
}

function secretOf({ spec }: MCPServer): string | undefined {
  return spec.gatewayRefs && spec.listener?.tls?.secretName;
}

/** The public certificate chains of the servers that serve HTTPS and ask to join an MCPGateway. */
export class Certificates extends EventEmitter<{ changed: [server: MCPServer] }> {
  readonly #client: KubeClient;
  readonly #caches: Caches;
  readonly #queue: WorkQueue;
  /** By the server's key. */
  readonly #chains = new Map<string, string>();

  constructor(client: KubeClient, caches: Caches, logger: Logger) {
    super();
    this.#client = client;
    this.#caches = caches;
    this.#queue = new WorkQueue({
      concurrency: 4,
      run: (key) => this.#read(key),
      onError: (server, error) => logger.warn({ server, error: messageOf(error) }, "certificate not read yet"),
    });
    caches.servers.on("change", ({ metadata }, before, after) => {
      if ((before && secretOf(before)) !== (after && secretOf(after))) this.#queue.add(keyOf(metadata));
    });
    caches.referable.Secret.on("change", ({ metadata: { namespace = "", name } }) => {
      for (const server of caches.serversIn(namespace))
        if (secretOf(server) === name) this.#queue.add(keyOf(server.metadata));
    });
  }

  /** Waits for the first attempt at each, so that a restart drops no member. */
  load(): Promise<void> {
    for (const server of this.#caches.servers.all()) if (secretOf(server)) this.#queue.add(keyOf(server.metadata));
    return this.#queue.idle();
  }

  of({ metadata }: MCPServer): string | undefined {
    return this.#chains.get(keyOf(metadata));
  }

  stop(): Promise<void> {
    return this.#queue.stop();
  }

  async #read(key: string): Promise<void> {
    const server = this.#caches.servers.byKey(key);
    const name = server && secretOf(server);
    const address = name && { namespace: server.metadata.namespace, name: encodeURIComponent(name) };
    const secret = address
      ? await this.#client.get<{ data?: Record<string, string> }>(TYPES.secret, address)
      : undefined;
    const chain = chainIn(secret?.data?.[TLS_FILES.cert]);
    if (chain === this.#chains.get(key)) return;
    if (chain) this.#chains.set(key, chain);
    else this.#chains.delete(key);
    if (server) this.emit("changed", server);
  }
}
