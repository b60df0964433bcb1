import { html } from "hono/html";
import { type CredentialSource, grantKeyOf } from "../credentials.ts";
import type { GrantStore } from "../grant-store.ts";
import { ACCOUNT_PATH } from "../pages/account.ts";
import type { PageContext } from "../pages/context.ts";
import { foreignText, type Html, sendPage } from "../pages/layout.ts";
import { type ConnectForm, type Connecting, connectForm, summaryOf } from "./page.ts";

/** @limit A value of userSecrets, which is one line. A longer one is refused. */
const MAX_SECRET_BYTES = 4096;
const MAX_DESCRIPTION_LENGTH = 512;

/** By the name of each variable. */
type Secrets = Record<string, string>;

export const secretsSource: CredentialSource = async ({ id, data }) => ({ state: "ready", id, env: data as Secrets });

function fieldOf(env: string): string {
  return `secret.${env}`;
}

function faultOf(value: string): string | undefined {
  if (value === "") return "is empty";
  if (Buffer.byteLength(value) > MAX_SECRET_BYTES) return `is over the limit of ${MAX_SECRET_BYTES} bytes`;
  return /\p{Cc}/u.test(value) ? "holds a control character" : undefined;
}

/** The page on which a person types their secrets for a stdio server. It never shows a value. */
export class SecretsForm implements ConnectForm {
  readonly #grants: GrantStore;

  constructor(grants: GrantStore) {
    this.#grants = grants;
  }

  async show(page: PageContext, connecting: Connecting, fault?: string): Promise<void> {
    const { session, server } = connecting;
    const fields = (server.userSecrets ?? []).map(
      ({ env, description }): Html => html`<label><code>${env}</code>
        ${description && html`<small>${foreignText(description, MAX_DESCRIPTION_LENGTH)}</small>`}
        <input type="password" name="${fieldOf(env)}" autocomplete="new-password" required />
      </label>`,
    );
    const hasSaved = await this.#grants.find(grantKeyOf(session.owner, server));
    const content = html`${fault && html`<p class="warning" role="alert">Nothing was saved: ${fault}.</p>`}
      <dl>${summaryOf(connecting)}</dl>
      <p>The team that runs this server chose that program and wrote the requests below. It gets these values when it
        works for you. Never type your sign-in password here.</p>
      ${hasSaved && html`<p>You have saved values already. New ones replace them, and end your sessions with this server.</p>`}
      ${connectForm(page, connecting, html`${fields}<div class="actions"><button class="primary">Save</button></div>`)}`;
    sendPage(page, "Enter your secrets", content, fault ? 400 : 200);
  }

  async submit(page: PageContext, connecting: Connecting, form: Record<string, string>): Promise<void> {
    const { session, server } = connecting;
    const entries = (server.userSecrets ?? []).map(({ env }) => [env, (form[fieldOf(env)] ?? "").trim()] as const);
    for (const [env, value] of entries) {
      const fault = faultOf(value);
      if (fault) return this.show(page, connecting, `${env} ${fault}`);
    }
    await this.#grants.add(grantKeyOf(session.owner, server), { label: server.id, data: Object.fromEntries(entries) });
    const content = html`<p>Go back to your client, and repeat your call to ${foreignText(server.id)}.</p>
      <p>The values are never shown again. You can revoke them on <a href="${page.urlOf(ACCOUNT_PATH)}">your account page</a>.</p>`;
    sendPage(page, "Your secrets are saved", content);
  }
}
