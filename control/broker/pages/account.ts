import { Router } from "express";
import { html } from "hono/html";
import { isDeepStrictEqual } from "node:util";
import type { GrantSummary } from "../admin-query.ts";
import { connectPathOf } from "../paths.ts";
import type { CredentialServer } from "../entry.ts";
import type { Grant, GrantOwner } from "../grant.ts";
import { summaryOf } from "../grant-summary.ts";
import type { BrokerParts } from "../parts.ts";
import { revokeGrant } from "../revoke.ts";
import { type PageContext, pageHandler } from "./context.ts";
import { foreignText, type Html, postForm, sendPage, timeText } from "./layout.ts";
import type { BrowserSignIn, SignedIn } from "./sign-in.ts";

export const ACCOUNT_PATH = "/account";
const SIGN_OUT_PATH = "/sign-out";
const REVOKE_PATH = "/account/revoke";

const SECTIONS = [
  ["client", "Clients"],
  ["oauth", "Connected accounts"],
  ["secrets", "Secrets"],
] as const;

function isOwnedBy({ resourceUid, providerId, person }: Grant<unknown>, owner: GrantOwner): boolean {
  return isDeepStrictEqual({ resourceUid, providerId, person }, owner);
}

/** A client names itself. Only the host of a metadata document says whose it is. */
function destinationOf({ kind, destination }: GrantSummary): Html | undefined {
  if (destination === undefined) return undefined;
  if (kind !== "client") return html`<small>Goes to ${foreignText(destination)}</small>`;
  const host = URL.parse(destination)?.host;
  return host ? html`<small>From ${foreignText(host)}</small>` : undefined;
}

function grantItem(page: PageContext, grant: GrantSummary): Html {
  const { id, name, createdAt, voidReason } = grant;
  const button = html`<button name="grant" value="${id}" aria-describedby="grant-${id}">Revoke</button>`;
  return html`<li>
    <div>
      <strong id="grant-${id}">${foreignText(name)}</strong>
      ${destinationOf(grant)}
      <small>Since ${timeText(createdAt)}</small>
      ${voidReason && html`<small class="warning">Not in use: ${voidReason}.</small>`}
    </div>
    ${postForm(page, REVOKE_PATH, button)}
  </li>`;
}

function serverItem(page: PageContext, server: CredentialServer): Html {
  return html`<li>
    <div><strong>${foreignText(server.id)}</strong><small>Goes to ${foreignText(server.shownDestination)}</small></div>
    <a class="button" href="${page.urlOf(connectPathOf(server))}">Connect</a>
  </li>`;
}

function section(title: string, items: Html[]): Html | undefined {
  return items.length > 0 ? html`<h2>${title}</h2><ul>${items}</ul>` : undefined;
}

async function showAccount({ grants, settings }: BrokerParts, page: PageContext, session: SignedIn): Promise<void> {
  const { resourceUid, providerId, person } = session.owner;
  const own = await grants.list({ resource_uid: resourceUid, provider_id: providerId, person });
  const summaries = own.map((grant) => summaryOf(grant, settings));
  const unconnected = settings
    .serversBehind(page.resource)
    .filter(({ uid, destination }) => !own.some((grant) => grant.target === uid && grant.destination === destination))
    .sort((a, b) => a.id.localeCompare(b.id));
  const itemsOf = (kind: string): Html[] =>
    summaries.filter((grant) => grant.kind === kind).map((grant) => grantItem(page, grant));
  const content = html`<p>You are signed in as ${foreignText(session.shownName)}.</p>
    <p>${own.length > 0 ? "These can act as you. Revoke any that you do not know or use." : "Nothing can act as you here."}</p>
    ${SECTIONS.map(([kind, title]) => section(title, itemsOf(kind)))}
    ${section(
      "Not connected",
      unconnected.map((server) => serverItem(page, server)),
    )}
    <div class="actions">${postForm(page, SIGN_OUT_PATH, html`<button>Sign out</button>`)}</div>`;
  sendPage(page, "Your account", content);
}

export function accountPages(parts: BrokerParts, signIn: BrowserSignIn): Router {
  return Router()
    .get(
      "/",
      pageHandler((page) => page.redirect(page.urlOf(ACCOUNT_PATH))),
    )
    .get(
      ACCOUNT_PATH,
      pageHandler(async (page) => {
        const session = await signIn.require(page, ACCOUNT_PATH);
        if (session) await showAccount(parts, page, session);
      }),
    )
    .post(
      REVOKE_PATH,
      pageHandler(async (page) => {
        const { grant: id = "" } = await page.form();
        const session = await signIn.signedIn(page);
        if (!session) {
          const again = html`<p>Your sign-in here has ended. <a href="${page.urlOf(ACCOUNT_PATH)}">Sign in</a> and repeat it.</p>`;
          return sendPage(page, "Nothing was revoked", again, 403);
        }
        const grant = await parts.grants.get(id);
        if (grant && isOwnedBy(grant, session.owner))
          await revokeGrant(parts, grant, session.owner.person, "account_page");
        page.redirect(page.urlOf(ACCOUNT_PATH));
      }),
    )
    .post(
      SIGN_OUT_PATH,
      pageHandler(async (page) => {
        await page.form();
        await signIn.signOut(page);
        const content = html`<p>Your clients and connections go on working.</p>
          <p><a href="${page.urlOf(ACCOUNT_PATH)}">Sign in again</a></p>`;
        sendPage(page, "You are signed out", content);
      }),
    );
}
