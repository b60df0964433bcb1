import type { KeyObject } from "node:crypto";
import type { Router } from "express";
import type { Registry } from "prom-client";
import type { MCPServer } from "../crds/server.ts";
import type { PackageRegistry } from "../lib/channel/package-installer.ts";
import type { Logger } from "../lib/logger.ts";
import type { VerdictLog } from "../lib/record/verdict-log.ts";
import type { KeySet } from "../policy/snapshot.ts";
import { actionRecorder, type RecordAction } from "./admin-actions.ts";
import type { Authenticate } from "./api/access.ts";
import { createApi } from "./api/api.ts";
import type { ApprovalStore } from "./approvals/approval.ts";
import type { ArgumentsKeys } from "./approvals/keyed-hashes.ts";
import { ApprovalService } from "./approvals/service.ts";
import { answerOwnCall } from "./approvals/own-call.ts";
import { fileBlockRecorder, recordedWriter } from "./block-actions.ts";
import { revocationRecorder } from "./broker/revocation-reports.ts";
import type { AskCallIndex } from "./call-index/interface.ts";
import { Catalog } from "./catalog/catalog.ts";
import { type DefinitionStore, ServerDefinitions } from "./catalog/definitions.ts";
import { CheckpointSigner } from "./checkpoint-signer.ts";
import { Compiler } from "./compiler.ts";
import type { ConsoleSignIns } from "./console/sign-ins.ts";
import { followDrift } from "./drift.ts";
import { Proxies } from "./egress/proxies.ts";
import { Fleet } from "./fleet.ts";
import { type HistoryStore, PolicyHistory } from "./history/history.ts";
import { IssuerKeys } from "./issuer-keys/issuer-keys.ts";
import type { KeyRotations } from "./key-rotation.ts";
import { SidecarChannel } from "./sidecar-channel.ts";
import { Sleep } from "./sleep/sleep.ts";
import type { SleepStore } from "./sleep/store.ts";
import type { BlockWriter, ReferenceStore, Store } from "./store.ts";
import { BrokerEntries } from "./broker/entries.ts";

export interface ControlPlaneOptions {
  /** Kubernetes for the operator, and files for `hangar run`. */
  stores: {
    resources: Store;
    references: ReferenceStore;
    blocks: BlockWriter;
    approvals: ApprovalStore & { on(event: "changed", listener: () => void): unknown };
    history: HistoryStore;
    sleep: SleepStore;
    /** Absent where the servers end with the control plane. */
    definitions?: DefinitionStore;
  };
  keys: {
    checkpoints: KeyObject;
    argumentsKeyOf: ArgumentsKeys;
    /** Gives the keys that sign ServiceAccount tokens. Absent outside a cluster. */
    clusterKeys?: () => Promise<KeySet>;
    /** The one in use, and then those that are only accepted. Absent if there is no egress proxy. */
    proxyPasswordOf?: (serverUid: string) => string[];
  };
  /** The control plane starts this log's chain, and closes the log when it stops. */
  log: VerdictLog;
  registry: Registry;
  logger: Logger;
  trustedNetworks: string[];
  /** What the egress proxy opens to the installers of packages. */
  packageRegistries?: PackageRegistry[];
  consoleUrl?: string;
  /** Absent if the call index is off. */
  askCallIndex?: AskCallIndex;
  /** Counts the sidecars that may be taking calls, connected or not. One, if absent. */
  liveReplicas?: (server: MCPServer) => number;
}

/** What a status is made from: the snapshots that are wanted, and what the sidecars report. */
export interface ControlState {
  compiler: Compiler;
  sidecars: SidecarChannel;
  sleep: Sleep;
}

export interface ControlPlane extends ControlState {
  proxies: Proxies | undefined;
  signer: CheckpointSigner;
  brokerEntries: BrokerEntries;
  consoleSignIns: ConsoleSignIns;
  recordAction: RecordAction;
  /** The REST API, to be mounted at `/api`. */
  api(authenticate: Authenticate, rotations?: KeyRotations): Router;
  /** Compiles every namespace. Call it once the stores are complete, since an empty one looks like "no policy". */
  start(): Promise<void>;
  stop(): Promise<void>;
}

/** The control plane of the operator and of `hangar run`. Its parts stop in the reverse of the order here. */
export function createControlPlane(options: ControlPlaneOptions): ControlPlane {
  const { stores, keys, log, registry, logger, trustedNetworks, consoleUrl, liveReplicas, askCallIndex } = options;
  const { blocks } = stores;
  const running = new AsyncDisposableStack();
  const own = <Part extends { stop(): void | Promise<void> }>(part: Part): Part =>
    running.adopt(part, () => part.stop());

  const signer = own(new CheckpointSigner(keys.checkpoints, log));
  const recordAction = actionRecorder(log);
  const fleet = new Fleet();
  const issuerKeys = new IssuerKeys({ trustedNetworks, logger, clusterKeys: keys.clusterKeys });
  const compiler = new Compiler(stores.resources, fleet, logger, issuerKeys);
  // The history stops after the compiler, so that it stores the last snapshots too.
  const history = own(new PolicyHistory(compiler, stores.history, logger));
  own(compiler);
  own(issuerKeys);
  const approvals = own(
    new ApprovalService({
      compiler,
      store: stores.approvals,
      references: stores.references,
      argumentsKeyOf: keys.argumentsKeyOf,
      log,
      registry,
      logger,
      trustedNetworks,
      consoleUrl,
      definitionsOf: (uid) => definitions.of(uid),
    }),
  );
  stores.approvals.on("changed", () => approvals.sweepSoon());
  const definitions = own(new ServerDefinitions(stores.definitions, stores.resources, logger));
  const catalog = new Catalog(compiler, fleet, definitions);
  const sidecars = new SidecarChannel({ fleet, compiler, catalog, signer, approvals, issuerKeys });
  const sleep = own(new Sleep({ store: stores.sleep, compiler, sidecars, definitions, registry, logger }));
  catalog.sleepOf = (server) => sleep.stateOf(server);
  sleep.on("changed", ({ metadata }) => catalog.push(metadata.namespace, metadata.uid));
  const proxies =
    keys.proxyPasswordOf && new Proxies(compiler, signer, keys.proxyPasswordOf, options.packageRegistries);
  const brokerEntries = own(new BrokerEntries(compiler, stores.references, logger));
  compiler.brokerProblemOf = (workload) => brokerEntries.problemOf(workload);
  brokerEntries.answerOwnCall = (query) => answerOwnCall(approvals, query);
  brokerEntries.recordRevocation = revocationRecorder(recordAction);
  own(followDrift(compiler, sidecars, recordedWriter(blocks, recordAction, { via: "operator" }), logger, liveReplicas));
  const apiParts = {
    compiler,
    sidecars,
    sleep,
    signer,
    approvals,
    history,
    blocks,
    brokerEntries,
    logger,
    askCallIndex,
    recordAction,
  };

  return {
    compiler,
    sidecars,
    sleep,
    proxies,
    signer,
    brokerEntries,
    consoleSignIns: approvals.consoleSignIns,
    recordAction,
    api: (authenticate, rotations) => createApi({ ...apiParts, authenticate, rotations }),
    async start() {
      definitions.start();
      await compiler.refresh();
      await brokerEntries.idle();
      history.start();
      if (blocks.isInFile) compiler.on("compiled", fileBlockRecorder(blocks, recordAction));
    },
    stop: () => running.disposeAsync(),
  };
}
