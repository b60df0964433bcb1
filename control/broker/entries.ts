import { EventEmitter } from "node:events";
import { isDeepStrictEqual } from "node:util";
import { packageRefOf } from "../../crds/package-ref.ts";
import type { ServerSpec } from "../../crds/server.ts";
import { CLIENT_KEYS } from "../../crds/upstream.ts";
import { type Logger, messageOf } from "../../lib/logger.ts";
import { hasSignIn, providerIdOf, repositoryOf } from "../../policy/compile/broker.ts";
import type { Workload } from "../../policy/compile/resources.ts";
import { quote } from "../../policy/quote.ts";
import type { AskAboutOwnCall } from "../approvals/own-call.ts";
import type { Compiler } from "../compiler.ts";
import type { ReferenceStore } from "../store.ts";
import { WorkQueue } from "../work-queue.ts";
import type { View } from "../workload-view.ts";
import { type AskBroker, BrokerUnavailable } from "./admin-query.ts";
import type { BrokerEntry, CredentialServer, OAuthClient, SignInResource } from "./entry.ts";
import type { ReportRevocation } from "./revocation-reports.ts";

/** What a person reads before they give a server their credential. */
function shownDestinationOf({ endpoint, image, command = [], package: spec }: ServerSpec): string {
  if (endpoint) return URL.parse(endpoint)?.host ?? endpoint;
  if (!spec) return image ? repositoryOf(image) : (command[0] ?? "");
  const { ecosystem, name } = packageRefOf(spec);
  return `${ecosystem}:${name}`;
}

const NO_URL = "signIn needs spec.listener.publicURL, below which its pages are reached";
const NO_ROUTE =
  "nobody can supply a credential; add signIn to an issuer of this server, or of an MCPGateway that it has joined";

/** Makes one workload's entry, and notes what its owner must mend. */
class EntryReader {
  readonly problems: string[] = [];
  readonly #view: View;
  readonly #references: ReferenceStore;

  constructor(view: View, references: ReferenceStore) {
    this.#view = view;
    this.#references = references;
  }

