import type { IncomingMessage, ServerResponse } from "node:http";
import { isDeepStrictEqual } from "node:util";
import { verifyAssertion } from "../../lib/auth/assertion.ts";
import { assertionOf, credentialOf } from "../../lib/auth/credential.ts";
import {
  type Accepted,
  ANONYMOUS,
  invalid,
  isRefused,
  type Outcome,
  type Refused,
  STATUS_OF_RULE,
} from "../../lib/auth/result.ts";
import { directRouteRefusal, oversizeRefusal, whileJoined } from "../../lib/auth/routes.ts";
import { Verifier } from "../../lib/auth/verifier.ts";
import type { Logger } from "../../lib/logger.ts";
import { FramingError } from "../../lib/mcp/client-message.ts";
import { errorResponse } from "../../lib/mcp/message.ts";
import { ERROR } from "../../lib/mcp/protocol.ts";
import type { Snapshot } from "../../policy/snapshot.ts";
import type { Pipeline } from "../proxy/proxy.ts";
import type { SnapshotHolder } from "../snapshot/snapshot-holder.ts";
import { challengeOf, refusalBody, resourceMetadata } from "./http-challenge.ts";
import { isOwnHost, readHead } from "./http-head.ts";
import { readRest } from "./http-body.ts";
import { HttpResponder } from "./http-responder.ts";
import { isLongStream, LongStreams } from "./http-streams.ts";

/** With no snapshot a request is read only to be refused under its own id. */
const LIMITS_WITHOUT_SNAPSHOT = { maxRequestBytes: 4 * 1024 * 1024, allowedOrigins: [] };
const CALLER_CHANGED = invalid("the credential no longer proves the caller who opened this stream");

export interface EndpointParts {
  hostNames: readonly string[];
  snapshots: SnapshotHolder;
  pipeline: Pipeline;
  logger: Logger;
  /** A token has named a key that the snapshot lacks. */
  onUnknownKey(): void;
}

interface Visit {
  request: IncomingMessage;
  response: ServerResponse;
  responder: HttpResponder;
  /** What its assertion proved on arrival. */
  asserted?: Outcome;
}

/** The way into the pipeline over HTTP: framing, then authentication, and only then the body. */
export class HttpEndpoint {
  readonly #parts: EndpointParts;
  readonly #streams = new LongStreams();
  #verifier: Verifier | undefined;
  #verifierSource: Snapshot | undefined;

  constructor(parts: EndpointParts) {
    this.#parts = parts;
  }

