import type { TestContext } from "node:test";
import { pino } from "pino";
import { controlPlaneOver } from "./control-plane.ts";
import type { Store } from "../../control/store.ts";
import type { Metadata } from "../../crds/common.ts";
import type { VersionedSnapshot } from "../../lib/channel/messages.ts";
import type { UpstreamConfig } from "../../lib/channel/sidecar-config.ts";
import type { Resources, Workload } from "../../policy/compile/resources.ts";
import { serverId } from "../../policy/names.ts";
import { type HarnessOptions, startGateway } from "./gateway.ts";
import { mcpGateway, server } from "./manifests.ts";
import { identityOf } from "./peers.ts";
import { type RecordingOptions, type RecordingServer, startRecordingServer } from "./recording-server.ts";
import { until } from "./wait.ts";

/** The MCPGateway `door` in `team-a`. */
export const MCP_GATEWAY = { id: "door.team-a", uid: mcpGateway().metadata.uid };

export type World = Pick<Resources, "servers" | "policies" | "groups" | "namespaces" | "clusterPolicies" | "blocks"> &
  Required<Pick<Resources, "gateways">>;

/** A store in memory. A server's address is in `urls`, by uid. */
export function memoryStore(given: Partial<World>) {
  const world: World = { servers: [], gateways: [], policies: [], groups: [], namespaces: [], ...given };
  const urls = new Map<string, string>();
  const published = new Map<string, VersionedSnapshot>();
  const store: Store = {
    namespaces: () => [...new Set([...world.servers, ...world.gateways].map(({ metadata }) => metadata.namespace))],
    resources(namespace) {
      const own = <T extends { metadata: Metadata }>(all: readonly T[]) =>
        all.filter(({ metadata }) => metadata.namespace === namespace);
      return {
        ...world,
        servers: own(world.servers),
        gateways: own(world.gateways),
        policies: own(world.policies),
        groups: own(world.groups),
        joining: {
          ...world,
          addressOf: ({ metadata }) => (urls.has(metadata.uid) ? { url: urls.get(metadata.uid)! } : undefined),
        },
      };
    },
    isCurrent: async () => true,
    published: async ({ metadata }) => published.get(metadata.uid),
    publish: async ({ metadata }, versioned) => void published.set(metadata.uid, versioned),
  };
  return { store, world, urls };
}

export interface MemberOptions {
  /** Default: a recording server, made with `mock`. */
  upstream?: UpstreamConfig;
  mock?: RecordingOptions;
  /** Fields of the MCPServer's spec. Its `gatewayRefs` name the MCPGateway unless these say otherwise. */
  spec?: object;
  metadata?: Partial<Metadata>;
  prefix?: string;
}

export interface AggregatorOptions extends Partial<Omit<World, "servers" | "gateways">> {
  /** The MCPGateway's spec. */
  spec?: object;
  /** By name, the oldest first. They are in `team-a` unless their `metadata` says otherwise. */
  members: Record<string, MemberOptions>;
  approvalService?: HarnessOptions["approvalService"];
}

/** `server` is the recording server, for a member that was given no `upstream`. */
export type Member = Awaited<ReturnType<typeof startGateway>> & { server: RecordingServer };

/**
 * An MCPGateway and its servers' sidecars on loopback, under a real control plane. It gives what `startGateway`
 * does, for the MCPGateway, once every member has tried to list its tools and every snapshot is in force.
 */
export async function startAggregator(
  t: TestContext,
  { spec, members: wanted, approvalService, ...rest }: AggregatorOptions,
) {
  const door = mcpGateway("door", spec);
  const { store, world, urls } = memoryStore({ ...rest, gateways: [door] });
  const control = controlPlaneOver(store, pino({ enabled: false }));
  t.after(() => control.stop());

  const start = async (workload: Workload, upstream: UpstreamConfig) => {
    const { uid, namespace } = workload.metadata;
    const started = await startGateway(t, {
      identity: { id: serverId(workload), uid },
      peerIdentity: await identityOf(uid),
      upstream,
      bare: true,
    });
    // Messages are copied and arrive later, as on the real channel.
    const link = control.sidecars.attach({ serverUid: uid, namespace, replica: "only" }, (push) =>
      setImmediate((copy) => started.inner.receive(copy), structuredClone(push)),
    );
    started.inner.connect((report) => {
      if (report.type === "approvalQuery" && approvalService) {
        const { queryId, query } = report;
        return void Promise.resolve(approvalService(query)).then((status) =>
          started.inner.receive({ type: "approvalAnswer", queryId, standing: status }),
        );
      }
      if (report.type === "report") started.reports.push(structuredClone(report));
      link.receive(structuredClone(report));
    });
    return started;
  };
  const aggregator = await start(door, { type: "aggregate" });

  const members: Record<string, Member> = {};
  const add = async (name: string, { upstream, mock, spec: own, metadata, prefix }: MemberOptions) => {
    const creationTimestamp = new Date(Object.keys(members).length * 1000).toISOString();
    const gatewayRefs = [{ name: "door", namespace: "team-a", ...(prefix && { prefix }) }];
    const resource = server(name, { gatewayRefs, ...own }, { creationTimestamp, ...metadata });
    const recording = upstream ? undefined : await startRecordingServer(mock);
    const started = await start(resource, upstream ?? { type: "local", url: recording!.url });
    t.after(() => recording?.close());
    urls.set(resource.metadata.uid, started.peerUrl);
    world.servers = [...world.servers, resource];
    members[name] = { ...started, server: recording! };
  };

  const settled = () =>
    until(async () => {
      const isListed = Object.values(members).every(({ report }) => report().upstream.state !== "unknown");
      await control.compiler.refresh();
      return (
        isListed &&
        [...control.compiler.servers(), ...control.compiler.gateways()].every(({ resource, wanted: { snapshotId } }) =>
          control.sidecars
            .replicas(resource.metadata.uid)
            .every(({ report }) => report?.applied?.snapshotId === snapshotId),
        )
      );
    });
  for (const [name, options] of Object.entries(wanted)) await add(name, options);
  await settled();

  /** Replaces some of the resources, and waits until that is in force. */
  const change = (next: Partial<World>) => {
    Object.assign(world, next);
    return settled();
  };
  return {
    ...aggregator,
    members,
    control,
    world,
    urls,
    settled,
    change,
    view: () => control.compiler.gateway("team-a", MCP_GATEWAY.uid)!,
    /** Gives the MCPGateway another spec. */
    respecify: (next: object) => change({ gateways: [mcpGateway("door", next)] }),
    join: (name: string, options: MemberOptions = {}) => add(name, options).then(settled),
    leave: (name: string) => change({ servers: world.servers.filter(({ metadata }) => metadata.name !== name) }),
  };
}
