import { setTimeout as sleep } from "node:timers/promises";
import { createUpstream } from "../../gateway/upstream/create.ts";
import { listTools } from "../../gateway/upstream/list-tools.ts";
import { createLogger } from "../../lib/logger.ts";
import { detailOf, UpstreamFailure } from "../../lib/mcp/client/transport.ts";
import type { Tool } from "../../policy/call.ts";
import { CommandError } from "../command.ts";
import type { ServerPlan } from "../run/plan/plan.ts";
import { supervise } from "../run/fleet/supervisor.ts";

const TIME_LIMIT_MS = 60_000;
const RETRY_MS = 200;

export type Source = Pick<ServerPlan, "id" | "upstream" | "listener">;

/** Starts the server if it has a command, lists its tools with no sidecar between, and ends it. */
export async function definitionsOf({ id, upstream: config, listener }: Source, stop: AbortSignal): Promise<Tool[]> {
  const done = new AbortController();
  const deadline = setTimeout(() => done.abort(), TIME_LIMIT_MS);
  const signal = AbortSignal.any([stop, done.signal]);
  const supervised = listener && supervise(id, listener.launch, signal);
  const upstream = createUpstream(config, createLogger("hangar").child({ server: id }));
  try {
    for (;;) {
      try {
        return await listTools(upstream, signal);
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
