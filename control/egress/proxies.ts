import { EventEmitter } from "node:events";
import { isDeepStrictEqual } from "node:util";
import type { MCPServer } from "../../crds/server.ts";
import { type VersionedSnapshot, isCheckpointRequest, type VerdictCount } from "../../lib/channel/messages.ts";
import type { PackageRegistry } from "../../lib/channel/package-installer.ts";
import {
  type ConnectionRefusals,
  isProxyReport,
  PROXY_NAME,
  type ProxyPush,
  type RouteRules,
} from "../../lib/channel/routes.ts";
import { serverId } from "../../policy/names.ts";
import type { Compiler } from "../compiler.ts";
import type { CheckpointSigner } from "../checkpoint-signer.ts";
import { SeenBatches } from "../seen-batches.ts";
import type { Link } from "../sidecar-channel.ts";
import { Feed } from "../services/feed.ts";
import { routeBatch } from "./route-batch.ts";
import { installerAccountOf, installerRules } from "./installer-route.ts";
import { credentialHashesOf, type RouteEntry, routeOf } from "./route.ts";

interface Routed extends RouteEntry {
  resource: MCPServer;
}

/** The control plane's end of the egress proxies' channels. They get only what has been stored. */
export class Proxies extends EventEmitter<{ refusals: [server: MCPServer, counts: VerdictCount[]] }> {
  readonly #compiler: Compiler;
  readonly #signer: CheckpointSigner;
  readonly #passwordOf: (serverUid: string) => string[];
  readonly #installerRules: RouteRules;
  /** By server id, or by the name of an installer's account. */
  readonly #routed = new Map<string, Routed>();
  readonly #seen = new WeakSet<VersionedSnapshot>();
  readonly #feeds = new Set<Feed>();
  readonly #batches = new SeenBatches();
  readonly #connections = new Set<{ pod: string; feed: Feed; send(push: ProxyPush): void; acknowledged?: number }>();
  #authorities: Extract<ProxyPush, { type: "authorities" }> | undefined;

  /** Make it before the control plane first compiles. */
  constructor(
    compiler: Compiler,
    signer: CheckpointSigner,
    passwordOf: (serverUid: string) => string[],
    registries: PackageRegistry[] = [],
  ) {
    super();
    this.#compiler = compiler;
    this.#signer = signer;
    this.#passwordOf = passwordOf;
    this.#installerRules = installerRules(registries);
    compiler.on("published", (server, stored) => this.#route(server, stored));
    compiler.on("compiled", (namespace) => this.#review(namespace));
  }

  /** Joins a proxy whose pod the caller has verified. */
  attach(pod: string, send: (push: ProxyPush) => void): Link {
    const feed = new Feed(this.#routed.keys(), () => routeBatch((server) => this.#routed.get(server), send));
    this.#feeds.add(feed);
    const connection = { pod, feed, send, acknowledged: undefined as number | undefined };
    this.#connections.add(connection);
    if (this.#authorities) send(this.#authorities);
    return {
      receive: (message) => {
        if (isCheckpointRequest(message)) {
          const checkpoint = this.#signer.sign(message.head, pod, PROXY_NAME);
          if (checkpoint) send({ type: "checkpoint", checkpoint });
        } else if (isProxyReport(message)) {
          if (message.type === "routesApplied") return feed.applied();
          if (message.type === "authoritiesApplied") return void (connection.acknowledged = message.revision);
          this.#count(message);
          send({ type: "received", stream: message.stream, batch: message.batch });
        }
      },
      detach: () => {
        this.#feeds.delete(feed);
        this.#connections.delete(connection);
      },
    };
  }

  /** Tells the proxies which authorities verify the channel, since their mounted file can lag by minutes. */
  useAuthorities(revision: number, authorities: string[]): void {
    if (revision === this.#authorities?.revision && authorities === this.#authorities.authorities) return;
    this.#authorities = { type: "authorities", revision, authorities };
    for (const connection of this.#connections) connection.send(this.#authorities);
  }

  /** Whether this pod is connected, and has acknowledged the last authorities and passwords. */
  hasKeys(pod: string): boolean {
    return [...this.#connections].some(
      (it) => it.pod === pod && it.feed.isSettled && it.acknowledged === this.#authorities?.revision,
    );
  }

  /** Call when `passwordOf` has begun to give other passwords. */
  passwordsChanged(): void {
    for (const { resource, stored } of this.#compiler.servers()) if (stored) this.#route(resource, stored);
  }

  #count({ server, stream, batch, tallies }: ConnectionRefusals): void {
    const resource = this.#routed.get(server)?.resource;
    if (resource && this.#batches.add(stream, batch)) this.emit("refusals", resource, tallies);
  }

  /** Finds what no publication announces: servers that are gone, and snapshots read back from the store. */
  #review(namespace: string): void {
    for (const [id, { resource }] of this.#routed) {
      const { metadata } = resource;
      if (metadata.namespace === namespace && !this.#compiler.server(namespace, metadata.uid)) this.#set(id, undefined);
    }
    for (const { resource, stored } of this.#compiler.servers()) {
      if (resource.metadata.namespace !== namespace || !stored) continue;
      if (!this.#seen.has(stored)) this.#route(resource, stored);
      // An edit of `package` may leave the snapshot as it was.
      else this.#routeInstaller(resource, stored);
    }
  }

  #route(resource: MCPServer, stored: VersionedSnapshot): void {
    this.#seen.add(stored);
    const entry = routeOf(stored, this.#passwordOf(resource.metadata.uid));
    this.#set(serverId(resource), entry && { ...entry, resource });
    this.#routeInstaller(resource, stored);
  }

  #routeInstaller(resource: MCPServer, { snapshotId }: VersionedSnapshot): void {
    const { name, uid } = installerAccountOf(resource);
    if (!resource.spec.package) return this.#set(name, undefined);
    const route = {
      server: name,
      ...credentialHashesOf(this.#passwordOf(uid)),
      snapshotId,
      rules: this.#installerRules,
    };
    if (!isDeepStrictEqual(route, this.#routed.get(name)?.route)) this.#set(name, { route, ruleSets: [], resource });
  }

  #set(id: string, routed: Routed | undefined): void {
    if (routed) this.#routed.set(id, routed);
    else if (!this.#routed.delete(id)) return;
    for (const feed of this.#feeds) feed.changed(id);
  }
}
