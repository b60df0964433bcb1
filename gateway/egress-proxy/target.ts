import { isIP, isIPv6 } from "node:net";
import { normalHost } from "../../policy/network/hosts.ts";
import type { HostPort } from "../../policy/network/judge.ts";
import { unlessSecret } from "../../policy/match/secrets.ts";

/** `host` is in lower case, with no final dot. */
export interface ProxyTarget extends HostPort {
  /** The host as it may be written down: a name can carry a secret out as well as an argument can. */
  shown: string;
}

const AUTHORITY = /^(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::(\d{1,5}))?$/i;

/** Reads `host:port`. Nothing unless it has one meaning. */
export function readTarget(authority: string, usualPort?: number): ProxyTarget | undefined {
  const [, address, name, digits] = AUTHORITY.exec(authority) ?? [];
  const written = address ?? name ?? "";
  const port = Number(digits ?? usualPort);
  const isHost = normalHost(written) !== undefined && (address === undefined || isIPv6(address));
  if (!isHost || !(port >= 1 && port <= 65535)) return undefined;
  const host = written.toLowerCase().replace(/\.$/, "");
  return { host, port, shown: unlessSecret(written, host) };
}

/** Reads a request's `http://host/path`, and leaves the path as it was written. */
export function readUrl(url: string): { target?: ProxyTarget; path: string } {
  const [, authority = "", rest = ""] = /^http:\/\/([^/?#]*)(.*)$/i.exec(url) ?? [];
  return { target: readTarget(authority, 80), path: rest.startsWith("/") ? rest : `/${rest}` };
}

export function isAddress({ host }: ProxyTarget): boolean {
  return isIP(host) !== 0;
}

export function authorityOf({ host, port }: HostPort, usualPort?: number): string {
  return `${isIPv6(host) ? `[${host}]` : host}${port === usualPort ? "" : `:${port}`}`;
}
