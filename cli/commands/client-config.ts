import ipaddr from "ipaddr.js";
import { advice, shown } from "../../crds/validate/suggest.ts";
import { messageOf } from "../../lib/logger.ts";
import { CLIENTS, type Connection, MCP_REMOTE } from "../client-config/clients.ts";
import { CommandError, UsageError } from "../command.ts";
import { parseFlags } from "../flags.ts";
import { readText } from "../manifests/files.ts";
import { say } from "../terminal.ts";

const NAMES = Object.keys(CLIENTS);
const MAX_URL_LENGTH = 2048;
const MAX_KEY_LENGTH = 4096;
/** Clients read this as the start of a variable, and have no escape for it. */
const VARIABLE_START = "${";

export const usage = `Usage: hangar client-config --client NAME [--key-file FILE | --key-env NAME] [--name NAME] URL

Prints what a person pastes into their client to use the server or MCPGateway at URL, and says into which file.
With no key, the client signs its user in if the URL asks for that. Claude Desktop connects through ${MCP_REMOTE}.

  --client NAME     ${NAMES.join(", ")}
  --key-file FILE   put in the API key that FILE holds, of up to ${MAX_KEY_LENGTH} characters; - is standard input
  --key-env NAME    have the client read the API key from this environment variable
  --name NAME       what the client calls it: up to 64 letters, digits, - and _ (default: hangar)

Exit status: 0 if it was printed; 1 if the key cannot be read; 2 for a wrong call.`;

/** No message repeats the text, since it may hold a credential. */
function urlOf([text = "", ...others]: string[]): URL {
  const url = URL.parse(text);
  if (!url || !/^https?:$/.test(url.protocol) || others.length > 0)
    throw new UsageError("give one URL that starts with https:// or http://, such as https://tools.example.com/mcp");
  if (url.username || url.password) throw new UsageError("the URL holds a credential; give a key with --key-file");
  if (/[?#]/.test(url.href)) throw new UsageError("an MCP URL here has no query or fragment; end it before ? or #");
  if (url.href.length > MAX_URL_LENGTH || text.includes(VARIABLE_START))
    throw new UsageError(`the URL may have up to ${MAX_URL_LENGTH} characters, and no ${VARIABLE_START}`);
  return url;
}

async function keyIn(file: string): Promise<string> {
  const text = await readText(file).catch((error: unknown) => {
    throw new CommandError(`cannot read --key-file: ${messageOf(error)}`);
  });
  const key = text.trim();
  if (/^[ -~]+$/.test(key) && key.length <= MAX_KEY_LENGTH && !key.includes(VARIABLE_START)) return key;
  throw new CommandError(
    `${file} must hold the key alone: one line of up to ${MAX_KEY_LENGTH} ASCII characters, with no ${VARIABLE_START}`,
  );
}

async function keyOf(file: string | undefined, variable: string | undefined): Promise<Connection["key"]> {
  if (variable === undefined) return file === undefined ? undefined : { value: await keyIn(file) };
  if (file !== undefined) throw new UsageError("give --key-file or --key-env, not both");
  if (/^[A-Za-z_]\w{0,127}$/.test(variable)) return { variable };
  throw new UsageError("--key-env takes a variable's name, such as HANGAR_API_KEY, and not its value");
}

function isLoopback({ hostname }: URL): boolean {
  const address = hostname.replace(/^\[|\]$/g, "");
  return hostname === "localhost" || (ipaddr.isValid(address) && ipaddr.process(address).range() === "loopback");
}

export async function execute(args: string[]): Promise<number> {
  const { values, positionals } = parseFlags(args, {
    client: { type: "string" },
    "key-file": { type: "string" },
    "key-env": { type: "string" },
    name: { type: "string", default: "hangar" },
  });
  const { client: wanted, name } = values;
  if (wanted === undefined) throw new UsageError(`name the client with --client: ${NAMES.join(", ")}`);
  const client = Object.hasOwn(CLIENTS, wanted) && CLIENTS[wanted];
  if (!client) throw new UsageError(`${shown(wanted)} is not a known client; ${advice(wanted, NAMES)}`);
  if (!/^[\w-]{1,64}$/.test(name))
    throw new UsageError(`--name takes up to 64 letters, digits, - and _, not ${shown(name)}`);
  const url = urlOf(positionals);
  const key = await keyOf(values["key-file"], values["key-env"]);

  say(`Add this to ${client.file}.`);
  if (key && "value" in key) say("It holds your key, so keep it out of version control.");
  if (key && "variable" in key) {
    say(`Set ${key.variable} to your key where the client starts.`);
    if (client.variableAdvice) say(`warning: ${client.variableAdvice}`);
  }
  if (key && url.protocol === "http:" && !isLoopback(url))
    say(`warning: over http, anyone on the way to ${url.host} can read the key; use https`);
  console.log(client.text({ name, url, key }));
  return 0;
}
