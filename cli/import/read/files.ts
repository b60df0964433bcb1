import { basename, dirname, resolve } from "node:path";
import { isRecord } from "../../../crds/schema.ts";
import { messageOf } from "../../../lib/logger.ts";
import { CommandError, STANDARD_INPUT } from "../../command.ts";
import { readText } from "../../manifests/files.ts";
import { say } from "../../terminal.ts";
import type { Entry } from "../entry.ts";
import { clientEntries } from "./client-file.ts";
import { parseConfig } from "./parse.ts";
import { registryEntries } from "./registry-file.ts";

/** @limit Servers in one run of `hangar import`. */
export const MAX_SERVERS = 1000;

/** The project that a file belongs to: `.vscode/mcp.json` is a level below it. */
function folderOf(file: string): string {
  if (file === STANDARD_INPUT) return process.cwd();
  const folder = dirname(resolve(file));
  return /^\.(vscode|cursor|codex|gemini|roo)$/.test(basename(folder)) ? dirname(folder) : folder;
}

async function entriesOf(file: string): Promise<Entry[]> {
  const place = file === STANDARD_INPUT ? "standard input" : file;
  let config: unknown;
  try {
    config = parseConfig(file, await readText(file), (message) => say(`${place}: ${message}`));
  } catch (error) {
    throw new CommandError(`${place}: ${messageOf(error)}`);
  }
  const entries = await registryEntries(config, folderOf(file));
  const found = entries.length === 0 && isRecord(config) ? await clientEntries(config, folderOf(file)) : entries;
  if (found.length > 0) return found;
  throw new CommandError(`${place}: has no server under mcpServers, servers or mcp_servers, and is no server.json`);
}

export async function readEntries(files: string[]): Promise<Entry[]> {
  let entries: Entry[] = [];
  for (const file of new Set(files)) {
    entries = entries.concat(await entriesOf(file));
    if (entries.length > MAX_SERVERS)
      throw new CommandError(`${file}: over the limit of ${MAX_SERVERS} servers in all`);
  }
  return entries;
}
