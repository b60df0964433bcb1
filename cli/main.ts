import { advice, shown } from "../crds/validate/suggest.ts";
import project from "../package.json" with { type: "json" };
import { type Command, CommandError, UsageError } from "./command.ts";
import { failOnLostOutput } from "./output.ts";
import { say } from "./terminal.ts";

/** Each is loaded only when it is called. */
export const COMMANDS = new Map<string, { summary: string; load(): Promise<Command> }>([
  ["import", { summary: "Make manifests from a client's config file", load: () => import("./commands/import.ts") }],
  ["run", { summary: "Serve manifests on this machine, with no cluster", load: () => import("./commands/run.ts") }],
  [
    "client-config",
    { summary: "Print what a person pastes into their client", load: () => import("./commands/client-config.ts") },
  ],
  ["check", { summary: "Validate manifests", load: () => import("./commands/check.ts") }],
  ["replay", { summary: "Show what manifests would do to logged calls", load: () => import("./commands/replay.ts") }],
  ["learn", { summary: "Print a least-privilege policy from a log", load: () => import("./commands/learn.ts") }],
  ["test", { summary: "Run table tests of policies", load: () => import("./commands/test.ts") }],
  ["who-can", { summary: "List who may call a tool", load: () => import("./commands/who-can.ts") }],
  ["can", { summary: "List what a caller may call", load: () => import("./commands/can.ts") }],
  ["tools", { summary: "Print a server's tool definitions", load: () => import("./commands/tools.ts") }],
  ["pin", { summary: "Print, check or write the digests of servers' tools", load: () => import("./commands/pin.ts") }],
  [
    "approvals",
    { summary: "List held calls, and approve or deny them", load: () => import("./commands/approvals.ts") },
  ],
  ["block", { summary: "Stop calls now, or list what is stopped", load: () => import("./commands/block.ts") }],
  ["unblock", { summary: "Lift a block", load: () => import("./commands/unblock.ts") }],
  ["grants", { summary: "List and revoke what people have allowed", load: () => import("./commands/grants.ts") }],
  ["rotate", { summary: "Replace a key in a cluster, or list the keys", load: () => import("./commands/rotate.ts") }],
  [
    "audit",
    { summary: "Search or verify verdict logs, or explain one call", load: () => import("./commands/audit.ts") },
  ],
  ["backup", { summary: "Save all that Git lacks to one file", load: () => import("./commands/backup.ts") }],
  ["restore", { summary: "Bring a backup back", load: () => import("./commands/restore.ts") }],
]);

export const USAGE = `Usage: hangar COMMAND [OPTIONS]

Commands:
${[...COMMANDS].map(([name, { summary }]) => `  ${name.padEnd(15)}${summary}`).join("\n")}

"hangar COMMAND --help" lists a command's options, and "hangar --version" prints the version.
Exit status: 0 for success, 1 for a finding or a failure, 2 for a wrong call.`;

const isHelp = (word: string): boolean => word === "--help" || word === "-h";

async function dispatch([name, ...args]: string[]): Promise<number> {
  if (name === undefined) {
    console.error(USAGE);
    return 2;
  }
  if (name === "--version") console.log(project.version);
  else if (name === "help" && args[0]) return dispatch([args[0], "--help"]);
  else if (name === "help" || isHelp(name)) console.log(USAGE);
  else {
    const command = await COMMANDS.get(name)?.load();
    if (!command) throw new UsageError(`${shown(name)} is not a command; ${advice(name, [...COMMANDS.keys()])}`);
    if (!args.some(isHelp)) return command.execute(args);
    console.log(command.usage);
  }
  return 0;
}

/** Gives the exit status. */
export async function main(args: string[]): Promise<number> {
  failOnLostOutput();
  try {
    return await dispatch(args);
  } catch (error) {
    if (!(error instanceof CommandError)) throw error;
    say(`hangar: ${error.message}`);
    return error.exitStatus;
  }
}
