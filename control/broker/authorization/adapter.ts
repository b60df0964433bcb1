import { randomUUID } from "node:crypto";
import { type Adapter, type AdapterPayload, errors } from "oidc-provider";
import { sha256 } from "../../../policy/hash.ts";
import type { SignInResource } from "../entry.ts";
import { MAX_ANONYMOUS_OBJECTS, type ObjectAddress } from "../object-store.ts";
import type { BrokerParts } from "../parts.ts";
import { findClientGrant } from "./client-grants.ts";
import { listedClientsOf } from "./clients.ts";

/** The one scope, which the library needs. Clients are not told of it, and what they ask for is ignored. */
export const SCOPE = "mcp";
/**
 * Editors refresh in parallel with one token, for over a minute.
 * @limit How long a used refresh token may be repeated. A later replay ends the sign-in.
 */
export const GRACE_MS = 120_000;
/** @limit Repeats of one refresh token. */
const MAX_REPEATS = 32;
/**
 * For this long, a replay is told from a token that was never issued.
 * @limit How long the replay of a used refresh token is noticed.
 */
const USED_TOKEN_MS = 7 * 86_400_000;
/** @limit The life of a client's assertion. One that expires later is refused. */
const ASSERTION_SECONDS = 25 * 3600;
/** @limit A registered client that nobody has signed in with, which is then forgotten. */
const NEW_CLIENT_MS = 7 * 86_400_000;
/** @limit Any other registered client, from its last token. */
const USED_CLIENT_MS = 90 * 86_400_000;

export function unavailable(status: number, description: string): Error {
  const error = new errors.CustomOIDCProviderError("temporarily_unavailable", description);
  return Object.assign(error, { status, statusCode: status });
}

/** Keeps nothing. So there is no session at the library, and every authorization asks for consent. */
class NoAdapter implements Adapter {
  async upsert(_id: string, _payload: AdapterPayload, _seconds?: number): Promise<void> {}
  async find(_id: string): Promise<AdapterPayload | undefined> {
    return undefined;
  }
  async findByUid(): Promise<undefined> {}
  async findByUserCode(): Promise<undefined> {}
  async consume(_id: string): Promise<void> {}
  async destroy(_id: string): Promise<void> {}
  /** Codes and refresh tokens are deleted with their grant. */
  async revokeByGrantId(): Promise<void> {}
}

class ObjectAdapter extends NoAdapter {
  protected readonly parts: BrokerParts;
  protected readonly resource: SignInResource;
  readonly #kind: string;

  constructor(parts: BrokerParts, resource: SignInResource, kind: string) {
    super();
    this.parts = parts;
    this.resource = resource;
    this.#kind = kind;
  }

  override upsert(id: string, payload: AdapterPayload, seconds = 0): Promise<void> {
    return this.parts.objects.put(this.addressOf(id), payload, seconds * 1000, payload.grantId);
  }

  override async find(id: string): Promise<AdapterPayload | undefined> {
    return (await this.parts.objects.get<AdapterPayload>(this.addressOf(id)))?.value;
  }

  override destroy(id: string): Promise<void> {
    return this.parts.objects.remove(this.addressOf(id));
  }

  protected addressOf(id: string, kind = this.#kind): ObjectAddress {
    return { resourceUid: this.resource.uid, kind, id };
  }
}

/** For what anyone can make. */
class CappedAdapter extends ObjectAdapter {
  override async upsert(id: string, payload: AdapterPayload, seconds?: number): Promise<void> {
    await super.upsert(id, payload, seconds);
    await this.parts.objects.trim(this.addressOf(id), MAX_ANONYMOUS_OBJECTS);
  }
}

/** The ids of clients' used assertions. All are kept equally long, so that none can outstay newer ones. */
class AssertionAdapter extends CappedAdapter {
  override async upsert(id: string, payload: AdapterPayload, seconds = 0): Promise<void> {
    if (seconds > ASSERTION_SECONDS) throw new errors.InvalidClientAuth("the assertion must expire within a day");
    await super.upsert(id, payload, ASSERTION_SECONDS);
  }
}

