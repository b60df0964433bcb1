import express, { type ErrorRequestHandler, type RequestHandler, Router } from "express";
import { isObject, stringOrEmpty } from "../../../lib/mcp/json.ts";
import type { SignInResource } from "../entry.ts";
import { type PageContext, PageError, pageHandler } from "../pages/context.ts";
import type { BrowserSignIn } from "../pages/sign-in.ts";
import type { BrokerParts } from "../parts.ts";
import { SCOPE } from "./adapter.ts";
import { usedMetadataOf } from "./clients.ts";
import { CONSENT_PATH, ROUTES } from "./configuration.ts";
import { Consent } from "./consent.ts";
import { AuthorizationServers } from "./server.ts";

const METADATA_PATH = "/.well-known/oauth-authorization-server";
/** @limit An OAuth request's body or query. A larger one is refused. */
const MAX_REQUEST_BYTES = 8192;
/** Those of OpenID Connect, such as `prompt` and `nonce`, are ignored. */
const AUTHORIZATION_PARAMETERS = /^(client_id|redirect_uri|response_type|state|code_challenge(_method)?|resource)$/;

/** These endpoints read no cookie, so any page may call them. */
const allowAnyOrigin: RequestHandler = ({ method, headers }, response, next) => {
  response.set("access-control-allow-origin", "*");
  if (method !== "OPTIONS") return next();
  response.status(204).set({
    "access-control-allow-methods": "GET, POST",
    "access-control-allow-headers": headers["access-control-request-headers"] ?? "",
    "access-control-max-age": "7200",
  });
  response.end();
};

const refuseBody: ErrorRequestHandler = (_error, _request, response, _next) => {
  const description = `the body cannot be read; it may have up to ${MAX_REQUEST_BYTES} bytes`;
  response.status(400).json({ error: "invalid_request", error_description: description });
};

function namesResource(indicator: string, { url, hasPublicUrl }: SignInResource): boolean {
  const named = URL.parse(indicator);
  if (named?.hostname === "localhost" && !hasPublicUrl) named.hostname = "127.0.0.1";
  return named?.href.replace(/\/$/, "") === new URL(url).href.replace(/\/$/, "");
}

/** Without `scope`, since a token carries its person's rights and no less. */
function parametersFor(resource: SignInResource, sent: Iterable<[string, string]>): URLSearchParams {
  const kept = [...sent].filter(([name, value]) =>
    name === "resource" ? !namesResource(value, resource) : name !== "scope",
  );
  return new URLSearchParams(kept);
}

/** The endpoints of the authorization server through which MCP clients sign in. */
export function authorizationRouter(parts: BrokerParts, signIn: BrowserSignIn): Router {
  const servers = new AuthorizationServers(parts);
  const consent = new Consent(parts, servers, signIn);
  const { limit } = signIn;

  const authorize = (page: PageContext): Promise<void> => {
    limit.countSignIn(page);
    const sent = [...page.query].filter(([name]) => AUTHORIZATION_PARAMETERS.test(name));
    const query = `${parametersFor(page.resource, sent).toString()}&scope=${SCOPE}`;
    if (query.length > MAX_REQUEST_BYTES)
      throw new PageError(414, "This link is too long", `It may have up to ${MAX_REQUEST_BYTES} characters.`);
    return servers.of(page).answer(page, { url: `${ROUTES.authorization}?${query}` });
  };
  const register = async (page: PageContext): Promise<void> => {
    if (!limit.allows(page, "register")) {
      const refusal = { error: "temporarily_unavailable", error_description: "too many registrations; try again" };
      return void page.response.status(429).set("retry-after", "60").json(refusal);
    }
    const sent: unknown = page.request.body;
    const body = JSON.stringify(usedMetadataOf(isObject(sent) ? sent : {}));
    await servers.of(page).answer(page, { url: ROUTES.registration, body });
  };
  const passOn = (url: string): RequestHandler =>
    pageHandler((page) => {
      const body = parametersFor(page.resource, new URLSearchParams(stringOrEmpty(page.request.body))).toString();
      return servers.of(page).answer(page, { url, body });
    });
  const readForm = express.text({ type: "application/x-www-form-urlencoded", limit: MAX_REQUEST_BYTES });
  const idIn = ({ request }: PageContext): string => stringOrEmpty(request.params.id);

  return Router()
    .all([METADATA_PATH, ROUTES.jwks, ROUTES.registration, ROUTES.token, ROUTES.revocation], allowAnyOrigin)
    .get(METADATA_PATH, passOn(METADATA_PATH))
    .get(ROUTES.jwks, passOn(ROUTES.jwks))
    .post(ROUTES.registration, express.json({ limit: MAX_REQUEST_BYTES }), refuseBody, pageHandler(register))
    .post(ROUTES.token, readForm, refuseBody, passOn(ROUTES.token))
    .post(ROUTES.revocation, readForm, refuseBody, passOn(ROUTES.revocation))
    .get(ROUTES.authorization, pageHandler(authorize))
    .get(
      `${CONSENT_PATH}/:id`,
      pageHandler((page) => consent.show(page, idIn(page))),
    )
    .post(
      `${CONSENT_PATH}/:id`,
      pageHandler((page) => consent.decide(page, idIn(page))),
    );
}
