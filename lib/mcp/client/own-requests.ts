import { randomUUID } from "node:crypto";
import type { JsonObject } from "../json.ts";
import { type Request, type Response, request } from "../message.ts";
import { META, SESSION_REVISION, STATELESS_ERRORS, STATELESS_REVISION } from "../protocol.ts";
import packageJson from "../../../package.json" with { type: "json" };

// The requests that the gateway makes for itself.

export const CLIENT_INFO = { name: "hangar-gate", version: packageJson.version };

/** Lets whoever reads the server's log tell these requests from a client's. */
export const OWN_ID_PREFIX = "hangar-gate-";

export const OWN_META: JsonObject = {
  [META.protocolVersion]: STATELESS_REVISION,
  [META.clientCapabilities]: {},
  [META.clientInfo]: CLIENT_INFO,
};

/** `_meta` is for a stateless request alone. */
export function ownRequest(method: string, params: JsonObject, _meta?: JsonObject): Request {
  return request(OWN_ID_PREFIX + randomUUID(), method, { ...params, _meta });
}

export function discoverRequest(): Request {
  return ownRequest("server/discover", {}, OWN_META);
}

export function initializeRequest(): Request {
  return ownRequest("initialize", { protocolVersion: SESSION_REVISION, capabilities: {}, clientInfo: CLIENT_INFO });
}

/** Reads the answer to `server/discover`. Any other error, whatever its code, means the session era. */
export function speaksStateless({ result, error }: Response): boolean {
  return Array.isArray(result?.supportedVersions) || STATELESS_ERRORS.has(error?.code);
}
