import { connect, isIP } from "node:net";
import ipaddr from "ipaddr.js";
import { isGuardedAddress } from "./address-guard.ts";

/**
 * Time for a lost SYN to be sent again. The peer's kernel answers, however busy its program is.
 * @limit A containment probe's attempt to connect, which then counts as blocked.
 */
const CONNECT_MS = 3500;
const HANG_UP_MS = 10_000;
/** How a packet filter, or a port with no listener, says no. Any other error is this host's own trouble. */
const REJECTIONS = new Set(["ECONNREFUSED", "EHOSTUNREACH", "ENETUNREACH", "ETIMEDOUT", "EPERM", "EACCES"]);

/** Tries one TCP connection. With a payload, sends it and waits for the peer to hang up. */
export type TryConnect = (
  address: string,
  port: number,
  payload?: string,
) => Promise<"connected" | "blocked" | "failed">;

export const tryConnect: TryConnect = (address, port, payload) =>
  new Promise((resolve) => {
    let outcome: Awaited<ReturnType<TryConnect>> = "blocked";
    const socket = connect({ host: address, port });
    // After a stall, timers run before I/O: a connection that was made meanwhile must be seen first.
    let timer = setTimeout(() => setImmediate(() => outcome === "connected" || socket.destroy()), CONNECT_MS);
    socket.on("connect", () => {
      outcome = "connected";
      clearTimeout(timer);
      if (payload === undefined) return void socket.destroy();
      timer = setTimeout(() => socket.destroy(), HANG_UP_MS);
      socket.resume().write(payload);
    });
    socket.on("error", ({ code = "" }: NodeJS.ErrnoException) => {
      if (outcome !== "connected" && !REJECTIONS.has(code)) outcome = "failed";
    });
    socket.on("close", () => {
      clearTimeout(timer);
      resolve(outcome);
    });
  });

/** The address in its plain form, if a pod can have it. Never a name, loopback, link-local or a metadata service. */
export function podAddress(text: string | undefined): string | undefined {
  if (!text || !isIP(text)) return undefined;
  const address = ipaddr.process(text);
  const isRefused = ["loopback", "multicast", "broadcast"].includes(address.range()) || isGuardedAddress(address);
  return isRefused ? undefined : address.toString();
}
