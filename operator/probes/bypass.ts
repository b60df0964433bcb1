import { GATEWAY_PORTS } from "../../crds/transport.ts";
import { type TryConnect, podAddress } from "../../lib/net/try-connect.ts";
import type { Pod } from "../caches/caches.ts";
import type { Reading } from "./readings.ts";

/** A pod on the host's network has the node's address, whose ports are not ours to try. */
function ownAddressOf({ status }: Pod): string | undefined {
  const address = podAddress(status?.podIP);
  const nodeAddresses = [status?.hostIP, ...(status?.hostIPs ?? []).map(({ ip }) => ip)];
  return status?.hostIP && !nodeAddresses.some((other) => podAddress(other) === address) ? address : undefined;
}

/** Tries a server's own port from outside its pod. The sidecar's admin port, open to all namespaces, is the control. */
export async function probeBypass(
  pod: Pod,
  port: number,
  isServerUp: boolean,
  tryConnect: TryConnect,
): Promise<Reading> {
  const address = ownAddressOf(pod);
  if (!address) return "NoPodAddress";
  const [control, own] = await Promise.all([tryConnect(address, GATEWAY_PORTS.admin), tryConnect(address, port)]);
  if (own === "connected") return "PortReached";
  if (control !== "connected") return "ControlFailed";
  if (own === "failed") return "Inconclusive";
  return isServerUp ? "PortClosed" : "ServerDown";
}
