import { type Entry, LeftOut, SSE_ONLY } from "../entry.ts";
import { shownName } from "../sensitive.ts";
import { substitute } from "../variables.ts";
import { splitAt } from "./words.ts";

const NEEDLESS = ["--allow-http", "--debug", "--silent", "--enable-proxy"];

/** Gives the entry the URL and headers that mcp-remote would use. It expands its own variables in them. */
export function unwrapMcpRemote(entry: Entry, args: string[]): void {
  const { env } = entry;
  const expanded = (text: string): string =>
    substitute(text, ({ name }) => (Object.hasOwn(env, name) ? env[name] : undefined));
  const dropped = new Set<string>();
  for (let at = 0; at < args.length; at++) {
    const word = args[at] ?? "";
    if (!word.startsWith("--")) {
      if (/^(https?:|\$\{)/.test(word)) entry.url ??= word;
      continue;
    }
    if (NEEDLESS.includes(word)) continue;
    const [flag, value = args[at + 1]?.startsWith("--") ? "" : (args[++at] ?? "")] = splitAt(word, "=");
    if (flag === "--header") {
      const [name, text] = splitAt(expanded(value), ":");
      if (text === undefined) throw new LeftOut("a --header of mcp-remote has no name; write it as Name: value");
      entry.headers[name.trim()] = text.trim();
    } else if (flag === "--ignore-tool") (entry.tools.disabled ??= []).push(value);
    else if (flag !== "--transport") dropped.add(shownName(flag));
    else if (value === "sse-only") throw new LeftOut(SSE_ONLY);
  }
  if (!entry.url) throw new LeftOut("mcp-remote is given no URL");
  if (dropped.size > 0)
    entry.notes.push(
      `not carried over: mcp-remote's ${[...dropped].join(", ")}; upstream.userOAuth has the settings for sign-in`,
    );
  entry.env = {};
}
