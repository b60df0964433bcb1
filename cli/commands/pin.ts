import { STANDARD_INPUT, UsageError } from "../command.ts";
import { OUTPUT_FLAG, parseFlags, wantsJson } from "../flags.ts";
import { listServers } from "../pin/listing.ts";
import { printPinChanges, printPins } from "../pin/report.ts";
import { chosenServers, pinnedPart, SOURCE_FLAGS, SOURCE_USAGE, sourcesOf } from "../pin/sources.ts";
import { writePins } from "../pin/write.ts";

export const usage = `Usage: hangar pin -f PATH... [SERVER...] [--check | --write] [OPTIONS]
       hangar pin --url URL [OPTIONS]

Starts each server as hangar run would, and prints the pins of its tools and its instructions, for spec.toolProjection.

${SOURCE_USAGE}
  --server ID            only this server; repeatable, and the flag may be left out
  --full                 pins that also cover annotations, title, icons, execution and _meta
  --no-instructions      no pin for the instructions, as for a server whose instructions vary
  --check                compare with the pins in the files, and say what has moved
  --write                add the missing pins to the manifests' own files, and change nothing else in them
  --accept-changes       with --write: also replace the pins of what has changed
  -o, --output FORMAT    text (the default) or json, which without --check or --write has the tools' pins only

The JSON is {SERVER: {TOOL: PIN}}; with --check, {pins, moves, unlisted}; with --write, {written, moves, refused}.
A move is {server, tool, tenant, change, expected, observed, onlyIn}, and its change is changed, gone or new.

Exit status: 0; 1 if a pin has moved, or a server could not be listed or written; 2 for a wrong call.`;

export async function execute(args: string[]): Promise<number> {
  const { values, positionals } = parseFlags(args, {
    ...SOURCE_FLAGS,
    ...OUTPUT_FLAG,
    server: { type: "string", multiple: true },
    full: { type: "boolean", default: false },
    "no-instructions": { type: "boolean", default: false },
    check: { type: "boolean", default: false },
    write: { type: "boolean", default: false },
    "accept-changes": { type: "boolean", default: false },
  });
  const { check, write, full: isFull, "accept-changes": acceptsChanges } = values;
  const asJson = values.output !== "yaml" && wantsJson(values.output);
  const options = { isFull, coversInstructions: !values["no-instructions"] };
  if (check && isFull) throw new UsageError("--check compares each pin in its own form, so leave out --full");
  if (check && !options.coversInstructions)
    throw new UsageError("--check compares every pin in the files, so leave out --no-instructions");
  if (check && write) throw new UsageError("--check changes nothing, so leave out --write");
  if (acceptsChanges && !write) throw new UsageError("--accept-changes goes with --write");
  if (write && values.filename?.includes(STANDARD_INPUT))
    throw new UsageError("--write cannot change standard input; name the files with -f");

  const chosen = await chosenServers(values, positionals, check || write);
  const set = check ? pinnedPart(chosen.set) : chosen.set;
  const { listed, unlisted } = await listServers(set, await sourcesOf(set, values));
  const isClean = write
    ? await writePins(listed, chosen, { ...options, acceptsChanges, asJson })
    : check
      ? printPinChanges(listed, set, unlisted, asJson)
      : printPins(listed, options, asJson);
  return isClean && unlisted.length === 0 ? 0 : 1;
}
