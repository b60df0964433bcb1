import { setTimeout as sleep } from "node:timers/promises";
import { createUpstream } from "../../gateway/upstream/create.ts";
import { toolsOf, withOwnClient } from "../../gateway/upstream/list-tools.ts";
import { createLogger } from "../../lib/logger.ts";
import { detailOf, UpstreamFailure } from "../../lib/mcp/client/transport.ts";
import type { Tool } from "../../policy/call.ts";
import { serverId } from "../../policy/names.ts";
import { CommandError, stopSignal } from "../command.ts";
import type { ManifestSet } from "../manifests/manifest-set.ts";
import type { ServerPlan } from "../run/plan/plan.ts";
import { supervise } from "../run/fleet/supervisor.ts";
import { say } from "../terminal.ts";

/** @limit The time for `hangar pin` or `hangar tools` to start and list a server. */
const TIME_LIMIT_MS = 60_000;
const RETRY_MS = 200;

export type Source = Pick<ServerPlan, "id" | "upstream" | "listener">;

/** What a server says of itself. */
export interface Listing {
  tools: Tool[];
  instructions?: unknown;
}

/** By server id. */
export type Listed = Map<string, Listing>;

/** Starts the server if it has a command, lists its tools with no sidecar between, and ends it. */
async function listingOf({ id, upstream: config, listener }: Source, stop: AbortSignal): Promise<Listing> {
  const done = new AbortController();
  const deadline = setTimeout(() => done.abort(), TIME_LIMIT_MS);
  const signal = AbortSignal.any([stop, done.signal]);
  const supervised = listener && supervise(id, listener, signal);
  const upstream = createUpstream(config, createLogger("hangar").child({ server: id }));
  try {
    for (;;) {
      try {
        return await withOwnClient(upstream, signal, async (client) => ({
          tools: await toolsOf(client, signal),
          instructions: (await client.connect()).instructions,
        }));
      } catch (error) {
        if (stop.aborted) throw new CommandError("interrupted");
        if (!(error instanceof UpstreamFailure || signal.aborted)) throw error;
        const why = error instanceof UpstreamFailure ? detailOf(error) : "the server did not answer in time";
        const mayBeStarting = listener && !signal.aborted;
        if (!mayBeStarting) throw new CommandError(`${id}: its tools could not be listed: ${why}`);
        await sleep(RETRY_MS);
      }
    }
  } finally {
    clearTimeout(deadline);
    await upstream.close();
    done.abort();
    await supervised;
  }
}

/** Lists each in turn, and says which servers of the set could not be listed. */
export async function listServers(
  set: ManifestSet,
  sources: Source[],
): Promise<{ listed: Listed; unlisted: string[] }> {
  const stop = stopSignal();
  const listed: Listed = new Map();
  const unlisted = set
    .all("MCPServer")
    .map(({ resource }) => serverId(resource))
    .filter((id) => !sources.some((source) => source.id === id));
  for (const id of unlisted)
    say(`${id} cannot be started here, with no command or no replicas; give its endpoint with --url`);
  for (const source of sources) {
    try {
      listed.set(source.id, await listingOf(source, stop));
    } catch (error) {
      if (!(error instanceof CommandError) || stop.aborted) throw error;
      say(error.message);
      unlisted.push(source.id);
    }
  }
  return { listed, unlisted };
}
