import { allWithin, type Within } from "./within.ts";

/** An authority on which URL parsers agree: no user, no escapes, nothing but ASCII. */
const PLAIN_URL = /^(?:https?|wss?):\/\/([a-z0-9_.-]{1,254}|\[[0-9a-f:]{2,39}\])(?::\d{1,5})?(?:[/?#]|$)/i;
/** Parsers drop these, or take them for a separator or for the start of a second URL. */
const AMBIGUOUS = /[\\\s\p{Cc}]/u;
/** An IPv4 address written as IPv6, which reaches the same host. */
const MAPPED_IPV4 = /^\[::ffff:/;

function hostOf(url: string): string | undefined {
  const written = PLAIN_URL.exec(url)?.[1]?.toLowerCase();
  if (written === undefined || AMBIGUOUS.test(url)) return undefined;
  // An address in any but its usual spelling, such as 0x7f.1, comes back changed.
  if (URL.parse(`http://${written}`)?.hostname !== written) return undefined;
  const host = written.replace(/\.$/, "");
  return host.split(".").includes("") ? undefined : host;
}

/** A host, or `*.` and a domain. A star elsewhere would mislead: `10.0.0.*` would match `10.0.0.example.com`. */
export function isHostPattern(pattern: string): boolean {
  const example = pattern.toLowerCase().replace(/^\*\./, "a.");
  return hostOf(`http://${example}`) === example;
}

function matches(host: string, pattern: string): boolean {
  return pattern.startsWith("*.") ? host.endsWith(pattern.slice(1)) : host === pattern;
}

export function hostWithin(urls: readonly string[], patterns: readonly string[]): Within {
  return allWithin(urls, (url) => {
    const host = hostOf(url);
    if (host === undefined) return undefined;
    if (patterns.some((pattern) => matches(host, pattern.toLowerCase()))) return true;
    return MAPPED_IPV4.test(host) ? undefined : false;
  });
}
