import { isDeepStrictEqual } from "node:util";
import type { MCPServer } from "../../crds/server.ts";
import { isStdio } from "../../crds/transport.ts";
import { type CatalogEntry, type CatalogMessage, pack } from "../../lib/channel/catalog.ts";
import type { VersionedSnapshot } from "../../lib/channel/messages.ts";
import type { SleepState } from "../../lib/channel/sleep.ts";
import { contentId } from "../../policy/hash.ts";
import { memo } from "../../policy/match/memo.ts";
import { parseServerId } from "../../policy/names.ts";
import type { Compiler } from "../compiler.ts";
import type { Fleet, Replica } from "../fleet.ts";
import { type GatewayView, lastPushed, type ServerView } from "../workload-view.ts";
import { type Document, documentOf, type ServerDefinitions } from "./definitions.ts";
import { Listings } from "./listings.ts";

const BEST_FIRST = ["up", "unknown", "down"];

/** A list is filtered for a caller who is already known, so the MCPGateway gets none of the keys that prove one. */
const rulesOf = memo(({ snapshot: whole }: VersionedSnapshot): Document | undefined => {
  const { auth, tokenKeys: _keys, ...rest } = whole;
  const snapshot = { ...rest, ...(auth && { auth: { allowAnonymous: auth.allowAnonymous } }) };
  const packed = pack({ snapshotId: contentId(snapshot), snapshot });
  return packed === undefined ? undefined : documentOf(packed);
});

interface Sent {
  entry: CatalogEntry;
  documents: (Document | undefined)[];
}

/** Keeps each replica of an MCPGateway supplied with its members' rules and definitions. */
export class Catalog {
  readonly definitions: ServerDefinitions;
  readonly listings: Listings;
  sleepOf: (server: MCPServer) => SleepState | undefined = () => undefined;
  readonly #compiler: Compiler;
  readonly #fleet: Fleet;
  /** What each connection of an MCPGateway has been sent, by the member's uid. It may ask for nothing else. */
  readonly #sentTo = memo((_replica: Replica) => new Map<string, Sent>());
  /** What each connection of a sidecar has listed. */
  readonly #listedBy = new WeakMap<Replica, Document>();

  constructor(compiler: Compiler, fleet: Fleet, definitions: ServerDefinitions) {
    this.#compiler = compiler;
    this.#fleet = fleet;
    this.listings = new Listings(compiler, fleet, definitions);
    this.definitions = definitions.on("loaded", () => compiler.gateways().forEach((view) => this.#pushAll(view)));
    compiler.on("published", ({ metadata }) => this.push(metadata.namespace, metadata.uid));
    compiler.on("compiled", (namespace) => {
      for (const { resource } of compiler.viewsIn(namespace)) this.push(namespace, resource.metadata.uid);
    });
  }

  /** Sends what has changed: of a server to its MCPGateways, or of all its members to an MCPGateway. */
  push(namespace: string, uid: string): void {
    const [server, gateway] = [this.#compiler.server(namespace, uid), this.#compiler.gateway(namespace, uid)];
    if (gateway) return this.#pushAll(gateway);
    for (const { id, uid: gatewayUid } of (server && lastPushed(server)?.snapshot.gateways) ?? []) {
      const joined = this.#compiler.gateway(parseServerId(id, "").namespace, gatewayUid);
      const members = joined && lastPushed(joined)?.snapshot.front?.members;
      if (server && members?.some((member) => member.uid === uid)) this.#pushOne(server, gatewayUid);
    }
  }

  /** A replica has reported a change, or has gone. */
  replicasChanged({ namespace, serverUid }: Replica): void {
    // After a rollout, the last to have spoken may have been a pod of the old version.
    const listed = this.#fleet.of(serverUid).flatMap((replica) => this.#listedBy.get(replica) ?? []);
    const [first] = listed;
    if (first && !listed.some(({ id }) => id === this.definitions.of(serverUid)?.id))
      this.definitions.set(serverUid, first);
    this.push(namespace, serverUid);
  }

  receive(replica: Replica, message: CatalogMessage): void {
    if (message.type === "definitions") {
      const listed = documentOf(message.packed);
      const server = this.#compiler.server(replica.namespace, replica.serverUid);
      this.listings.add(replica, server, listed);
      if (server && !server.resource.spec.gatewayRefs?.length) return;
      this.#listedBy.set(replica, listed);
      this.definitions.set(replica.serverUid, listed);
      return this.push(replica.namespace, replica.serverUid);
    }
    const offered = this.#sentTo(replica)
      .values()
      .flatMap(({ documents }) => documents);
    replica.send({ type: "document", id: message.id, packed: offered.find((one) => one?.id === message.id)?.packed });
  }

  #pushAll(gateway: GatewayView): void {
    const { uid } = gateway.resource.metadata;
    const members = lastPushed(gateway)?.snapshot.front?.members ?? [];
    const uids = new Set(members.map((member) => member.uid));
    for (const sent of this.#fleet.of(uid).map(this.#sentTo))
      for (const known of sent.keys()) if (!uids.has(known)) sent.delete(known);
    for (const member of members) {
      const server = this.#compiler.server(parseServerId(member.id, "").namespace, member.uid);
      if (server && lastPushed(server)?.snapshot.gateways?.some((joined) => joined.uid === uid))
        this.#pushOne(server, uid);
    }
  }

  #pushOne(server: ServerView, gatewayUid: string): void {
    const replicas = this.#fleet.of(gatewayUid).filter(({ report }) => report);
    // An entry without the stored definitions would take a sleeping server off the lists.
    const next = replicas.length > 0 && this.definitions.isLoaded ? this.#entryOf(server) : undefined;
    if (!next) return;
    for (const replica of replicas) {
      const sent = this.#sentTo(replica);
      if (isDeepStrictEqual(sent.get(next.entry.uid)?.entry, next.entry)) continue;
      sent.set(next.entry.uid, next);
      replica.send(next.entry);
    }
  }

  #entryOf(server: ServerView): Sent | undefined {
    const { uid } = server.resource.metadata;
    const pushed = lastPushed(server);
    const [rules, definitions] = [pushed && rulesOf(pushed), this.definitions.of(uid)];
    const reports = this.#fleet.of(uid).flatMap(({ report }) => report ?? []);
    const state = BEST_FIRST.find((one) => reports.some(({ upstream }) => upstream.state === one)) ?? "unknown";
    const isQuarantined = reports.some(({ drift }) => drift?.action === "quarantine");
    const sleep = this.sleepOf(server.resource);
    const { transport } = server.resource.spec;
    const keepsNoState = transport.isolation === "Shared";
    const ofSleep = sleep && { sleep, keepsNoState };
    return (
      rules && {
        entry: {
          type: "catalogEntry",
          uid,
          rulesId: rules.id,
          definitionsId: definitions?.id,
          state,
          isQuarantined,
          hasCallerProcesses: isStdio(server.resource.spec) && !keepsNoState,
          ...ofSleep,
        },
        documents: [rules, definitions],
      }
    );
  }
}
