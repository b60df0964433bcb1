import type { IncomingMessage } from "node:http";
import { BlockList, isIP } from "node:net";
import { peerAddressOf } from "./peer-server.ts";

/** @limit The last entries of `X-Forwarded-For` that are searched for the client's address. */
const MAX_HOPS = 32;

export type IsProxy = (address: string) => boolean;

const familyOf = (address: string): "ipv4" | "ipv6" => (address.includes(":") ? "ipv6" : "ipv4");

/** Nothing if the installer has listed no range. */
export function proxiesIn(ranges: readonly string[] = []): IsProxy | undefined {
  if (ranges.length === 0) return undefined;
  const list = new BlockList();
  for (const [address = "", bits] of ranges.map((range) => range.split("/")))
    list.addSubnet(address, Number(bits), familyOf(address));
  return (address) => list.check(address, familyOf(address));
}

/** A listener on every address sees an IPv4 client in IPv6 form. */
function unmapped(address: string): string {
  return address.startsWith("::ffff:") && address.includes(".") ? address.slice("::ffff:".length) : address;
}

/** One entry of X-Forwarded-For, without any port, if it is an address. */
function addressIn(entry: string): string | undefined {
  const address = isIP(entry) ? entry : entry.replace(/:\d+$/, "").replace(/^\[|\]$/g, "");
  return isIP(address) && !address.includes("%") ? unmapped(address.toLowerCase()) : undefined;
}

/** The connection's address or, from a proxy, the rightmost in X-Forwarded-For that is not a proxy's. */
export function sourceAddressOf(request: IncomingMessage, isProxy: IsProxy | undefined): string | undefined {
  const peer = peerAddressOf(request);
  if (!peer) return undefined;
  let address = unmapped(peer);
  if (!isProxy) return address;
  const entries = request.headers["x-forwarded-for"]?.toString().split(",") ?? [];
  for (const entry of entries.slice(-MAX_HOPS).reverse()) {
    const forwarded = isProxy(address) && addressIn(entry.trim());
    if (!forwarded) break;
    address = forwarded;
  }
  return address;
}
