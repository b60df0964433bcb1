import { Agent, request } from "undici";
import type { PeerIdentity } from "../../lib/auth/peer-identity.ts";
import { RenewedPool } from "../../lib/auth/renewed-pool.ts";
import { BROKER_NAME, type QUERY_PATHS } from "../../lib/broker/protocol.ts";
import { USER_AGENT } from "../../lib/net/user-agent.ts";
import type { SnapshotHolder } from "../snapshot/snapshot-holder.ts";

/** A query may wait for another replica's claim to lapse, and then for an issuer. */
const TIMEOUT_MS = 30_000;
const MAX_ANSWER_BYTES = 1024 * 1024;

/** Sends queries to the broker that the snapshot names. */
export class BrokerClient {
  readonly #identity: PeerIdentity;
  readonly #snapshots: Pick<SnapshotHolder, "lastApplied">;
  readonly #agents: RenewedPool<Agent>;

  constructor(identity: PeerIdentity, snapshots: Pick<SnapshotHolder, "lastApplied">) {
    this.#identity = identity;
    this.#snapshots = snapshots;
    this.#agents = new RenewedPool(
      () => new Agent({ connect: identity.connectorTo(BROKER_NAME), maxResponseSize: MAX_ANSWER_BYTES }),
    );
  }

  /** Throws if the broker does not answer. */
  async ask<Answer>(path: (typeof QUERY_PATHS)[keyof typeof QUERY_PATHS], query: object): Promise<Answer> {
    const { url } = this.#snapshots.lastApplied?.snapshot.broker ?? {};
    if (!url) throw new Error("the snapshot names no broker");
    const { statusCode, body } = await request(url + path, {
      dispatcher: this.#agents.for(this.#identity.context),
      method: "POST",
      headers: { ...USER_AGENT, "content-type": "application/json" },
      body: JSON.stringify(query),
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    if (statusCode === 200) return (await body.json()) as Answer;
    await body.dump();
    throw new Error(`it answered HTTP ${statusCode}`);
  }

  close(): Promise<void> {
    return this.#agents.destroy();
  }
}
