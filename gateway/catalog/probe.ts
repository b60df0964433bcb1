import { backoffMs } from "../../lib/backoff.ts";
import { type Definitions, pack } from "../../lib/channel/catalog.ts";
import { reportable, type UpstreamHealth } from "../../lib/channel/messages.ts";
import type { McpClient } from "../../lib/mcp/client/client.ts";
import { NO_ANSWER, type Peer } from "../../lib/mcp/client/peer.ts";
import { listenTo } from "../../lib/mcp/client/listen.ts";
import { listAll } from "../../lib/mcp/client/paginate.ts";
import { UpstreamFailure, detailOf } from "../../lib/mcp/client/transport.ts";
import { isObject, type JsonObject } from "../../lib/mcp/json.ts";
import { exactBody } from "../../lib/mcp/message.ts";
import type { Tool } from "../../policy/call.ts";
import { instructionsDigestOf, NO_INSTRUCTIONS } from "../../policy/match/instructions.ts";
import { isPrintableName } from "../audit/tool-labels.ts";
import { clientOf, isTool, withOwnClient } from "../upstream/list-tools.ts";
import { NotStarted, Unauthorized, type Upstream } from "../upstream/upstream.ts";
import { listContent, packDefinitions } from "./definitions.ts";

const LISTING_TIMEOUT_MS = 60_000;
const REFRESH_MS = 60_000;
/** For a server that nobody calls, and that must be started to be listed. */
const IDLE_REFRESH_MS = 60 * 60_000;
const ANNOUNCED_CHANGE_MS = 500;
/** A server whose prompts or resources take longer is reported as up without them. */
const CONTENT_WAIT_MS = 5000;
const RETRY = { firstMs: 250, longestMs: 5000 };
const MAY_BE_HTTP = "; if it listens on a port, write transport: {type: HTTP, port: PORT}";

export interface ProbeResult {
  health: UpstreamHealth;
  /** Absent if the listing failed or was refused. */
  tools?: Tool[];
  /** For the catalog, packed. Only for a server that has joined an MCPGateway, or whose rules read its tools. */
  definitions?: string;
  /** `definitions` lacks what an MCPGateway needs. */
  hasOnlyTools?: boolean;
  since: number;
}

export interface ProbeOptions {
  upstream: Upstream;
  closing: AbortSignal;
  /** Each caller has a credential of their own, so the server may well refuse the sidecar. */
  needsCallers: () => boolean;
  hasJoined(): boolean;
  readsDefinitions(): boolean;
  onResult(result: ProbeResult): void;
}

function announcesChanges(capabilities: JsonObject = {}): boolean {
  return Object.values(capabilities).some((capability) => isObject(capability) && capability.listChanged === true);
}

/** Lists the server again and again, on connections of the sidecar's own. */
export class Probe {
  readonly #options: ProbeOptions;
  #timer: NodeJS.Timeout | undefined;
  #dueAt = Infinity;
  #isRunning = false;
  #isUsed = false;
  #hasBeenUp = false;
  #failures = 0;
  #packed: string | undefined;
  /** How many listings in a row have failed for prompts or resources. */
  #contentFailures = 0;
  #listener: McpClient | undefined;

