import type { IncomingMessage } from "node:http";
import { Agent, type RequestOptions, request } from "node:https";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { setTimeout as delay } from "node:timers/promises";
import type { KubeConfig } from "@kubernetes/client-node";
import { USER_AGENT } from "../../lib/net/user-agent.ts";
import { retryAfterMs } from "../../lib/retry-after.ts";
import { withBackupLabel } from "./backup-label.ts";
import { type Address, type ApiType, type KubeObject, pathOf, TYPES } from "./objects.ts";

export const FIELD_MANAGER = "mcp-hangar-operator";
/** @limit One call to the Kubernetes API, with the retries that `Retry-After` asks for. */
const CALL_TIMEOUT_MS = 15_000;
const PAGE_SIZE = "250";
/** As in client-go. */
const MAX_RETRIES = 10;
const MAX_RETRY_AFTER_MS = 60_000;

function metadataAs(kind: string): Record<string, string> {
  return { accept: `application/json;as=${kind};g=meta.k8s.io;v=v1` };
}

/** The body of a refusal, and the object of a watch's `ERROR` event. */
export interface FailureStatus {
  code: number;
  message: string;
  details?: { causes?: { reason: string }[]; retryAfterSeconds?: number };
}

export class ApiError extends Error {
  readonly code: number;
  /** Such as `NamespaceTerminating`. */
  readonly causes: string[];
  /** How long the API server has asked us to wait, or 0. */
  readonly retryAfterMs: number;

  constructor({ code, message, details }: FailureStatus, retryAfter?: string) {
    super(message);
    this.code = code;
    this.causes = details?.causes?.map(({ reason }) => reason) ?? [];
    this.retryAfterMs = retryAfterMs(retryAfter ?? details?.retryAfterSeconds?.toString(), MAX_RETRY_AFTER_MS);
  }
}

export function hasCode(error: unknown, ...codes: number[]): error is ApiError {
  return error instanceof ApiError && codes.includes(error.code);
}

interface Call {
  query?: Record<string, string>;
  headers?: Record<string, string>;
  body?: unknown;
}

export interface WatchEvent {
  type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK" | "ERROR";
  object: unknown;
}

interface Page<T> {
  items: T[];
  metadata: { resourceVersion: string; continue?: string };
}

/**
 * Calls the API server with objects in wire form, each call under a time limit. The library's typed calls are
 * passed over: they rename a NetworkPolicy's `from`, drop unknown fields and open a connection for each call,
 * and its watch cannot ask for metadata alone.
 */
export class KubeClient {
  readonly config: KubeConfig;
  readonly #timeoutMs: number;
  readonly #agent = new Agent({ keepAlive: true, maxSockets: 64, timeout: 30_000 });

  constructor(config: KubeConfig, timeoutMs = CALL_TIMEOUT_MS) {
    this.config = config;
    this.#timeoutMs = timeoutMs;
  }

  async get<T>(type: ApiType, address: Address): Promise<T | undefined> {
    try {
      return await this.#call<T>("GET", pathOf(type, address));
    } catch (error) {
      if (hasCode(error, 404)) return undefined;
      throw error;
    }
  }

