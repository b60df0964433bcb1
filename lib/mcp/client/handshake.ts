import { setTimeout as sleep } from "node:timers/promises";
import { type JsonObject, objectIn } from "../json.ts";
import { notification } from "../message.ts";
import { ERROR, META, SESSION_REVISION, STATELESS_REVISION } from "../protocol.ts";
import type { ClientOptions, Negotiated } from "./options.ts";
import { RENEWAL_META, versionHeader } from "./negotiate.ts";
import type { Sender } from "./sender.ts";
import { NO_HEADERS, UpstreamFailure } from "./transport.ts";

const HANDSHAKE_TIMEOUT_MS = 60_000;
/** Some servers never answer a method that they do not know. A sidecar waits 20 s for a process to answer it. */
const DISCOVERY_WAIT_MS = 25_000;

interface Parts {
  sender: Sender;
  options: ClientOptions;
}

/** Finds the revision that the server speaks, and opens a session if it has them. */
export async function handshake(parts: Parts, isRenewal: boolean): Promise<Negotiated> {
  const { signal: cut, discoveryWaitMs = DISCOVERY_WAIT_MS } = parts.options;
  const signal = AbortSignal.any([AbortSignal.timeout(HANDSHAKE_TIMEOUT_MS), ...(cut ? [cut] : [])]);
  if (parts.options.hasSessions?.()) return initialize(parts, isRenewal, signal);
  const done = new AbortController();
  // A stateless server that wants a credential says so to `server/discover`, and only that it has no `initialize`.
  let challenged: UpstreamFailure | undefined;
  const discovery = discover(parts, AbortSignal.any([signal, done.signal]), (failure) => {
    if ("challenge" in failure) challenged = failure;
  });
  try {
    const late = sleep(discoveryWaitMs, undefined, { signal: done.signal, ref: false });
    return (
      (await Promise.race([discovery, late])) ??
      // A stateless server that is only slow refuses `initialize`, and still answers.
      (await initialize(parts, isRenewal, signal).catch(async (error: unknown) => {
        const discovered = await discovery;
        if (!discovered) throw challenged ?? error;
        return discovered;
      }))
    );
  } finally {
    done.abort();
  }
}

/** Gives nothing unless the server is stateless. One with sessions may refuse the method in any way at all. */
async function discover(
  parts: Parts,
  signal: AbortSignal,
  onRefused: (failure: UpstreamFailure) => void,
): Promise<Negotiated | undefined> {
  const stateless = { isStateless: true, headers: versionHeader(STATELESS_REVISION) };
  const discovered = await parts.sender
    .send(stateless, { method: "server/discover", signal })
    .catch((error: unknown) => {
      if (signal.aborted || !(error instanceof UpstreamFailure) || error.type === "UpstreamUnreachable") throw error;
      onRefused(error);
    });
  if (!discovered) return undefined;
  const { result, error } = discovered.response ?? {};
  // That says nothing of which revisions the server speaks.
  if (error?.code === ERROR.notReady) throw parts.sender.failureOf("server/discover", discovered);
  const offered = result?.supportedVersions;
  if (!Array.isArray(offered) || !offered.includes(STATELESS_REVISION)) return undefined;
  return { ...stateless, ...described(parts, result) };
}

/** MCP 2025-11-25, Lifecycle, Initialization. */
async function initialize(parts: Parts, isRenewal: boolean, signal: AbortSignal): Promise<Negotiated> {
  const { meta } = parts.options;
  const { [META.clientCapabilities]: capabilities, [META.clientInfo]: clientInfo } = meta;
  const _meta = isRenewal ? { [RENEWAL_META]: true } : undefined;
  const params = { protocolVersion: SESSION_REVISION, capabilities, clientInfo, _meta };
  const bare = { isStateless: false, headers: NO_HEADERS };
  const initialized = await parts.sender.send(bare, { method: "initialize", params, signal });
  const { result } = initialized.response ?? {};
  const agreed = versionHeader(result?.protocolVersion);
  const headers = agreed.size > 0 ? agreed : versionHeader(SESSION_REVISION);
  const connection = { isStateless: false, sessionId: initialized.sessionId, headers };
  if (!result) {
    if (connection.sessionId !== undefined) void parts.sender.sendOneWay(connection);
    throw parts.sender.failureOf("initialize", initialized);
  }
  await parts.sender.sendOneWay(connection, notification("notifications/initialized"));
  return { ...connection, ...described(parts, result) };
}

function described(parts: Parts, result: JsonObject | undefined): Pick<Negotiated, "capabilities" | "instructions"> {
  const instructions = parts.options.keepsInstructions ? result?.instructions : undefined;
  return { capabilities: objectIn(result, "capabilities"), ...(instructions !== undefined && { instructions }) };
}
