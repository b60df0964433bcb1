import { html } from "hono/html";
import { messageOf } from "../../../lib/logger.ts";
import type { Caller } from "../../../policy/call.ts";
import type { SignInProvider } from "../entry.ts";
import type { GrantOwner } from "../grant.ts";
import type { BrokerParts } from "../parts.ts";
import { CALLBACK_PATH } from "../paths.ts";
import { type Identity, SignInRefused } from "../providers.ts";
import { resumeCodeFlow, startCodeFlow } from "./code-flow.ts";
import { newSecret, type PageContext, PageError } from "./context.ts";
import { sendPage } from "./layout.ts";
import { RequestLimit } from "./request-limit.ts";

const SESSION_MS = 15 * 60_000;

/** Who is signed in to the broker's pages in a browser. */
export interface SignedIn {
  owner: GrantOwner;
  caller: Caller;
  shownName: string;
}

/** Goes on with what a sign-in was for. `value` is what `start` was given. */
export type AfterSignIn = (
  page: PageContext,
  identity: Identity,
  provider: SignInProvider,
  value: string,
) => Promise<void>;

interface Pending {
  providerId: string;
  nonce: string;
  purpose: string;
  value: string;
}

/** Signs a browser in at the company's provider. */
export class BrowserSignIn {
  readonly limit = new RequestLimit();
  readonly #parts: BrokerParts;
  readonly #purposes = new Map<string, AfterSignIn>();

  constructor(parts: BrokerParts) {
    this.#parts = parts;
    this.after("page", (page, identity, provider, path) => this.#openSession(page, identity, provider, path));
  }

  after(purpose: string, goOn: AfterSignIn): void {
    this.#purposes.set(purpose, goOn);
  }

  async start(
    page: PageContext,
    provider: SignInProvider,
    purpose: string,
    value: string,
    prompt?: string,
  ): Promise<void> {
    this.limit.countSignIn(page);
    const { providers, objects } = this.#parts;
    const pending: Pending = { providerId: provider.id, nonce: newSecret(), purpose, value };
    const server = await providers.metadataOf(provider).catch((error: unknown) => this.#fail(page, provider, error));
    const scope = (await providers.scopesOf(provider)).join(" ");
    const parameters = { scope, prompt, ...provider.spec.signIn?.parameters, nonce: pending.nonce };
    await startCodeFlow(
      page,
      objects,
      { server, client: provider.client, callbackPath: CALLBACK_PATH, parameters },
      pending,
    );
  }

  async finish(page: PageContext): Promise<void> {
    const { providers, objects, dialer } = this.#parts;
    const flow = await resumeCodeFlow<Pending>(page, objects, CALLBACK_PATH);
    const { providerId, nonce, purpose, value } = flow.data;
    const provider = page.resource.providers.find(({ id }) => id === providerId);
    if (!provider) throw new PageError(409, "Sign-in has changed", "Its settings changed meanwhile. Start again.");
    const identity = await flow
      .redeem(dialer)
      .then((response) => providers.identify(provider, response, { nonce }))
      .catch((error: unknown) => this.#fail(page, provider, error));
    await this.#purposes.get(purpose)?.(page, identity, provider, value);
  }

  async signedIn(page: PageContext): Promise<SignedIn | undefined> {
    const id = page.cookie("session");
    const found =
      id && (await this.#parts.objects.get<SignedIn>({ resourceUid: page.resource.uid, kind: "session", id }));
    return found && page.resource.providers.some((each) => each.id === found.value.owner.providerId)
      ? found.value
      : undefined;
  }

  /** If nobody is signed in, or not at `providerId`, it answers the request, and the browser comes back to `path`. */
  async require(page: PageContext, path: string, providerId?: string): Promise<SignedIn | undefined> {
    const session = await this.signedIn(page);
    if (session && (providerId ?? session.owner.providerId) === session.owner.providerId) return session;
    const wanted = providerId ?? page.query.get("provider");
    const choices = page.resource.providers.filter(({ id }) => !wanted || id === wanted);
    const [only, another] = choices;
    if (!only)
      throw new PageError(503, "Sign-in is not set up", "Ask an administrator to read this resource's status.");
    const links = choices.map(({ id, spec }) => {
      const url = new URL(page.urlOf(path));
      url.searchParams.set("provider", id);
      return html`<a class="button" href="${url.href}">${spec.issuer}</a>`;
    });
    if (another) sendPage(page, "Where do you sign in?", html`<div class="actions">${links}</div>`);
    else await this.start(page, only, "page", path);
    return undefined;
  }

  async signOut(page: PageContext): Promise<void> {
    await this.#parts.objects.remove({
      resourceUid: page.resource.uid,
      kind: "session",
      id: page.cookie("session") ?? "",
    });
    page.setCookie("session", "", 0);
  }

  async #openSession(
    page: PageContext,
    { caller, shownName }: Identity,
    provider: SignInProvider,
    path: string,
  ): Promise<void> {
    const resourceUid = page.resource.uid;
    const session: SignedIn = { owner: { resourceUid, providerId: provider.id, person: caller.id }, caller, shownName };
    const id = page.setCookie("session", newSecret(), SESSION_MS);
    await this.#parts.objects.put({ resourceUid, kind: "session", id }, session, SESSION_MS);
    page.redirect(page.urlOf(path));
  }

  /** An error of the network may name an address, so only the log has it. */
  #fail({ resource }: PageContext, { spec }: SignInProvider, error: unknown): never {
    this.#parts.logger.warn(
      { resource: resource.id, issuer: spec.issuer, error: messageOf(error) },
      "a sign-in failed",
    );
    if (error instanceof SignInRefused)
      throw new PageError(403, "You cannot sign in here", `The reason: ${error.message}.`);
    throw new PageError(
      502,
      "Sign-in failed",
      "Your provider refused, or did not answer. Try again. The broker's log says why.",
    );
  }
}
