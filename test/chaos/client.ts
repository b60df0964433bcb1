import type { ClientRequest } from "node:http";
import { createInterface } from "node:readline";
import { STATE_LOST } from "../../lib/mcp/lost-state.ts";
import { INITIALIZE, RawClient, rpc, type SendOptions, stateless } from "../support/raw-client.ts";
import { keyOf } from "./callers.ts";
import { now } from "./clock.ts";
import type { Call, Caller, Reply, Sender } from "./evidence.ts";
import type { Scene } from "./scene.ts";

const DEADLINE_MS = 10_000;
const SHOWN_LENGTH = 1000;
const CALL_ID = /call-\d+/g;

export interface ClientPlan {
  caller: Caller;
  hasSession: boolean;
  /** The server or MCPGateway that it connects to. */
  workload: string;
  /** Keeps it on one replica. Otherwise it takes them in turn. */
  replica?: number;
}

export interface CallOptions {
  /** For a call that repeats another. */
  path?: string;
  takesMs?: number;
  abandonsAfterMs?: number;
}

interface Session {
  name: string;
  headers: SendOptions["headers"];
  requests: number;
  stream?: ClientRequest;
}

interface Response {
  status: number;
  sessionId?: string;
  text: string;
}

/** Gives nothing if the connection ends before the response does. */
function responseTo(request: ClientRequest): Promise<Response | undefined> {
  return new Promise((resolve) => {
    request.setTimeout(DEADLINE_MS, () => request.destroy()).on("error", () => resolve(undefined));
    request.on("response", (incoming) => {
      const { statusCode: status = 0, headers } = incoming;
      let text = "";
      incoming.setEncoding("utf8").on("data", (chunk) => (text += chunk));
      const sessionId = headers["mcp-session-id"] as string | undefined;
      incoming.on("close", () => resolve(incoming.complete ? { status, sessionId, text } : undefined));
    });
  });
}

/** A result is found by its text, which is quoted once more inside the answer of `hangar_call`. */
function replyOf(response: Response | undefined, hasSessionEnded: boolean): Omit<Reply, "at"> {
  const text = response?.text.replaceAll("\\", "") ?? "";
  const result = /\{"answers":[^}]*\}/.exec(text);
  if (result) {
    const { answers, memory } = JSON.parse(result[0]);
    return { kind: "result", answers, memory };
  }
  if (hasSessionEnded || text.includes(STATE_LOST)) return { kind: "lost", isNotRun: text.includes("was not run") };
  if (/"policy_id"|EgressPolicyDeniedError/.test(text)) return { kind: "denied" };
  return { kind: /"(error|result)":/.test(text) ? "failed" : "none", text: text.slice(0, SHOWN_LENGTH) };
}

let sessionCount = 0;

/** One person's program. With a session it acts as an editor: it lists, keeps a stream open, and starts anew at a 404. */
export class Client {
  readonly plan: ClientPlan;
  /** Those that it can call. */
  readonly servers: string[];
  readonly #scene: Scene;
  readonly #gateway: string | undefined;
  #session: Session | undefined;
  #opening: Promise<void> | undefined;
  #turn = 0;

  constructor(scene: Scene, plan: ClientPlan) {
    this.#scene = scene;
    this.plan = plan;
    this.#gateway = scene.gateways.find((name) => name === plan.workload);
    this.servers = this.#gateway ? scene.servers : [plan.workload];
  }

  /** Gives nothing if it could not open a session. */
  async call(server: string, tool: string, { path, takesMs, abandonsAfterMs }: CallOptions = {}) {
    if (this.plan.hasSession && !this.#session) await (this.#opening ??= this.#open());
    const session = this.#session;
    if (this.plan.hasSession && !session) return undefined;

    const { evidence, podsOf } = this.#scene;
    const { workload, replica } = this.plan;
    const id = `call-${evidence.calls.length}`;
    const args = { path: path ?? `/${id}`, takesMs };
    const pod = replica === undefined ? undefined : podsOf(workload)[replica].name;
    const call: Call = {
      ...this.#sender(session),
      id,
      at: now(),
      server,
      pod,
      tool,
      argumentsText: JSON.stringify(args),
    };
    evidence.calls.push(call);

    // Clients count their ids from the same start, so a server's process that several share would get each many times.
    const requestId = session ? ++session.requests : 1;
    const params = { ...this.#paramsFor(server, tool, args), _meta: { "test/call": id, progressToken: requestId } };
    const request = this.#start(rpc("tools/call", params, requestId), session);
    const abandon = () => {
      request.destroy();
      const cancellation = { jsonrpc: "2.0", method: "notifications/cancelled", params: { requestId } };
      if (session && requestId % 2 === 0) void responseTo(this.#start(cancellation, session));
    };
    if (abandonsAfterMs !== undefined) setTimeout(abandon, abandonsAfterMs);
    const response = await responseTo(request);
    this.#note(response?.text ?? "", session, id);
    const hasSessionEnded = session !== undefined && response?.status === 404;
    if (hasSessionEnded) this.#drop(session);
    return (call.reply = { ...replyOf(response, hasSessionEnded), at: now() });
  }

  async list(): Promise<string> {
    const session = this.#session;
    if (this.plan.hasSession && !session) return "";
    const response = await responseTo(this.#start(rpc("tools/list", {}, session ? ++session.requests : 1), session));
    return response?.text ?? "";
  }

  async endSession(): Promise<void> {
    await this.#opening;
    const session = this.#session;
    if (!session) return;
    this.#drop(session);
    await responseTo(this.#start(undefined, session, "DELETE"));
  }

  #paramsFor(server: string, tool: string, args: object) {
    if (this.#gateway !== "egress") return { name: this.#gateway ? `${server}_${tool}` : tool, arguments: args };
    return { name: "hangar_call", arguments: { calls: [{ mcp_server: server, tool, arguments: args }] } };
  }

  #sender(session: Session | undefined): Sender {
    return { caller: this.plan.caller, session: session?.name, gateway: this.#gateway };
  }

  #start(message: object | undefined, session?: Session, verb = "POST"): ClientRequest {
    const { caller, workload, replica, hasSession } = this.plan;
    const pods = this.#scene.podsOf(workload);
    const { port } = pods[replica ?? this.#turn++ % pods.length];
    const raw = new RawClient(`http://127.0.0.1:${port}/mcp`, { "x-api-key": keyOf(caller) });
    return hasSession ? raw.start(message, { verb, headers: session?.headers }) : raw.start(...stateless(message));
  }

  async #open(): Promise<void> {
    const { sessionId, text } = (await responseTo(this.#start(INITIALIZE))) ?? {};
    if (sessionId && text?.includes('"result"')) {
      const headers = { "mcp-session-id": sessionId, "mcp-protocol-version": "2025-11-25" };
      const session: Session = { name: String(++sessionCount), headers, requests: 1 };
      await responseTo(this.#start({ jsonrpc: "2.0", method: "notifications/initialized" }, session));
      session.stream = this.#start(undefined, session, "GET").on("response", (incoming) => {
        const lines = createInterface(incoming).on("error", () => {});
        lines.on("line", (line) => this.#note(line, session));
      });
      this.#session = session;
      void this.list();
    }
    this.#opening = undefined;
  }

  #drop(session: Session): void {
    session.stream?.destroy();
    if (this.#session === session) this.#session = undefined;
  }

  #note(text: string, session: Session | undefined, ownCall?: string): void {
    for (const id of new Set(text.match(CALL_ID)))
      if (id !== ownCall) this.#scene.evidence.mentions.push({ ...this.#sender(session), id });
  }
}
