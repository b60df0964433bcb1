import { gunzipSync, gzipSync } from "node:zlib";
import Type, { type Static } from "typebox";
import { sha256 } from "../../policy/hash.ts";
import type { ListKind } from "../mcp/client/paginate.ts";
import type { JsonObject } from "../mcp/json.ts";
import { validator } from "../validator.ts";
import { sleepState } from "./sleep.ts";

// The catalog is what an MCPGateway lists from. A sidecar sends its server's definitions, the control plane pushes an
// entry for each member, and the MCPGateway asks for each document that an entry names and it lacks.

/** What a server lists on a connection that is no caller's. A list that did not fit is absent. */
export type Definitions = Partial<Record<ListKind, JsonObject[]>>;

/**
 * @limit One server's lists in the catalog, as JSON. Resources are left out first, then templates, prompts and tools.
 */
const MAX_JSON_BYTES = 8 * 1024 * 1024;
/**
 * Fits in one message of the channel, and in one Secret.
 * @limit One server's lists in the catalog, gzipped.
 */
const MAX_GZIP_BYTES = 1_000_000;

/** JSON, gzipped, in base64. Nothing if it is over a limit. */
export function pack(value: unknown): string | undefined {
  const json = Buffer.from(JSON.stringify(value));
  const packed = json.length <= MAX_JSON_BYTES ? gzipSync(json) : undefined;
  return packed && packed.length <= MAX_GZIP_BYTES ? packed.toString("base64") : undefined;
}

/** Gives the JSON text. It throws if the document is damaged or over the limit. */
export function unpack(packed: string): string {
  return gunzipSync(Buffer.from(packed, "base64"), { maxOutputLength: MAX_JSON_BYTES }).toString();
}

export function documentId(packed: string): string {
  return `sha256:${sha256(packed)}`;
}

const id = Type.String({ maxLength: 128 });
const packed = Type.String({ maxLength: Math.ceil(MAX_GZIP_BYTES / 3) * 4 });

const definitionsMessage = Type.Object({ type: Type.Literal("definitions"), packed });
const documentQuery = Type.Object({ type: Type.Literal("documentQuery"), id });
export type CatalogMessage = Static<typeof definitionsMessage> | Static<typeof documentQuery>;

const entry = Type.Object({
  type: Type.Literal("catalogEntry"),
  uid: id,
  /** The member's snapshot, without its callers' keys. */
  rulesId: id,
  /** Absent until the server has been listed. */
  definitionsId: Type.Optional(id),
  /** The best that any of its connected sidecars reports. */
  state: Type.String({ maxLength: 64 }),
  isQuarantined: Type.Boolean(),
  /** Absent for a server that never sleeps. */
  sleep: Type.Optional(sleepState),
  /** Its callers lose nothing when it sleeps (`transport.isolation: Shared`). */
  keepsNoState: Type.Optional(Type.Boolean()),
  /** It runs a process for each caller or session. */
  hasCallerProcesses: Type.Optional(Type.Boolean()),
});
export type CatalogEntry = Static<typeof entry>;

const catalogPush = Type.Union([
  entry,
  /** `packed` is absent if a newer entry has replaced the one that named it. */
  Type.Object({ type: Type.Literal("document"), id, packed: Type.Optional(packed) }),
]);
export type CatalogPush = Static<typeof catalogPush>;

export const isCatalogMessage = validator<CatalogMessage>(Type.Union([definitionsMessage, documentQuery]));
export const isCatalogPush = validator<CatalogPush>(catalogPush);
