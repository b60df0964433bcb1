import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { TestContext } from "node:test";
import { gunzipSync } from "node:zlib";
import { packageProgram } from "../support/programs.ts";
import { scratchDirectory } from "../support/scratch.ts";
import { freePort } from "../support/wait.ts";
import { POSTGRES_VERSION, startPostgres } from "../support/postgres.ts";
import { startSite } from "./backends.ts";
import { CONDA_VERSIONS, condaProgram, npmFile, onPath, pinned } from "./install.ts";

/** How to run a server, and a call that carries a word to somewhere that the test can look. */
export interface Setup {
  command: string[];
  env?: Record<string, string>;
  /** Where it listens, if it does not speak stdio. */
  port?: number;
  tool: string;
  /** Another of its tools, which the policy denies by name. */
  deniedTool?: string;
  argumentsFor(word: string): Record<string, unknown>;
  /** What the result's text must hold. */
  expected(word: string): string;
  textOf?(result: any): string;
  /** Whether the word has reached the file, database or site behind the server. */
  saw(word: string): boolean;
}

export interface PublishedServer {
  name: string;
  title: string;
  prepare(t: TestContext): Promise<Setup>;
}

const node = process.execPath;
const here = (file: string) => join(import.meta.dirname, file);
const official = (name: string) => npmFile(`@modelcontextprotocol/server-${name}/dist/index.js`);

const everything: PublishedServer = {
  name: "everything",
  title: `${pinned("@modelcontextprotocol/server-everything")}, stdio`,
  async prepare(t) {
    const { origin, saw } = await startSite(t, "text/plain", (path) => `the file at ${path}`);
    return {
      command: [node, packageProgram("server-everything"), "stdio"],
      tool: "gzip-file-as-resource",
      deniedTool: "get-env",
      argumentsFor: (word) => ({ name: "file.gz", data: `${origin}/${word}`, outputType: "resource" }),
      expected: (word) => `the file at /${word}`,
      textOf: ({ content }) => gunzipSync(Buffer.from(content[0].resource.blob, "base64")).toString(),
      saw,
    };
  },
};

const filesystem: PublishedServer = {
  name: "filesystem",
  title: `${pinned("@modelcontextprotocol/server-filesystem")}, stdio`,
  async prepare(t) {
    const folder = scratchDirectory(t);
    return {
      command: [node, packageProgram("server-filesystem"), folder],
      tool: "write_file",
      deniedTool: "move_file",
      argumentsFor: (word) => ({ path: join(folder, word), content: "a note" }),
      expected: (word) => `Successfully wrote to ${join(folder, word)}`,
      saw: (word) => existsSync(join(folder, word)),
    };
  },
};

const memory: PublishedServer = {
  name: "memory",
  title: `${pinned("@modelcontextprotocol/server-memory")}, stdio`,
  async prepare(t) {
    const file = join(scratchDirectory(t), "memory.jsonl");
    return {
      command: [node, official("memory")],
      env: { MEMORY_FILE_PATH: file },
      tool: "create_entities",
      deniedTool: "delete_entities",
      argumentsFor: (word) => ({ entities: [{ name: word, entityType: "note", observations: [] }] }),
      expected: (word) => `"name": "${word}"`,
      saw: (word) => existsSync(file) && readFileSync(file, "utf8").includes(word),
    };
  },
};

const postgres: PublishedServer = {
  name: "postgres",
  title: `${pinned("@modelcontextprotocol/server-postgres")}, stdio, on PostgreSQL ${POSTGRES_VERSION}`,
  async prepare(t) {
    const { url, saw } = await startPostgres(t);
    return {
      command: [node, official("postgres"), url],
      tool: "query",
      argumentsFor: (word) => ({ sql: `select lower('${word}') as word` }),
      expected: (word) => `"word": "${word.toLowerCase()}"`,
      saw,
    };
  },
};

const github: PublishedServer = {
  name: "github",
  title: `${pinned("@modelcontextprotocol/server-github")}, stdio, on a mock of the API`,
  async prepare(t) {
    const { origin, saw } = await startSite(t, "application/json", (path) => JSON.stringify({ title: path }));
    return {
      command: [node, "--import", here("github-to-mock.ts"), official("github")],
      env: { MOCK_ORIGIN: origin },
      tool: "get_issue",
      deniedTool: "create_issue",
      argumentsFor: (word) => ({ owner: "example", repo: word, issue_number: 7 }),
      expected: (word) => `"title": "/repos/example/${word}/issues/7"`,
      saw,
    };
  },
};

const playwright: PublishedServer = {
  name: "playwright",
  title: `${pinned("@playwright/mcp")}, HTTP, with Chromium`,
  async prepare(t) {
    const launchOptions = {
      executablePath: onPath("chromium", "chromium-browser", "google-chrome"),
      args: ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
    };
    const { origin, saw } = await startSite(t, "text/html", (path) => `<title>${path}</title>`);
    const [folder, port] = [scratchDirectory(t), await freePort()];
    const config = join(folder, "config.json");
    const server = { host: "127.0.0.1", port, allowedHosts: [`127.0.0.1:${port}`] };
    writeFileSync(config, JSON.stringify({ browser: { launchOptions }, server, outputDir: folder }));
    return {
      command: [
        node,
        npmFile("@playwright/mcp/cli.js"),
        "--config",
        config,
        "--headless",
        "--isolated",
        "--no-sandbox",
      ],
      port,
      tool: "browser_navigate",
      deniedTool: "browser_evaluate",
      argumentsFor: (word) => ({ url: `${origin}/${word}` }),
      expected: (word) => `Page Title: /${word}`,
      saw,
    };
  },
};

async function notes(t: TestContext, library: string, port?: number): Promise<Setup> {
  const folder = scratchDirectory(t);
  return {
    command: [await condaProgram("python"), here("notes.py"), library, folder, ...(port ? [String(port)] : [])],
    env: { FASTMCP_CHECK_FOR_UPDATES: "off" },
    port,
    tool: "write_note",
    deniedTool: "delete_note",
    argumentsFor: (word) => ({ name: word }),
    expected: (word) => `wrote ${word}`,
    saw: (word) => existsSync(join(folder, word)),
  };
}

const pythonSdk: PublishedServer = {
  name: "python-sdk",
  title: `Python SDK, \`mcp\` ${CONDA_VERSIONS.mcp}, stdio`,
  prepare: async (t) => notes(t, "sdk"),
};

const fastMcp: PublishedServer = {
  name: "fastmcp",
  title: `FastMCP ${CONDA_VERSIONS.fastmcp}, HTTP`,
  prepare: async (t) => notes(t, "fastmcp", await freePort()),
};

/** Those that the project's own install has. */
export const ROOT_SERVERS = [everything, filesystem];
export const SERVERS = [...ROOT_SERVERS, memory, postgres, github, playwright, pythonSdk, fastMcp];
