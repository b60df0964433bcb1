import type { Duplex } from "node:stream";
import type { ApprovalQuery } from "../../lib/channel/approvals.ts";
import { dialOperator, UnknownPodError, retryForever } from "../../lib/channel/dial.ts";
import { type CheckpointRequest, isPush, type Report } from "../../lib/channel/messages.ts";
import type { ProbeAnswer, ProbeOffer } from "../../lib/channel/probes.ts";
import type { SidecarConfig } from "../../lib/channel/sidecar-config.ts";
import { openWire } from "../../lib/channel/wire.ts";
import { type Logger, messageOf } from "../../lib/logger.ts";
import type { ChainKeeper } from "../../lib/record/chain-keeper.ts";
import type { Gateway } from "./gateway.ts";
import type { Offer } from "../snapshot/snapshot-holder.ts";
import { answerProbes, isOperatorAt } from "../../lib/channel/canary-probe.ts";
import {
  clearLastPush,
  lastContact,
  noteContact,
  readLastPush,
  readMounted,
  readTrust,
  saveLastPush,
} from "./stored-snapshots.ts";

const CONTACT_NOTE_MS = 10_000;

/** Keeps a gateway supplied with snapshots: from the operator, and from the pod's files while that is away. */
export class OperatorLink {
  readonly #config: SidecarConfig;
  readonly #gateway: Gateway;
  readonly #chain: ChainKeeper;
  readonly #logger: Logger;
  /** The pod's files cannot be shown to be the newest, so only the operator can give a snapshot. */
  #distrustsFiles = false;
  #savedRevision = -1;
  #lastComplaint: string | undefined;

  constructor(config: SidecarConfig, gateway: Gateway, chain: ChainKeeper, logger: Logger) {
    this.#chain = chain;
    this.#config = config;
    this.#gateway = gateway;
    this.#logger = logger;
  }

  /** Loads the newest stored snapshot. Call it before serving. */
  async restore(): Promise<void> {
    try {
      this.#gateway.cutOff(lastContact(this.#config));
      const lastPush = readLastPush(this.#config);
      if (lastPush) this.#gateway.offer(lastPush);
      this.#savedRevision = lastPush?.revision ?? -1;
    } catch (error) {
      this.#distrustsFiles = true;
      this.#logger.error(
        { error: messageOf(error) },
        "the last snapshot pushed is unreadable, or the pod was disowned; waiting for the operator",
      );
    }
    await this.#offerMounted();
  }

  run(): Promise<never> {
    const attempt = async (): Promise<void> => {
      try {
        const { authorities } = await readTrust(this.#config);
        await this.#converse(await dialOperator(this.#config.operator, authorities));
      } catch (error) {
        this.#complain("no channel to the operator", error);
        if (error instanceof UnknownPodError) this.#disown(error.message);
      }
    };
    return retryForever(attempt, () => this.#offerMounted());
  }

  /** No edit and no block would reach this pod, so it denies everything until a snapshot is pushed again. */
  #disown(reason: string): void {
    this.#distrustsFiles = true;
    this.#savedRevision = -1;
    try {
      clearLastPush(this.#config);
    } catch (error) {
      this.#complain(
        "cannot clear the last snapshot pushed; a restart would serve it until the operator answers",
        error,
      );
    }
    this.#gateway.withdrawSnapshot(reason);
  }

  async #offerMounted(): Promise<void> {
    try {
      if (!this.#distrustsFiles) this.#gateway.offer(await readMounted(this.#config));
    } catch (error) {
      if (this.#gateway.unready()) this.#complain("the mounted snapshot is missing or not authentic", error);
    }
  }

  #converse(socket: Duplex): Promise<never> {
    this.#lastComplaint = undefined;
    this.#logger.info("connected to the operator");
    return new Promise((_resolve, reject) => {
      const { operator, upstream } = this.#config;
      const onProbe = answerProbes(
        async (address) => isOperatorAt(address, operator.url, (await readTrust(this.#config)).authorities),
        (answer) => wire.send(answer),
      );
      const onMessage = (push: unknown): void => {
        onProbe(push);
        if (!isPush(push)) return;
        if (push.type === "checkpoint") return this.#chain.addCheckpoint(push.checkpoint);
        // Saved first: a gateway that dies must not come back with less than it has put in force. A failure to save
        // ends the connection, so that the push is repeated, but the snapshot is taken all the same.
        try {
          if (push.type === "snapshot") this.#save(push);
        } finally {
          this.#gateway.receive(push);
        }
      };
      const contactNotes = setInterval(() => this.#noteContact(), CONTACT_NOTE_MS).unref();
      const wire = openWire<Report | ApprovalQuery | CheckpointRequest | ProbeOffer | ProbeAnswer>(
        socket,
        onMessage,
        (cause) => {
          clearInterval(contactNotes);
          this.#gateway.cutOff(Date.now());
          this.#chain.connect(undefined);
          reject(cause ?? new Error("the operator closed the connection"));
        },
      );
      this.#gateway.connect((message) => wire.send(message));
      this.#chain.connect((head) => wire.send({ type: "chainHead", head }));
      const serverPort = upstream.type === "local" ? Number(new URL(upstream.url).port || 80) : undefined;
      wire.send({ type: "probeOffer", serverPort });
    });
  }

  #save(offer: Offer): void {
    if (offer.revision <= this.#savedRevision) return;
    saveLastPush(this.#config, offer);
    this.#savedRevision = offer.revision;
    this.#distrustsFiles = false;
  }

  #noteContact(): void {
    try {
      noteContact(this.#config);
    } catch (error) {
      this.#complain("cannot note the time of contact; after a restart the snapshot will count as older", error);
    }
  }

  #complain(what: string, error: unknown): void {
    const complaint = messageOf(error);
    if (complaint !== this.#lastComplaint) this.#logger.warn({ error: complaint }, what);
    this.#lastComplaint = complaint;
  }
}
