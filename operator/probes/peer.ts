import {
  isProbeAnswer,
  isProbeOffer,
  type ProbeAnswer,
  type ProbeOffer,
  type ProbeRequest,
} from "../../lib/channel/probes.ts";
import { podAddress } from "../../lib/net/try-connect.ts";

const ANSWER_MS = 30_000;

/** What the prober needs of a channel whose pod has proved who it is. */
export interface Connection {
  /** The address at which the connection arrived: past the Service, that is the leader's own. */
  localAddress: string | undefined;
  send(request: ProbeRequest): void;
}

type DialResult = ProbeAnswer["outcome"] | "silent" | "gone";

/** A connected pod, which can be asked to dial the canary. */
export class Peer {
  offer: ProbeOffer | undefined;
  readonly #connection: Connection;
  readonly #waiting = new Map<string, (outcome: DialResult) => void>();

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  get leaderAddress(): string | undefined {
    return podAddress(this.#connection.localAddress);
  }

  receive(message: unknown): void {
    if (isProbeOffer(message)) this.offer ??= message;
    else if (isProbeAnswer(message)) this.#waiting.get(message.nonce)?.(message.outcome);
  }

  ask(nonce: string): Promise<DialResult> {
    const address = this.leaderAddress;
    if (!address) return Promise.resolve("failed");
    return new Promise((resolve) => {
      const finish = (outcome: DialResult): void => {
        clearTimeout(timer);
        this.#waiting.delete(nonce);
        resolve(outcome);
      };
      const timer = setTimeout(finish, ANSWER_MS, "silent").unref();
      this.#waiting.set(nonce, finish);
      this.#connection.send({ type: "probe", nonce, address });
    });
  }

  close(): void {
    for (const finish of this.#waiting.values()) finish("gone");
  }
}
