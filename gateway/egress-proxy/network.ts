import { connect, type Socket } from "node:net";
import { unlessAborted } from "../../lib/mcp/client/transport.ts";
import { checkedDestinations, type Destination, type Routing } from "../../lib/net/destinations.ts";
import { tunnelThrough } from "../../lib/net/outbound-proxy.ts";
import type { ServerAccount } from "./accounts.ts";
import { authorityOf, type ProxyTarget } from "./target.ts";

/** A lookup holds a thread until the resolver gives up, so one server gets only a few. */
const LOOKUPS_PER_SERVER = 4;
const MAX_ADDRESSES_TRIED = 4;
const EVERY_RANGE = ["0.0.0.0/0", "::/0"];

export interface Network extends Routing {
  /** Opens a TCP connection to an address that has been checked. */
  dial(address: string, port: number): Socket;
}

export function systemDial(host: string, port: number): Socket {
  return connect({ host, port, allowHalfOpen: true, noDelay: true });
}

function withTimeout(signal: AbortSignal, timeoutMs: number): AbortSignal {
  return AbortSignal.any([signal, AbortSignal.timeout(Math.ceil(timeoutMs))]);
}

/** Throws `AddressRefused` unless every address of the host may be reached. */
export async function destinationsOf(
  target: ProxyTarget,
  { lookups, route }: ServerAccount,
  network: Network,
  { timeoutMs, signal }: { timeoutMs: number; signal: AbortSignal },
): Promise<Destination[]> {
  const routing = route.rules.isPrivateAllowed
    ? { ...network, trustedNetworks: [...network.trustedNetworks, ...EVERY_RANGE] }
    : network;
  const until = withTimeout(signal, timeoutMs);
  while (!lookups.has(target.host) && lookups.size >= LOOKUPS_PER_SERVER)
    await unlessAborted(
      Promise.race(lookups.values()).catch(() => {}),
      until,
    );
  // As https, since the rules have allowed this port: the guard's objection to plain HTTP does not apply.
  const lookup =
    lookups.get(target.host) ??
    checkedDestinations(new URL(`https://${authorityOf(target)}`), routing).finally(() => lookups.delete(target.host));
  lookups.set(target.host, lookup);
  return unlessAborted(lookup, until);
}

async function dialOne(
  { host, proxy }: Destination,
  port: number,
  network: Network,
  signal: AbortSignal,
): Promise<Socket> {
  if (proxy) return Object.assign(await tunnelThrough(proxy, host, port, signal), { allowHalfOpen: true });
  const socket = network.dial(host, port);
  try {
    await unlessAborted(new Promise((resolve, reject) => socket.once("connect", resolve).on("error", reject)), signal);
    return socket;
  } catch (error) {
    socket.destroy();
    throw error;
  }
}

/** Dials the very addresses that were checked, in turn. Throws the last one's error. */
export async function dialAny(
  destinations: Destination[],
  port: number,
  network: Network,
  { timeoutMs, signal }: { timeoutMs: number; signal: AbortSignal },
): Promise<Socket> {
  const tried = destinations.slice(0, MAX_ADDRESSES_TRIED);
  let failure: unknown;
  for (const destination of tried) {
    signal.throwIfAborted();
    try {
      return await dialOne(destination, port, network, withTimeout(signal, timeoutMs / tried.length));
    } catch (error) {
      failure = error;
    }
  }
  throw failure;
}
