import { hostOf, isPublicAddress } from "../../lib/net/address-guard.ts";
import { isIP } from "node:net";
import { type Entry, LeftOut, SSE_ONLY } from "./entry.ts";
import type { References } from "./references.ts";
import { holdsToken, isSecretName, shownName } from "./sensitive.ts";
import { splitAt } from "./unwrap/words.ts";
import { substitute, variablesIn } from "./variables.ts";

/** The sidecar sets these itself. */
const OWN_HEADER = /^(host|content-.*|mcp-.*|accept.*|connection)$/i;
const NO_REFERENCE = "an endpoint cannot refer to a Secret";

export function isLoopback(url: URL): boolean {
  return /^(localhost|127\.[\d.]+|::1)$/.test(hostOf(url));
}

function decoded(text: string): string {
  return new URLSearchParams(`=${text.replace(/[+&]/g, encodeURIComponent)}`).get("") ?? "";
}

/** The URL without its secrets. A user and password become a header. */
export function endpointOf(entry: Entry, written: string): URL {
  const [address, query = ""] = splitAt(splitAt(written.trim(), "#")[0], "?");
  const hasSecretVariable = variablesIn(address).some(({ name }) => isSecretName(name));
  const plain = substitute(address, ({ fallback }) => fallback);
  if (hasSecretVariable || plain.includes("${"))
    throw new LeftOut(
      `its URL holds a variable, and ${NO_REFERENCE}; write the URL out, and send any token in a header`,
    );
  if (plain !== address)
    entry.notes.push("its URL holds a variable, whose default is used; change endpoint if you set it");
  const url = URL.parse(plain);
  // An "@" that is left over may follow a password that has a "/", "?" or "#" in it.
  const hasStrayUser = /^[^/]*\/\/[^/@]*:[^@]*[/?#][^@]*@/.test(written);
  if (!url || !/^https?:$/.test(url.protocol) || hasStrayUser) throw new LeftOut("its url is not an http or https URL");
  if (/\/sse\/?$/.test(url.pathname)) throw new LeftOut(SSE_ONLY);
  const steps = url.pathname.split("/").map(decoded);
  const followsLabel = steps.slice(0, -1).some((step) => /^(s|(api[-_]?)?keys?|tokens?|secrets?)$/i.test(step));
  if (followsLabel || steps.some((step) => holdsToken(step) || step.includes("=")))
    throw new LeftOut(
      `its URL's path seems to hold a token, and ${NO_REFERENCE}; use a URL that takes the token in a header, or write its MCPServer by hand`,
    );
  if (url.username || url.password) {
    const pair = `${decoded(url.username)}:${decoded(url.password)}`;
    entry.headers.Authorization ??= `Basic ${Buffer.from(pair).toString("base64")}`;
    url.username = url.password = "";
  }

  const isSecret = (pair: string): boolean =>
    isSecretName(splitAt(pair, "=")[0]) ||
    holdsToken(decoded(pair)) ||
    /[{@]/.test(decoded(pair)) ||
    !pair.includes("=");
  const { true: secret = [], false: kept = [] } = Object.groupBy(
    query.split("&").filter(Boolean),
    (pair) => `${isSecret(pair)}`,
  );
  url.search = kept.join("&");
  if (secret.length > 0) {
    const names = secret.map((pair) => shownName(pair.includes("=") ? splitAt(pair, "=")[0] : "")).join(", ");
    entry.notes.push(
      `not carried over: ${names} in its URL, since ${NO_REFERENCE}; send it in upstream.headers if the server takes that`,
    );
  }

  const host = hostOf(url);
  if (isLoopback(url))
    entry.notes.push("it is on this machine: hangar run needs --trust-network for it, and a pod cannot reach it");
  else if (url.protocol === "http:" || (isIP(host) !== 0 && !isPublicAddress(host)))
    entry.notes.push(
      "it has a private address or uses plain HTTP: name its range with --trust-network, or in the chart",
    );
  else if (secret.length === 0 && !Object.keys(entry.headers).some(isSecretName))
    entry.notes.push(
      "it is sent no credential; if it needs OAuth, add upstream: {userOAuth: {}} to it, and an issuer with signIn to the MCPGateway's auth",
    );
  return url;
}

/** `spec.upstream`, with each header's value in the Secret. */
export function upstreamOf(entry: Entry, references: References): object | undefined {
  const byName = new Map(Object.entries(entry.headers).map((header) => [header[0].toLowerCase(), header]));
  const headers = [...byName.values()].flatMap(([name, text]) => {
    if (OWN_HEADER.test(name) || text.trim() === "") return [];
    const value = references.filled(text);
    if (!/^[\w-]+$/.test(shownName(name))) entry.notes.push("not carried over: a header whose name is not valid");
    else if (value.value === undefined && entry.optional.includes(name))
      entry.notes.push(`it also takes the header ${name}; add it to upstream.headers if you want it`);
    else return [{ name, valueFrom: references.store(name, value) }];
    return [];
  });
  return headers.length > 0 ? { headers } : undefined;
}