class CodeAdapter extends ObjectAdapter {
  /** Of two uses, even at once on two replicas, the second ends the grant. */
  override async consume(id: string): Promise<void> {
    if (await this.parts.objects.use(this.addressOf(id))) return;
    const { grantId } = (await this.find(id)) ?? {};
    if (grantId) await this.parts.grants.remove(grantId);
    throw new errors.InvalidGrant("the code has been used");
  }
}

class RefreshTokenAdapter extends ObjectAdapter {
  override async find(id: string): Promise<AdapterPayload | undefined> {
    const { value, usedAt } = (await this.parts.objects.get<AdapterPayload>(this.addressOf(id))) ?? {};
    if (value?.resource !== this.resource.url) return undefined;
    return { ...value, consumed: usedAt !== undefined && Date.now() - usedAt > GRACE_MS };
  }

  override async consume(id: string): Promise<void> {
    const { objects } = this.parts;
    if (await objects.use(this.addressOf(id), USED_TOKEN_MS)) return;
    const repeat = this.addressOf(randomUUID(), `repeat of ${sha256(id)}`);
    if ((await objects.count(repeat)) >= MAX_REPEATS)
      throw unavailable(429, "this refresh token has been repeated too often; use the newest");
    await objects.put(repeat, true, GRACE_MS);
  }
}

/** A registered client is new until a person has signed in with it. */
export class ClientAdapter extends ObjectAdapter {
  constructor(parts: BrokerParts, resource: SignInResource) {
    super(parts, resource, "Client");
  }

  override async upsert(id: string, payload: AdapterPayload): Promise<void> {
    const address = this.addressOf(id, "NewClient");
    await this.parts.objects.put(address, payload, NEW_CLIENT_MS);
    await this.parts.objects.trim(address, MAX_ANONYMOUS_OBJECTS);
  }

  override async find(id: string): Promise<AdapterPayload | undefined> {
    return listedClientsOf(this.resource).find(({ client_id }) => client_id === id) ?? (await this.#registered(id));
  }

  /** Call it when the client gets a token. */
  async keep({ clientId: id, jwksUri }: { clientId: string; jwksUri?: string }): Promise<void> {
    for (const url of [id, jwksUri].flatMap((each) => URL.parse(each ?? "")?.href ?? []))
      await this.parts.objects.put(this.addressOf(url, "ClientUrl"), true, USED_CLIENT_MS);
    const payload = await this.#registered(id);
    if (payload) await this.parts.objects.put(this.addressOf(id), payload, USED_CLIENT_MS);
  }

  /** Whether it has the metadata or the keys of a client with which a person has signed in. */
  async isInUse(url: string): Promise<boolean> {
    return Boolean(await this.parts.objects.get(this.addressOf(URL.parse(url)?.href ?? "", "ClientUrl")));
  }

  async #registered(id: string): Promise<AdapterPayload | undefined> {
    const address = this.addressOf(id, "NewClient");
    return (await super.find(id)) ?? (await this.parts.objects.get<AdapterPayload>(address))?.value;
  }
}

/** The library's grants are a view of ours. */
class GrantAdapter extends ObjectAdapter {
  override async find(id: string): Promise<AdapterPayload | undefined> {
    const grant = await findClientGrant(this.parts, this.resource.uid, id);
    if (!grant) return undefined;
    const { person: accountId, target: clientId, expiresAt } = grant;
    const resources = { [this.resource.url]: SCOPE };
    return { kind: "Grant", jti: id, accountId, clientId, resources, exp: Math.floor(expiresAt / 1000) };
  }

  override async destroy(id: string): Promise<void> {
    if (await this.find(id)) await this.parts.grants.remove(id);
  }
}

const ADAPTERS: Record<string, typeof ObjectAdapter> = {
  AuthorizationCode: CodeAdapter,
  Client: ClientAdapter,
  Grant: GrantAdapter,
  Interaction: CappedAdapter,
  RefreshToken: RefreshTokenAdapter,
  ReplayDetection: AssertionAdapter,
};

/** Where the library keeps one of its models for one resource. */
export function adapterFor(parts: BrokerParts, resource: SignInResource, model: string): Adapter {
  const Stored = ADAPTERS[model];
  return Stored ? new Stored(parts, resource, model) : new NoAdapter();
}
