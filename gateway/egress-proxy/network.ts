import { connect, type Socket } from "node:net";
import { unlessAborted } from "../../lib/mcp/client/transport.ts";
import { checkedAddresses, type Resolve } from "../../lib/net/address-guard.ts";
import type { ServerAccount } from "./accounts.ts";
import { authorityOf, type ProxyTarget } from "./target.ts";

/** A lookup holds a thread until the resolver gives up, so one server gets only a few. */
const LOOKUPS_PER_SERVER = 4;
const MAX_ADDRESSES_TRIED = 4;

export interface Network {
  trustedNetworks: readonly string[];
  resolve: Resolve;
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
export async function addressesOf(
  target: ProxyTarget,
  { lookups }: ServerAccount,
  { trustedNetworks, resolve }: Network,
  { timeoutMs, signal }: { timeoutMs: number; signal: AbortSignal },
): Promise<string[]> {
  const until = withTimeout(signal, timeoutMs);
  while (!lookups.has(target.host) && lookups.size >= LOOKUPS_PER_SERVER)
    await unlessAborted(
      Promise.race(lookups.values()).catch(() => {}),
      until,
    );
  // As https, since the rules have allowed this port: the guard's objection to plain HTTP does not apply.
  const lookup =
    lookups.get(target.host) ??
    checkedAddresses(new URL(`https://${authorityOf(target)}`), trustedNetworks, resolve).finally(() =>
      lookups.delete(target.host),
    );
  lookups.set(target.host, lookup);
  return unlessAborted(lookup, until);
}

/** Dials the very addresses that were checked, in turn. */
export async function dialAny(
  addresses: string[],
  port: number,
  network: Network,
  { timeoutMs, signal }: { timeoutMs: number; signal: AbortSignal },
): Promise<Socket | undefined> {
  const tried = addresses.slice(0, MAX_ADDRESSES_TRIED);
  for (const address of tried) {
    if (signal.aborted) break;
    const socket = network.dial(address, port);
    try {
      const connected = new Promise((resolve, reject) => socket.once("connect", resolve).on("error", reject));
      await unlessAborted(connected, withTimeout(signal, timeoutMs / tried.length));
      return socket;
    } catch {
      socket.destroy();
    }
  }
  return undefined;
}
