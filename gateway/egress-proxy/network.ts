import { connect, type Socket } from "node:net";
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

/** Gives up on `work` when the signal says so or the time is over. */
async function within<T>(work: Promise<T>, timeoutMs: number, signal: AbortSignal): Promise<T> {
  const { promise, reject } = Promise.withResolvers<never>();
  const giveUp = (): void => reject(new Error("no answer in time"));
  const timer = setTimeout(giveUp, timeoutMs);
  signal.addEventListener("abort", giveUp);
  try {
    return await Promise.race([work, promise]);
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", giveUp);
  }
}

/** Throws `AddressRefused` unless every address of the host may be reached. */
export async function addressesOf(
  target: ProxyTarget,
  { lookups }: ServerAccount,
  { trustedNetworks, resolve }: Network,
  { timeoutMs, signal }: { timeoutMs: number; signal: AbortSignal },
): Promise<string[]> {
  const deadline = performance.now() + timeoutMs;
  const inTime = <T>(work: Promise<T>): Promise<T> => within(work, Math.max(deadline - performance.now(), 0), signal);
  while (!lookups.has(target.host) && lookups.size >= LOOKUPS_PER_SERVER)
    await inTime(Promise.race(lookups.values()).catch(() => {}));
  // As https, since the rules have allowed this port: the guard's objection to plain HTTP does not apply.
  const lookup =
    lookups.get(target.host) ??
    checkedAddresses(new URL(`https://${authorityOf(target)}`), trustedNetworks, resolve).finally(() =>
      lookups.delete(target.host),
    );
  lookups.set(target.host, lookup);
  return inTime(lookup);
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
      await within(connected, timeoutMs / tried.length, signal);
      return socket;
    } catch {
      socket.destroy();
    }
  }
  return undefined;
}