  constructor(options: ProbeOptions) {
    this.#options = options;
    options.closing.addEventListener("abort", () => {
      clearTimeout(this.#timer);
      void this.#listener?.close();
    });
    this.runWithin(0);
  }

  /** Brings the next listing forward. It never overlaps one that is running. */
  runWithin(delayMs: number): void {
    const now = performance.now();
    this.#dueAt = Math.min(this.#dueAt, now + delayMs);
    if (this.#isRunning || this.#options.closing.aborted) return;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => void this.#run(), Math.max(0, this.#dueAt - now)).unref();
  }

  /** The server is in use, so it is listed at the usual interval even if that starts a process. */
  noteUse(): void {
    if (!this.#isUsed) this.runWithin(REFRESH_MS);
    this.#isUsed = true;
  }

  async #run(): Promise<void> {
    const { upstream, closing } = this.#options;
    this.#isRunning = true;
    this.#isUsed = false;
    this.#dueAt = Infinity;
    const since = performance.now();
    const signal = AbortSignal.any([closing, AbortSignal.timeout(LISTING_TIMEOUT_MS)]);
    const result = await withOwnClient(upstream, signal, (client) => this.#list(client, signal, since)).catch(
      (error: unknown) => this.#resultOfFailure(error, signal),
    );
    this.#isRunning = false;
    if (closing.aborted) return;
    const isUp = result.health.state === "up";
    this.#hasBeenUp ||= isUp;
    this.#failures = isUp ? 0 : this.#failures + 1;
    const longestMs = upstream.hasProcesses ? IDLE_REFRESH_MS : REFRESH_MS;
    const refreshMs =
      this.#contentFailures > 0 ? backoffMs(this.#contentFailures - 1, { firstMs: REFRESH_MS, longestMs }) : longestMs;
    this.runWithin(isUp ? refreshMs : backoffMs(this.#failures - 1, RETRY));
    this.#options.onResult({ ...result, since });
  }

  #resultOfFailure(error: unknown, signal: AbortSignal): Omit<ProbeResult, "since"> {
    const { needsCallers, upstream } = this.#options;
    // A process that lacks its secrets may exit, or answer with any error.
    const isRefusal = upstream.hasProcesses
      ? !(error instanceof NotStarted || signal.aborted)
      : error instanceof Unauthorized;
    const hint = upstream.hasProcesses && signal.aborted && !this.#hasBeenUp ? MAY_BE_HTTP : "";
    const detail = (detailOf(error) + hint).slice(0, 1024).toWellFormed();
    if (!(needsCallers() && isRefusal)) return { health: { state: "down", detail } };
    const definitions = this.#options.hasJoined() ? packDefinitions({ tools: [] }, undefined) : undefined;
    // An exit is no evidence that the server works, but callers must still reach it to give their secrets.
    const hasExited = error instanceof UpstreamFailure && error.type === "UpstreamClosed";
    return { health: { state: "up", ...(hasExited && { detail }) }, definitions };
  }

  async #list(client: McpClient, signal: AbortSignal, since: number): Promise<Omit<ProbeResult, "since">> {
    const exact = await listAll(client, "tools", { signal }, exactBody);
    // The gates need plain numbers, where clients are shown each as it was written.
    const tools = (JSON.parse(JSON.stringify(exact)) as unknown[]).filter(isTool);
    const names = tools.map(({ name }) => name).filter(isPrintableName);
    const health: UpstreamHealth = { state: "up", toolsCount: tools.length, tools: reportable(names.sort()) };
    const { capabilities, instructions } = await client.connect();
    const digest = instructionsDigestOf(instructions);
    if (digest !== NO_INSTRUCTIONS) health.instructionsDigest = digest;
    if (!this.#options.hasJoined()) {
      const definitions = this.#options.readsDefinitions() ? pack({ tools }) : undefined;
      return { health, tools, definitions, hasOnlyTools: true };
    }
    if (announcesChanges(capabilities)) this.#listen();
    const listed: Definitions = { tools: exact };
    const soFar = (): ProbeResult => {
      this.#packed = packDefinitions(listed, this.#packed);
      return { health, tools, definitions: this.#packed, since };
    };
    const early = setTimeout(() => this.#options.onResult(soFar()), CONTENT_WAIT_MS).unref();
    const isWhole = await listContent(client, listed, signal).finally(() => clearTimeout(early));
    this.#contentFailures = isWhole ? 0 : this.#contentFailures + 1;
    return soFar();
  }

  /** The clients that only list have no session in which to hear of a change. A process would be kept for nothing. */
  #listen(): void {
    const { upstream, closing } = this.#options;
    if (this.#listener || upstream.hasProcesses) return;
    const peer: Peer = {
      ask: () => Promise.resolve(NO_ANSWER),
      notify: ({ method }) => {
        if (method.endsWith("/list_changed")) this.runWithin(ANNOUNCED_CHANGE_MS);
      },
    };
    this.#listener = clientOf(upstream, closing);
    void listenTo(this.#listener, peer, closing);
  }
}
