import type { IncomingMessage, ServerResponse } from "node:http";
import type { PeerIdentity } from "../../lib/auth/peer-identity.ts";
import { BROKER_NAME, CLIENT_HEADER, PAGES_PATH, SOURCE_HEADER } from "../../lib/broker/protocol.ts";
import type { Snapshot } from "../../policy/snapshot.ts";
import { peerConnections } from "../../lib/auth/peer-connections.ts";
import { forward } from "./forward.ts";
import { type IsProxy, sourceAddressOf } from "./source-address.ts";

/** Nothing else that a client sends means anything to the broker. */
const PASSED_HEADERS =
  /^(accept|authorization|cookie|origin|content-(type|length)|transfer-encoding|access-control-request-.*)$/;
/**
 * These requests need no credential, so they have a limit of their own.
 * @limit Open requests for the broker's pages at one pod. More are refused.
 */
const MAX_OPEN_REQUESTS = 256;
/** @limit Open requests for the broker's pages at one pod, from one client address. */
const MAX_OPEN_OF_CLIENT = 128;
const TIMEOUT_MS = 45_000;

/**
 * Where the request came from and, with no proxy listed, whom that address says it speaks for. Otherwise all behind an
 * Ingress would share one client's limits. The claim only divides a larger limit of the address that makes it.
 */
function addressesOf(request: IncomingMessage, isProxy: IsProxy | undefined): [source: string, claimed: string] {
  const source = sourceAddressOf(request, isProxy) ?? "";
  return [source, isProxy ? "" : (sourceAddressOf(request, (address) => address === source) ?? "")];
}

function refuse(response: ServerResponse, status: number, text: string): void {
  response
    .writeHead(status, { "content-type": "text/plain; charset=utf-8", "cache-control": "no-store" })
    .end(`${text}\n`);
}

/** Passes what is asked for below this resource's issuer to the broker, so that a team exposes one host. */
export class BrokerPages {
  readonly #connection: ReturnType<typeof peerConnections>;
  /** Whose each open request is. */
  readonly #open = new Map<ServerResponse, string>();
  readonly #isProxy: IsProxy | undefined;

  constructor(identity: PeerIdentity, isProxy?: IsProxy) {
    this.#isProxy = isProxy;
    this.#connection = peerConnections(identity, BROKER_NAME);
  }

  /** `path` is what follows the issuer. */
  handle(request: IncomingMessage, response: ServerResponse, path: string, { broker }: Snapshot): void {
    if (!broker?.signIn) return refuse(response, 404, "No issuer here has signIn.");
    const [source, forwarded] = addressesOf(request, this.#isProxy);
    const client = `${source} ${forwarded}`;
    const own = [...this.#open.values()].filter((each) => each === client).length;
    if (this.#open.size >= MAX_OPEN_REQUESTS || own >= MAX_OPEN_OF_CLIENT)
      return refuse(response, 503, "Sign-in is busy. Try again shortly.");
    this.#open.set(response, client);
    const timer = setTimeout(() => response.destroy(), TIMEOUT_MS).unref();
    response.on("close", () => (this.#open.delete(response), clearTimeout(timer)));
    const passed = Object.entries(request.headers).filter(([name]) => PASSED_HEADERS.test(name));
    const headers = { ...Object.fromEntries(passed), [SOURCE_HEADER]: source, [CLIENT_HEADER]: forwarded };
    const { hostname: host, port } = new URL(broker.url);
    const onDown = (): void =>
      refuse(response, 503, "The broker, which signs people in, cannot be reached. Try again shortly.");
    const onward = { ...this.#connection(), host, port, path: PAGES_PATH + path, headers };
    forward(request, response, onward, { onUnreachable: onDown, onBrokenOff: onDown });
  }
}
