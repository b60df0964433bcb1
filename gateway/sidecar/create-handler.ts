import { randomBytes } from "node:crypto";
import type { UpstreamConfig } from "../../lib/channel/sidecar-config.ts";
import type { UserCredential } from "../../policy/snapshot.ts";
import { tokenHostOf } from "../../policy/names.ts";
import { Aggregator } from "../aggregator/aggregator.ts";
import { ExchangedTokens } from "../aggregator/exchanged-tokens.ts";
import type { SleepQueries } from "../aggregator/member-sleep.ts";
import type { AggregatorSession } from "../aggregator/session.ts";
import type { ApprovalLink } from "../approvals/link.ts";
import type { Recorder, RecorderParts } from "../audit/recorder.ts";
import type { PeerIdentity } from "../../lib/auth/peer-identity.ts";
import type { QuarantineStore } from "../catalog/drift-watch.ts";
import { SharedCatalog } from "../catalog/shared-catalog.ts";
import type { RequestsInFlight } from "../limits/in-flight.ts";
import { McpProxy } from "../proxy/proxy.ts";
import type { ProxySession } from "../proxy/session.ts";
import type { Handler } from "../request/context.ts";
import { Sessions } from "../sessions/sessions.ts";
import type { Tasks } from "../sessions/tasks.ts";
import type { SnapshotHolder } from "../snapshot/snapshot-holder.ts";
import { CallerCredentials } from "../upstream/caller-credentials.ts";
import { CallerTokens } from "../upstream/caller-tokens.ts";
import { createUpstream } from "../upstream/create.ts";
import type { BrokerClient } from "../auth/broker-client.ts";
import type { Revocations } from "../auth/revocations.ts";
import type { SignedInSessions } from "../auth/sign-ins.ts";

export interface HandlerOptions extends Pick<RecorderParts, "log"> {
  server: { id: string; uid: string };
  upstream: UpstreamConfig;
  userCredential?: UserCredential;
  /** What its replicas share. The key of `forwardIdentity` is derived from it. */
  sharedKey?: Buffer;
  newSessionId?: () => string;
  quarantine?: QuarantineStore;
}

interface Parts {
  /** What both handlers take. */
  common: Pick<RecorderParts, "metrics" | "logger"> & {
    snapshots: SnapshotHolder;
    inFlight: RequestsInFlight;
    recorder: Recorder;
    onChange: () => void;
  };
  identity: PeerIdentity;
  broker: BrokerClient;
  revocations: Revocations;
  tasks: Tasks;
  approvals: ApprovalLink;
  sleepQueries: SleepQueries;
}

export interface HandlerWithState {
  handler: Handler;
  sessions: Pick<Sessions, "get" | "full" | "close" | "noteGrant"> & SignedInSessions;
  catalog?: SharedCatalog;
  callerTokens?: CallerTokens;
}

/** The aggregator for an MCPGateway, and the proxy for a sidecar. */
export function createHandler(options: HandlerOptions, parts: Parts): HandlerWithState {
  const { server, upstream, userCredential, log, quarantine, newSessionId } = options;
  const { common, identity, broker, revocations, tasks, approvals, sleepQueries } = parts;
  const { snapshots, logger } = common;
  const maxSessions = (): number => snapshots.lastApplied?.snapshot.settings.maxSessions ?? 0;
  if (upstream.type === "aggregate") {
    const sessions = new Sessions<AggregatorSession>(maxSessions, newSessionId);
    const catalog = new SharedCatalog(logger);
    const exchangedTokens = new ExchangedTokens({ clients: upstream.exchange, broker, revocations });
    const handler = new Aggregator({ ...common, sessions, catalog, exchangedTokens, sleepQueries, identity });
    return { handler, sessions, catalog };
  }
  const sessions = new Sessions<ProxySession>(maxSessions, newSessionId);
  const target = createUpstream(upstream, logger, sessions);
  const forwardsIdentity = "forwardIdentity" in upstream && upstream.forwardIdentity;
  const callerTokens = forwardsIdentity ? new CallerTokens(server, options.sharedKey ?? randomBytes(32)) : undefined;
  const host =
    "url" in upstream ? tokenHostOf(server.id, upstream.type === "remote" ? upstream.url : undefined) : undefined;
  const credentials = new CallerCredentials({
    broker,
    upstream: target,
    host,
    callerTokens,
    revocations,
    userCredential,
    logger,
  });
  const own = { server: server.id, credentials, sessions, tasks, approvals, log, quarantine };
  return { handler: new McpProxy({ ...common, ...own, upstream: target }), sessions, callerTokens };
}
