import { LRUCache } from "lru-cache";
import { type Bearer, digestOf } from "../../lib/auth/credential.ts";
import type { ExchangedToken } from "../../lib/auth/result.ts";
import { type ExchangeAnswer, type ExchangeQuery, QUERY_PATHS } from "../../lib/broker/protocol.ts";
import type { ExchangeClients } from "../../lib/channel/sidecar-config.ts";
import { messageOf } from "../../lib/logger.ts";
import type { MemberServer, TokenExchange } from "../../policy/snapshot.ts";
import type { BrokerClient } from "../auth/broker-client.ts";
import type { Revocations } from "../auth/revocations.ts";
import type { RequestContext } from "../request/context.ts";
import { contentOf } from "../upstream/create.ts";

const MAX_CACHED = 8192;
const MAX_CACHED_CHARACTERS = 8 * 1024 * 1024;
/** A token is left this long before it expires, or a fifth of its life if that is less. */
const MARGIN_MS = 30_000;
/** A caller who repeats a refused call does not make the MCPGateway ask again for this long. */
const PAUSE_MS = 1000;
const NO_TOKEN =
  "this server takes a token that is exchanged for the caller's, and the caller has none from its issuer";

/** A caller's credential, as an exchange needs it. */
export type Subject = Pick<RequestContext, "caller" | "grantId" | "expiresAt"> & { bearer: Bearer };
export type Exchanged = ExchangedToken | { refusal: string };

/** Not the whole context, which a session must not keep. */
export function subjectOf({ caller, bearer, grantId, expiresAt }: RequestContext): Subject | undefined {
  return bearer === undefined ? undefined : { caller, bearer, grantId, expiresAt };
}

function keyOf(entry: TokenExchange, bearer: Bearer): string {
  return `${entry.id} ${digestOf(bearer)}`;
}

interface Held {
  result: Exchanged | Promise<Exchanged>;
  stopWatching?(): void;
}

interface Parts {
  clients: ExchangeClients | undefined;
  broker: Pick<BrokerClient, "ask">;
  revocations: Pick<Revocations, "watch">;
}

/** The tokens that an MCPGateway has got for its members in exchange for its callers'. */
export class ExchangedTokens {
  readonly #parts: Parts;
  /** By the entry's id and the hash of the caller's token. Most MCPGateways need none. */
  #held: LRUCache<string, Held> | undefined;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** Nothing for a member that no entry names. It never rejects. */
  for({ tokenExchange }: MemberServer, subject: Subject | undefined): Exchanged | Promise<Exchanged> | undefined {
    if (!tokenExchange) return undefined;
    const { caller, bearer, expiresAt = 0 } = subject ?? {};
    const entry = tokenExchange.find(({ issuer }) => issuer === caller?.issuer);
    if (!subject || !entry || !bearer?.token || caller?.type !== "user") return { refusal: NO_TOKEN };
    if (entry.problem) return { refusal: `the MCPGateway's tokenExchange cannot be used: ${entry.problem}` };
    if (expiresAt <= Date.now()) return { refusal: "the caller's token has expired" };
    const key = keyOf(entry, bearer);
    return this.#held?.get(key)?.result ?? this.#start(key, entry, subject);
  }

  /** Drops a token that the member has refused, unless it has been replaced already. */
  forget({ tokenExchange = [] }: MemberServer, subject: Subject | undefined, refused: Exchanged): void {
    if (!subject) return;
    for (const key of tokenExchange.map((entry) => keyOf(entry, subject.bearer)))
      if (this.#held?.peek(key)?.result === refused) this.#held.delete(key);
  }

  #start(key: string, entry: TokenExchange, subject: Subject): Promise<Exchanged> {
    const cache = (this.#held ??= new LRUCache<string, Held>({
      max: MAX_CACHED,
      maxSize: MAX_CACHED_CHARACTERS,
      ttlAutopurge: true,
      dispose: (held) => held.stopWatching?.(),
    }));
    const result = this.#ask(entry, subject).then((answer): Exchanged => {
      if (answer.state === "refused") {
        const refused = { refusal: answer.reason };
        cache.set(key, { result: refused }, { ttl: PAUSE_MS, size: answer.reason.length });
        return refused;
      }
      const { token, lifeMs } = answer;
      const ttl = Math.min(lifeMs - Math.min(MARGIN_MS, lifeMs / 5), subject.expiresAt - Date.now(), 24 * 3_600_000);
      const { grantId } = subject;
      const stopWatching = grantId ? this.#parts.revocations.watch(grantId, () => cache.delete(key)) : undefined;
      const exchanged = { host: entry.host, token };
      cache.set(key, { result: exchanged, stopWatching }, { ttl: Math.max(1, Math.floor(ttl)), size: token.length });
      return exchanged;
    });
    cache.set(key, { result }, { size: 1 });
    return result;
  }

  async #ask(entry: TokenExchange, { bearer, grantId }: Subject): Promise<ExchangeAnswer> {
    const refused = (reason: string): ExchangeAnswer => ({ state: "refused", reason });
    const { broker, clients: { clients = [], trustedNetworks = [] } = {} } = this.#parts;
    if (grantId !== undefined) {
      return broker
        .ask<ExchangeAnswer>(QUERY_PATHS.exchange, { grantId, entryId: entry.id } satisfies ExchangeQuery)
        .catch(() => refused("the broker, which exchanges the caller's token, cannot be reached"));
    }
    const client = clients.find(({ issuer, secretName }) => issuer === entry.issuer && secretName === entry.secretName);
    if (!client) return refused("the MCPGateway is being replaced by one that has this entry's Secret");
    try {
      // The OAuth library loads on first use.
      const { exchangeToken } = await import("../../lib/net/token-exchange.ts");
      const [id, secret] = [contentOf(client.id), contentOf(client.secret)];
      return await exchangeToken(entry, { id, secret }, bearer.token, { trustedNetworks });
    } catch (error) {
      return refused(`the MCPGateway cannot read its client's Secret: ${messageOf(error)}`);
    }
  }
}
