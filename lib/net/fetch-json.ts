import { Agent, type Dispatcher, request } from "undici";
import { checkedConnector, type DialerOptions } from "./checked-dialer.ts";
import { USER_AGENT } from "./user-agent.ts";

/** @limit A request to an issuer, which then fails. */
const TIMEOUT_MS = 10_000;
/** @limit An issuer's answer. A larger one fails the request. */
const MAX_BYTES = 256 * 1024;

interface JsonRequest {
  method: string;
  headers: Record<string, string>;
  body?: URLSearchParams | string;
}

const GET: JsonRequest = { method: "GET", headers: { accept: "application/json" } };

/** An answer other than 200 or 201. Its body is private, so that no log of the error holds it. */
export class StatusError extends Error {
  readonly status: number;
  readonly #body: unknown;

  constructor(status: number, body: unknown) {
    super(`it answered HTTP ${status}${status >= 300 && status < 400 ? ", and redirects are not followed" : ""}`);
    this.status = status;
    this.#body = body;
  }

  get body(): unknown {
    return this.#body;
  }
}

export class NotJsonError extends Error {}

async function send<T>(
  url: string,
  dialer: DialerOptions,
  sent: JsonRequest,
  read: (response: Dispatcher.ResponseData) => Promise<T> | T,
): Promise<T> {
  const dispatcher = new Agent({ connect: checkedConnector(dialer), maxResponseSize: MAX_BYTES });
  const expire = (): void => void dispatcher.destroy(new Error(`no answer within ${TIMEOUT_MS / 1000} s`));
  const timer = setTimeout(expire, TIMEOUT_MS).unref();
  try {
    const { method } = sent;
    const headers = { ...sent.headers, ...USER_AGENT };
    const response = await request(url, { dispatcher, method, headers, body: sent.body?.toString() });
    // A body that is left unread ends with the dispatcher.
    response.body.on("error", () => {});
    return await read(response);
  } finally {
    clearTimeout(timer);
    void dispatcher.destroy();
  }
}

/** Asks for a JSON object through the checked dialer. No error quotes the reply. */
export async function fetchJson(url: string, dialer: DialerOptions, sent = GET): Promise<Record<string, unknown>> {
  return (await fetchJsonReply(url, dialer, sent)).json;
}

export function fetchJsonReply(
  url: string,
  dialer: DialerOptions,
  sent = GET,
): Promise<{ json: Record<string, unknown>; headers: Dispatcher.ResponseData["headers"] }> {
  return send(url, dialer, sent, async ({ statusCode, headers, body }) => {
    if (statusCode !== 200 && statusCode !== 201)
      throw new StatusError(statusCode, await body.json().catch(() => undefined));
    const json: unknown = await body.json().catch((error: unknown) => {
      if (!(error instanceof SyntaxError)) throw error;
    });
    if (typeof json !== "object" || json === null) throw new NotJsonError("its answer is not a JSON object");
    return { json: json as Record<string, unknown>, headers };
  });
}

/** The answer's WWW-Authenticate header, or nothing. */
export function fetchChallenge(url: string, dialer: DialerOptions, sent: JsonRequest): Promise<string> {
  return send(url, dialer, sent, ({ headers }) => [headers["www-authenticate"] ?? []].flat().join(", "));
}
