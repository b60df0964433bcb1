import { isObject } from "./json.ts";
import { errorResponse, metaOf, type Request, type Response } from "./message.ts";
import { ERROR, META } from "./protocol.ts";

/**
 * The error, for HTTP 400, of a stateless request whose `_meta` cannot be served (MCP 2026-07-28, Base Protocol,
 * `_meta`). `supported` is the server's list of revisions, if it gave one.
 */
export function statelessMetaError({ id, params }: Request, supported: unknown): Response | undefined {
  const meta = metaOf(params);
  const requested = meta?.[META.protocolVersion];
  if (requested !== undefined && Array.isArray(supported) && !supported.includes(requested))
    return errorResponse(id, ERROR.unsupportedVersion, "Unsupported protocol version", { supported, requested });
  if (requested !== undefined && isObject(meta?.[META.clientCapabilities])) return undefined;
  return errorResponse(
    id,
    ERROR.invalidParams,
    `_meta must hold ${META.protocolVersion} and ${META.clientCapabilities}`,
  );
}