  async read(): Promise<BrokerEntry | undefined> {
    const [resource, server] = [await this.#resource(), await this.#server()];
    return (resource ?? server) && { uid: this.#view.resource.metadata.uid, resource, server };
  }

  async #resource(): Promise<SignInResource | undefined> {
    const { resource: workload, wanted } = this.#view;
    const { server, broker, auth } = wanted.snapshot;
    if (!broker?.signIn) {
      if (hasSignIn(workload) && broker) this.problems.push(NO_URL);
      return undefined;
    }
    const providers = (auth?.issuers ?? []).map(async (spec, index) => {
      const client = spec.signIn && (await this.#client(`spec.auth.issuers[${index}].signIn`, spec.signIn.secretRef));
      return client ? [{ id: providerIdOf(spec), spec, client }] : [];
    });
    return {
      uid: server.uid,
      id: server.id,
      url: broker.signIn.resource,
      hasPublicUrl: server.publicURL !== undefined,
      providers: (await Promise.all(providers)).flat(),
      ...(workload.kind === "MCPGateway" && workload.spec.tokenExchange && { exchanges: await this.#exchanges() }),
    };
  }

  async #exchanges(): Promise<SignInResource["exchanges"]> {
    const entries = (this.#view.wanted.snapshot.front?.members ?? []).flatMap((member) => member.tokenExchange ?? []);
    const usable = new Map(entries.filter(({ problem }) => !problem).map((entry) => [entry.id, entry]));
    const exchanges = [...usable.values()].map(async (entry) => {
      const client = await this.#client("spec.tokenExchange[]", { name: entry.secretName });
      return client ? [{ ...entry, client }] : [];
    });
    return (await Promise.all(exchanges)).flat();
  }

  async #server(): Promise<CredentialServer | undefined> {
    const { resource: workload, wanted } = this.#view;
    const { server, userCredential } = wanted.snapshot;
    if (!userCredential || workload.kind !== "MCPServer") return undefined;
    if (userCredential.routes.length === 0) this.problems.push(NO_ROUTE);
    const { endpoint, upstream: { userOAuth, caBundleRef } = {}, userSecrets } = workload.spec;
    const client = userOAuth?.secretRef && (await this.#client("spec.upstream.userOAuth", userOAuth.secretRef));
    if (userOAuth?.secretRef && !client) return undefined;
    const ca = caBundleRef && (await this.#references.read("ConfigMap", workload.metadata.namespace, caBundleRef.name));
    return {
      uid: server.uid,
      id: server.id,
      ...userCredential,
      endpoint,
      userOAuth,
      client,
      userSecrets,
      shownDestination: shownDestinationOf(workload.spec),
      ca: caBundleRef && ca?.get(caBundleRef.key),
    };
  }

  /** A public client has no secret. */
  async #client(field: string, { name }: { name: string }): Promise<OAuthClient | undefined> {
    const values = await this.#references.read("Secret", this.#view.resource.metadata.namespace, name);
    const [id, secret] = [CLIENT_KEYS.id, CLIENT_KEYS.secret].map((key) => values?.get(key)?.trim() || undefined);
    if (id) return { id, secret };
    const fault = values ? `Secret ${quote(name)} has no ${CLIENT_KEYS.id}` : `there is no Secret ${quote(name)}`;
    this.problems.push(`${field}.secretRef: ${fault}`);
    return undefined;
  }
}

interface Known {
  namespace: string;
  entry?: BrokerEntry;
  problem?: string;
}

/** The control plane's side of the broker: an entry for each workload that needs it, kept up to date. */
export class BrokerEntries extends EventEmitter<{ changed: [uid: string] }> {
  /** Whoever runs the broker replaces it. */
  askBroker: AskBroker = () => Promise.reject(new BrokerUnavailable("the broker is off, since no issuer has signIn"));
  /** The control plane replaces it. */
  answerOwnCall: AskAboutOwnCall = () => Promise.resolve({});
  /** The control plane replaces it. */
  recordRevocation: ReportRevocation = () => {};
  readonly #compiler: Compiler;
  readonly #references: ReferenceStore;
  readonly #queue: WorkQueue;
  /** By uid. */
  readonly #known = new Map<string, Known>();

  constructor(compiler: Compiler, references: ReferenceStore, logger: Logger) {
    super();
    this.#compiler = compiler;
    this.#references = references;
    this.#queue = new WorkQueue({
      concurrency: 4,
      longestRetryMs: 5000,
      run: (namespace) => this.#sync(namespace),
      onError: (namespace, error) => logger.warn({ namespace, error: messageOf(error) }, "the broker's settings lag"),
    });
    compiler.on("compiled", (namespace) => this.#queue.add(namespace));
  }

  get(uid: string): BrokerEntry | undefined {
    return this.#known.get(uid)?.entry;
  }

  all(): BrokerEntry[] {
    return [...this.#known.values()].flatMap(({ entry }) => entry ?? []);
  }

  problemOf({ metadata }: Workload): string | undefined {
    return this.#known.get(metadata.uid)?.problem;
  }

  /** Resolves once all that has been compiled has had its first attempt. */
  idle(): Promise<void> {
    return this.#queue.idle();
  }

  stop(): Promise<void> {
    return this.#queue.stop();
  }

  async #sync(namespace: string): Promise<void> {
    for (const [uid, known] of this.#known)
      if (known.namespace === namespace && !this.#compiler.view(namespace, uid)) this.#set(uid, { namespace });
    for (const view of this.#compiler.viewsIn(namespace)) {
      const reader = new EntryReader(view, this.#references);
      const entry = await reader.read();
      this.#set(view.resource.metadata.uid, { namespace, entry, problem: reader.problems[0] });
    }
  }

  #set(uid: string, known: Known): void {
    const before = this.#known.get(uid);
    if (known.entry ?? known.problem) this.#known.set(uid, known);
    else this.#known.delete(uid);
    if (!isDeepStrictEqual(before?.entry, known.entry)) this.emit("changed", uid);
    if (before?.problem !== known.problem) this.#compiler.changed(known.namespace);
  }
}
