import type { Server } from "node:https";
import type { TLSSocket } from "node:tls";
import express, { type ErrorRequestHandler, type RequestHandler } from "express";
import { type PeerIdentity, uidOfPeer } from "../../lib/auth/peer-identity.ts";
import { RECORDS_PATH } from "../../lib/export/call-index.ts";
import { type Logger, messageOf } from "../../lib/logger.ts";
import { createServiceServer } from "../services/server.ts";
import type { CallIndex, CallSource } from "./interface.ts";

/** Above a sender's whole queue. */
const MAX_BODY = "32mb";

interface Parts {
  index: Pick<CallIndex, "ingest">;
  identity: PeerIdentity;
  sourceOf: (uid: string) => CallSource | undefined;
  logger: Logger;
}

/** Takes records over mutual TLS, as those of the workload whose uid is in the certificate. It answers no query. */
export function feedServer({ index, identity, sourceOf, logger }: Parts): Server {
  const identify: RequestHandler = (request, response, next) => {
    response.locals.source = sourceOf(uidOfPeer(request.socket as TLSSocket) ?? "");
    if (response.locals.source) next();
    // The operator may not have named it yet, so the sender tries again.
    else response.status(503).end();
  };
  const ingest: RequestHandler = async ({ body }, response) => {
    if (typeof body === "string") await index.ingest(response.locals.source as CallSource, body.split("\n"));
    response.status(204).end();
  };
  const onError: ErrorRequestHandler = (error: { status?: number }, _request, response, _next) => {
    logger.warn({ error: messageOf(error) }, "records were not stored");
    response.status(error.status ?? 500).end();
  };
  const app = express()
    .disable("x-powered-by")
    .post(RECORDS_PATH, identify, express.text({ type: () => true, limit: MAX_BODY, inflate: false }), ingest)
    .use(onError);
  return createServiceServer(identity, app);
}