  /** A consistent read: it names no resourceVersion. `slim` cuts each page down before the next is read. */
  async list<T>(
    type: ApiType,
    options: Address & { labelSelector?: string; metadataOnly?: boolean; slim?: (item: T) => T } = {},
  ): Promise<{ items: T[]; resourceVersion: string }> {
    const { namespace, name, labelSelector = "", metadataOnly, slim } = options;
    const fieldSelector = name === undefined ? "" : `metadata.name=${name}`;
    const items: T[] = [];
    for (let next = ""; ; ) {
      const page = await this.#call<Page<T>>("GET", pathOf(type, { namespace }), {
        query: { labelSelector, fieldSelector, limit: PAGE_SIZE, continue: next },
        headers: metadataOnly ? metadataAs("PartialObjectMetadataList") : {},
      });
      for (const item of page.items ?? []) items.push(slim?.(item) ?? item);
      if (!page.metadata.continue) return { items, resourceVersion: page.metadata.resourceVersion };
      next = page.metadata.continue;
    }
  }

  /** Resolves when the API server ends the watch. */
  async watch(
    type: ApiType,
    options: { query: Record<string, string>; metadataOnly?: boolean; signal: AbortSignal },
    onEvent: (event: WatchEvent) => void,
  ): Promise<void> {
    const call = {
      query: { ...options.query, watch: "true" },
      headers: options.metadataOnly ? metadataAs("PartialObjectMetadata") : {},
    };
    const response = await this.#open("GET", pathOf(type), call, options.signal);
    try {
      for await (const line of createInterface(response)) onEvent(parsed<WatchEvent>(line));
    } finally {
      response.destroy();
    }
  }

  /** Compare-and-swap: replaces the object of that resourceVersion or, with none, creates it. Else a 409. */
  save<T extends KubeObject>(type: ApiType, object: T): Promise<T> {
    const { namespace, name, resourceVersion } = object.metadata;
    const call = { query: { fieldManager: FIELD_MANAGER }, body: typed(type, withBackupLabel(type.kind, object)) };
    return resourceVersion
      ? this.#call("PUT", pathOf(type, { namespace, name }), call)
      : this.#call("POST", pathOf(type, { namespace }), call);
  }

  /** Server-side apply. A `metadata.uid` makes it fail on any other object of that name. */
  apply<T extends KubeObject>(
    type: ApiType,
    object: T,
    options: { force: boolean; status?: boolean; dryRun?: boolean },
  ): Promise<T> {
    return this.#call("PATCH", pathOf(type, object.metadata) + (options.status ? "/status" : ""), {
      query: { fieldManager: FIELD_MANAGER, force: String(options.force), ...(options.dryRun && { dryRun: "All" }) },
      headers: { "content-type": "application/apply-patch+yaml" },
      body: typed(type, options.status ? object : withBackupLabel(type.kind, object)),
    });
  }

  /** A JSON merge patch, in which null removes a field. It never creates the object. */
  async patch(type: ApiType, address: Address, body: object, { dryRun = false } = {}): Promise<void> {
    await this.#call("PATCH", pathOf(type, address), {
      query: { fieldManager: FIELD_MANAGER, ...(dryRun && { dryRun: "All" }) },
      headers: { "content-type": "application/merge-patch+json" },
      body,
    });
  }

  /** Deletes this very object, and no later one of its name. */
  async delete(type: ApiType, { metadata }: KubeObject): Promise<void> {
    try {
      await this.#call("DELETE", pathOf(type, metadata), { body: { preconditions: { uid: metadata.uid } } });
    } catch (error) {
      if (!hasCode(error, 404, 409)) throw error;
    }
  }

  /** The start of what a container has printed. */
  async log(pod: Address, container: string, limitBytes: number): Promise<string> {
    const call = { query: { container, limitBytes: String(limitBytes) }, headers: { accept: "*/*" } };
    return text(await this.#open("GET", `${pathOf(TYPES.pod, pod)}/log`, call, AbortSignal.timeout(this.#timeoutMs)));
  }

  /** Asks a question that the API server answers in `status` and does not store. */
  async review<Status>(type: ApiType, spec: object): Promise<Status> {
    return (await this.#call<{ status: Status }>("POST", pathOf(type), { body: typed(type, { spec }) })).status;
  }

  /** Sends again after a 429 or 5xx with `Retry-After`. The waits count towards the time limit. */
  async #call<T>(method: string, path: string, call: Call = {}): Promise<T> {
    const signal = AbortSignal.timeout(this.#timeoutMs);
    for (let retries = 0; ; retries++) {
      try {
        return parsed<T>(await text(await this.#open(method, path, call, signal)));
      } catch (error) {
        const isBusy = error instanceof ApiError && (error.code === 429 || error.code >= 500);
        if (!isBusy || error.retryAfterMs === 0 || retries === MAX_RETRIES) throw error;
        await delay(error.retryAfterMs, undefined, { signal }).catch(() => Promise.reject(error));
      }
    }
  }

  async #open(
    method: string,
    path: string,
    { query, headers, body }: Call,
    signal: AbortSignal,
  ): Promise<IncomingMessage> {
    const payload = JSON.stringify(body) ?? "";
    const cluster = this.config.getCurrentCluster();
    const options: RequestOptions = {
      method,
      headers: {
        ...USER_AGENT,
        accept: "application/json",
        "content-type": "application/json",
        "content-length": Buffer.byteLength(payload),
        ...headers,
      },
      signal,
    };
    await this.config.applyToHTTPSOptions(options);
    if (!cluster?.proxyUrl) options.agent = this.#agent;
    const url = `${cluster?.server}${path}?${new URLSearchParams(query).toString()}`;
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      request(url, options, resolve).on("error", reject).end(payload);
    });
    const code = response.statusCode ?? 0;
    if (code < 300) return response;
    const reply = await text(response);
    const isJson = response.headers["content-type"]?.includes("json");
    const status = isJson ? (JSON.parse(reply) as FailureStatus) : { message: `${method} ${path}: HTTP ${code}` };
    throw new ApiError({ ...status, code }, response.headers["retry-after"]);
  }
}

function parsed<T>(json: string): T {
  try {
    return JSON.parse(json) as T;
  } catch {
    // A JSON error quotes the text around the fault, which may be a Secret's.
    throw new Error("the API server's reply was cut short or is not JSON");
  }
}

function typed({ apiVersion, kind }: ApiType, object: object): object {
  return { apiVersion, kind, ...object };
}
