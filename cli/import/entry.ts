/** What a client's file says about which tools may be called. */
export interface ToolSettings {
  enabled?: string[];
  disabled?: string[];
  /** Codex's approval modes: the default, and each tool's own. */
  defaultMode?: string;
  modes?: Record<string, string>;
}

/** One server of a file, in the same form whatever the client. Its texts may hold secrets and `${…}` variables. */
export interface Entry {
  /** Empty for a snippet that gives none. */
  name: string;
  /** The project that `${workspaceFolder}` and relative paths mean. */
  folder: string;
  /** The program and its arguments. */
  words: string[];
  url?: string;
  env: Record<string, string>;
  envFile?: string;
  headers: Record<string, string>;
  cwd?: string;
  /** Where a program that is no stdio server listens. */
  listens?: { port: number; path: string };
  tools: ToolSettings;
  /** Variables and headers that the server can do without. */
  optional: string[];
  /** Texts that the file marks as secret. */
  secrets: string[];
  /** What is not carried over, and what to do. A note never quotes a value that may be a secret. */
  notes: string[];
  /** Why the server cannot be imported. */
  leftOut?: string;
}

export function newEntry(name: string, folder: string): Entry {
  return { name, folder, words: [], env: {}, headers: {}, tools: {}, optional: [], secrets: [], notes: [] };
}

/** Leaves one server out, while the others are still imported. */
export class LeftOut extends Error {}

/** Runs one step for a server that is still in, and records why if the step leaves it out. */
export async function attempt<T>(entry: Entry, step: () => T | Promise<T>): Promise<T | undefined> {
  try {
    return entry.leftOut === undefined ? await step() : undefined;
  } catch (error) {
    if (!(error instanceof LeftOut)) throw error;
    entry.leftOut = error.message;
    return undefined;
  }
}

export const SSE_ONLY =
  "it uses the old SSE transport, which the sidecar does not speak; give its Streamable HTTP URL, often /mcp in place of /sse";

export const PUBLIC_REGISTRY = /^https:\/\/(registry\.npmjs\.org|pypi\.org)(\/|$)/;
