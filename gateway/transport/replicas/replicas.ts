import { randomUUID } from "node:crypto";
import type { IncomingMessage, ServerResponse } from "node:http";
import { Agent, type ServerOptions } from "node:https";
import { LRUCache } from "lru-cache";
import { STATELESS_REVISION } from "../../../lib/mcp/protocol.ts";
import { forward } from "./forward.ts";
import { deriveKey, type Replica, SessionSeal } from "./session-seal.ts";

// A pod's address proves nothing: a dead owner's may have gone to anyone. So both ends prove the shared key.
// TLS 1.3 would let the other end fall back to a certificate, while this suite of 1.2 has no such way out.
const SHARED_KEY_ONLY = { ciphers: "ECDHE-PSK-CHACHA20-POLY1305", maxVersion: "TLSv1.2" } as const;
const IDLE_CONNECTION_MS = 60_000;
const REMEMBERED_OWNERS = 256;

/** Lets a session that lives in one replica be used through any. */
export class Replicas {
  readonly #sharedKey: Buffer;
  readonly #self: Replica;
  readonly #seal: SessionSeal;
  readonly #agents = new LRUCache<string, Agent>({ max: REMEMBERED_OWNERS });

  /** `address` and `port` are where the other replicas reach this one. */
  constructor(sharedKey: Buffer, address: string, port: number) {
    this.#sharedKey = sharedKey;
    this.#self = { address, port, boot: randomUUID() };
    this.#seal = new SessionSeal(sharedKey);
  }

  /** For the listener that takes requests from the other replicas. */
  get listenerTls(): ServerOptions {
    const key = this.#keyOf(this.#self);
    return { ...SHARED_KEY_ONLY, pskCallback: () => key };
  }

  newSessionId(): string {
    return this.#seal.seal(this.#self);
  }

  /** Forwards the request if a live replica owns its session. Otherwise `serveHere` has it. */
  route(request: IncomingMessage, response: ServerResponse, serveHere: () => void): void {
    const { "mcp-session-id": id, "mcp-protocol-version": version } = request.headers;
    const owner = typeof id === "string" && version !== STATELESS_REVISION ? this.#seal.open(id) : undefined;
    if (owner && owner.boot !== this.#self.boot) forward(request, response, owner, this.#agentFor(owner), serveHere);
    else serveHere();
  }

  #keyOf({ boot }: Replica): Buffer {
    return deriveKey(this.#sharedKey, `replica ${boot}`);
  }

  #agentFor(owner: Replica): Agent {
    const known = this.#agents.get(owner.boot);
    if (known) return known;
    const psk = this.#keyOf(owner);
    const agent = new Agent({
      ...SHARED_KEY_ONLY,
      keepAlive: true,
      timeout: IDLE_CONNECTION_MS,
      maxCachedSessions: 0,
      servername: "",
      pskCallback: () => ({ identity: "replica", psk }),
      checkServerIdentity: () => undefined,
    });
    this.#agents.set(owner.boot, agent);
    return agent;
  }
}
