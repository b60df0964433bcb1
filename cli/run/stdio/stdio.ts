import { setTimeout as sleep } from "node:timers/promises";
import { StdioEndpoint } from "../../../gateway/transport/stdio-endpoint.ts";
import type { Caller } from "../../../policy/call.ts";
import { hasPermission } from "../../../policy/gateway-judge.ts";
import { MODES } from "../../../policy/modes.ts";
import type { Snapshot } from "../../../policy/snapshot.ts";
import { CommandError } from "../../command.ts";
import { say } from "../../terminal.ts";
import { type Address, nameOf } from "../addresses.ts";
import type { LocalFleet } from "../fleet/local-fleet.ts";

const START_LIMIT_MS = 60_000;

export interface StdioChoice {
  /** The value of `--stdio`. */
  word: string;
  caller: Caller | undefined;
  hasRoleFlag: boolean;
}

function noticeFor(snapshot: Snapshot, { caller, hasRoleFlag }: StdioChoice): string | undefined {
  const { front } = snapshot;
  if (!front) return hasRoleFlag ? "--role has no effect on a server: only a gateway checks permissions." : undefined;
  const { servesTenantless, needsInvokePermission } = MODES[front.mode];
  if (!servesTenantless && caller?.tenant === undefined) {
    return "This front door gives a caller with no tenant nothing of its servers; declare one with --principal and --tenant.";
  }
  if (caller && needsInvokePermission && !hasPermission({ ...snapshot, front }, caller, "tool:invoke")) {
    return "This caller lacks tool:invoke, so it can list tools but not call them; add --role developer.";
  }
  return undefined;
}

/** Resolves when the client has left or `stop` has come. */
export async function serveStdio(
  fleet: LocalFleet,
  address: Address,
  choice: StdioChoice,
  stop: AbortSignal,
): Promise<void> {
  const { id, section } = address;
  const sidecar = fleet.sidecar(address);
  const isServer = section === "servers";
  if (!sidecar) {
    throw new CommandError(
      `${id} cannot be served: it needs ${isServer ? "an endpoint or a command, and " : ""}replicas`,
    );
  }
  // A stdio client does not try again, so its first message waits for the server.
  const unready = (): string | undefined => (isServer ? fleet.unready() : fleet.cannotJudge(address));
  for (const deadline = Date.now() + START_LIMIT_MS; unready() && !stop.aborted; await sleep(50)) {
    if (Date.now() > deadline) throw new CommandError(`not started: ${unready()}`);
  }
  const notice = sidecar.snapshot && noticeFor(sidecar.snapshot, choice);
  if (notice) say(notice);
  say(`Serving ${nameOf(address)} on standard input and output`);
  const { caller } = choice;
  const end = await new StdioEndpoint({
    transport: sidecar.transport,
    input: process.stdin,
    output: process.stdout,
    caller,
  }).serve(stop);
  if (end === "session-lost") throw new CommandError(`the session with ${id} has ended; start the command again`);
}
