import { type RequestHandler, Router } from "express";
import { object, text } from "../../crds/fields.ts";
import { limitedWarn } from "../../lib/log-limit.ts";
import { type Logger, messageOf } from "../../lib/logger.ts";
import { TokenEndpointError } from "../../lib/net/token-response.ts";
import { checked, jsonBody } from "../api/body.ts";
import { ApiError } from "../api/errors.ts";
import type { SignInProvider } from "./provider.ts";
import type { ConsoleSignIns } from "./sign-ins.ts";

const WINDOW_MS = 60_000;
/** @limit Sign-ins to the console in a minute, from one address. More get 429. */
const MAX_PER_ADDRESS = 60;
/** @limit Sign-ins to the console in a minute, in all. More get 429. */
const MAX_IN_ALL = 300;

const codeGrant = object({
  code: text("The authorization code.", 8192),
  code_verifier: text("The PKCE verifier: 43 to 128 letters, digits and -._~", 128, { pattern: "^[\\w.~-]{43,}$" }),
  redirect_uri: text("The console's own URL.", 2048, { pattern: "^https?://[^\\s#]+$" }),
});

/** Anyone can post a code, and each costs the provider a request. */
function rateLimit(): RequestHandler {
  let window = { endsAt: 0, total: 0, byAddress: new Map<string | undefined, number>() };
  return ({ socket: { remoteAddress } }, response, next) => {
    const now = performance.now();
    if (now >= window.endsAt) window = { endsAt: now + WINDOW_MS, total: 0, byAddress: new Map() };
    const own = window.byAddress.get(remoteAddress) ?? 0;
    if (own >= MAX_PER_ADDRESS || window.total >= MAX_IN_ALL) {
      response.set("Retry-After", String(Math.ceil((window.endsAt - now) / 1000)));
      throw new ApiError(429, "RateLimitExceeded", "too many sign-ins; try again in a minute");
    }
    window.total++;
    window.byAddress.set(remoteAddress, own + 1);
    next();
  };
}

/** A page of another origin cannot send this type without a preflight, which nothing here answers. */
const jsonOnly: RequestHandler = (request, _response, next) => {
  if (!request.is("application/json")) throw new ApiError(415, "ValidationError", "send the body as application/json");
  next();
};

/** The page talks only to its own origin, so its code goes to the provider through here. */
export function signInRoutes(provider: SignInProvider | undefined, logger: Logger, signIns?: ConsoleSignIns): Router {
  const warn = limitedWarn(logger);
  return Router()
    .get("/console/config", async (_request, response) => {
      try {
        response.json({ oidc: (await provider?.config()) ?? null });
      } catch (error) {
        warn({ error: messageOf(error) }, "the console's identity provider cannot be used");
        // Signing in by token must still work.
        response.json({ oidc: null, problem: "single sign-on is not available now; the server's log says why" });
      }
    })
    .post("/console/token", jsonOnly, rateLimit(), jsonBody, async (request, response) => {
      if (!provider) throw new ApiError(404, "RouteNotFoundError", "single sign-on is not set up; use a token");
      const grant = checked(codeGrant, request.body ?? {});
      try {
        const issued = await provider.redeem(grant);
        signIns?.add(issued.access_token);
        response.json(issued);
      } catch (error) {
        warn({ error: messageOf(error) }, "the identity provider gave the console no token");
        // Anyone can read this answer, so the provider's description stays in the log.
        const why = error instanceof TokenEndpointError ? ` (${error.code})` : "";
        const message = `the identity provider gave no token for this API${why}; try again, or see the server's log`;
        throw new ApiError(502, "SignInError", message);
      }
    });
}