  handle(request: IncomingMessage, response: ServerResponse): void {
    const visit = { request, response, responder: new HttpResponder(response) };
    const { hostNames, snapshots } = this.#parts;
    const { maxRequestBytes, allowedOrigins } = snapshots.inForce?.snapshot.settings ?? LIMITS_WITHOUT_SNAPSHOT;
    try {
      const head = readHead(request, { hostNames, allowedOrigins });
      this.#admit(visit, () => {
        readRest(request, head, maxRequestBytes)
          // A body can take minutes to arrive, so the caller is admitted again by the rules now in force.
          .then((inbound) =>
            this.#admit(visit, (accepted) => {
              if (isLongStream(inbound)) {
                // Nothing would ever close a stream whose client left while its token was checked.
                if (visit.responder.isOver) return;
                this.#watch(visit, accepted);
              }
              const { caller, via } = accepted;
              inbound.caller = caller;
              inbound.expiresAt = accepted.expiresAt;
              inbound.via = via && {
                gateway: via.gateway.id,
                correlationId: via.correlationId,
                patience: via.patience,
                sessionId: via.sessionId,
              };
              this.#parts.pipeline.accept(inbound, visit.responder);
            }),
          )
          .catch((error: unknown) => this.#fail(visit, error));
      });
    } catch (error) {
      this.#fail(visit, error);
    }
  }

  /** `request.url` is the path of the MCP endpoint that is asked about. */
  handleMetadata(request: IncomingMessage, response: ServerResponse): void {
    const { hostNames, snapshots } = this.#parts;
    const snapshot = snapshots.inForce?.snapshot;
    if (!isOwnHost(request.headers.host, hostNames)) return void response.writeHead(403).end();
    if (request.method !== "GET" && request.method !== "HEAD")
      return void response.writeHead(405, { allow: "GET, HEAD" }).end();
    const metadata = snapshot && resourceMetadata(snapshot, request);
    if (metadata) response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(metadata));
    else response.writeHead(snapshot ? 404 : 503).end();
  }

  /** Called when another snapshot has come into force. */
  snapshotChanged(): void {
    this.#streams.reviewAll();
  }

  #currentVerifier(): Verifier | undefined {
    const { snapshots, hostNames } = this.#parts;
    const snapshot = snapshots.inForce?.snapshot;
    if (snapshot !== this.#verifierSource) {
      this.#verifier = Verifier.of(snapshot, hostNames, this.#verifier);
      this.#verifierSource = snapshot;
    }
    return this.#verifier;
  }

  /** Refuses the request, or calls `admitted` in a tick in which the snapshot in force accepts it. */
  #admit(visit: Visit, admitted: (accepted: Accepted) => void): void {
    const settle = (outcome: Outcome): void => (isRefused(outcome) ? this.#refuse(visit, outcome) : admitted(outcome));
    const snapshot = this.#parts.snapshots.inForce?.snapshot;
    const assertion = assertionOf(visit.request);
    if (snapshot && assertion)
      return settle(whileJoined((visit.asserted ??= verifyAssertion(assertion, snapshot)), snapshot));
    const closedRoad = snapshot && (directRouteRefusal(snapshot) ?? oversizeRefusal(snapshot));
    const verifier = this.#currentVerifier();
    if (closedRoad || !verifier) return settle(closedRoad ?? ANONYMOUS);
    const credential = credentialOf(visit.request);
    const outcome = credential && isRefused(credential) ? credential : verifier.verify(credential);
    if (!(outcome instanceof Promise)) return settle(outcome);
    outcome
      .then((checked) =>
        snapshot === this.#parts.snapshots.inForce?.snapshot ? settle(checked) : this.#admit(visit, admitted),
      )
      .catch((error: unknown) => this.#fail(visit, error));
  }

  #watch(visit: Visit, { caller, via, expiresAt }: Accepted): void {
    this.#streams.watch(visit.response, expiresAt, (renew) =>
      this.#admit(visit, (now) =>
        isDeepStrictEqual([now.caller, now.via], [caller, via])
          ? renew(now.expiresAt)
          : this.#refuse(visit, CALLER_CHANGED),
      ),
    );
  }

  #refuse({ request, response, responder }: Visit, refusal: Refused): void {
    const { snapshots, pipeline } = this.#parts;
    const snapshot = snapshots.inForce?.snapshot;
    if (refusal.isKeyUnknown) this.#parts.onUnknownKey();
    // A stream is cut at once, so that nothing more reaches it while the record is written.
    const isStarted = response.headersSent;
    const isAwaited = responder.takeOver();
    if (isAwaited && isStarted) response.end();
    pipeline.refuse("auth", refusal.rule, refusal.reason, () => {
      if (isStarted || !isAwaited) return;
      const challenge = snapshot ? challengeOf(refusal, snapshot, request) : "Bearer";
      // No credential would help a caller on a closed road, so none is asked for.
      if (refusal.rule !== "gateway-only") response.setHeader("www-authenticate", challenge);
      response
        .writeHead(STATUS_OF_RULE[refusal.rule], { "content-type": "application/json" })
        .end(JSON.stringify(refusalBody(refusal)));
    });
  }

  #fail({ responder }: Visit, error: unknown): void {
    if (error instanceof FramingError) return this.#parts.pipeline.refuseFraming(error, responder);
    this.#parts.logger.error({ err: error }, "a request failed inside the gateway");
    responder.whole(500, errorResponse(undefined, ERROR.internal, "the gateway failed").text);
  }
}
