import { Socket } from "node:net";
import { normalHost } from "../../policy/network/hosts.ts";
import { type FirstBytes, classifyFirstBytes } from "./client-hello.ts";
import type { Tunnel } from "./tunnel.ts";
import { rawReplyTo, type ProxyRefusal } from "./refusal.ts";
import { isAddress } from "./target.ts";

/**
 * In Audit a protocol in which the host speaks first must still work, and it waits this long.
 * @limit In Audit, the wait for a client's first bytes. The tunnel then passes, with a finding.
 */
const AUDIT_WAIT_MS = 2000;

export function refuseTunnel(client: Socket, refused: ProxyRefusal): void {
  client.end(rawReplyTo(refused), () => client.destroy());
}

/** Looks at the client's first bytes, and puts them back. */
function peek(client: Socket, timeoutMs: number): Promise<FirstBytes> {
  return new Promise((resolve) => {
    let bytes = Buffer.alloc(0);
    const finish = (firstBytes: FirstBytes): void => {
      clearTimeout(timer);
      client.pause().off("data", onData).off("end", giveUp).off("close", giveUp);
      if (!client.readableEnded) client.unshift(bytes);
      resolve(firstBytes);
    };
    const giveUp = (): void => finish({ kind: "other" });
    const onData = (chunk: Buffer): void => {
      bytes = Buffer.concat([bytes, chunk]);
      const firstBytes = classifyFirstBytes(bytes);
      if (firstBytes) finish(firstBytes);
    };
    const timer = setTimeout(giveUp, timeoutMs);
    client.on("data", onData).on("end", giveUp).on("close", giveUp).resume();
  });
}

/** Many names share one address, so a tunnel to a name must show that it is for that name. */
function serverNameProblem(firstBytes: FirstBytes, host: string): string | undefined {
  if (firstBytes.kind !== "tls") return "the tunnel does not begin with a TLS handshake, so its host cannot be checked";
  if (firstBytes.serverName === undefined) return "the TLS handshake names no server";
  return normalHost(firstBytes.serverName) === host ? undefined : "the TLS server name is not the host of the tunnel";
}

/** Serves a CONNECT. A tunnel that holds plain HTTP goes to `serveRequests`, so that each request is judged. */
export async function serveConnect(
  tunnel: Tunnel,
  client: Socket,
  firstBytesMs: number,
  serveRequests: () => void,
): Promise<void> {
  const onClose = (hadError: boolean): void => tunnel.end(hadError ? "client_closed" : undefined);
  client.on("close", onClose);
  const refused = await tunnel.prepare();
  if (refused) return refuseTunnel(client, refused);
  client.write("HTTP/1.1 200 Connection Established\r\n\r\n");

  if (!isAddress(tunnel.target)) {
    const firstBytes = await peek(client, tunnel.isEnforced ? firstBytesMs : Math.min(firstBytesMs, AUDIT_WAIT_MS));
    if (firstBytes.kind === "http" && tunnel.isEnforced && !client.destroyed) {
      client.off("close", onClose);
      tunnel.end();
      return serveRequests();
    }
    const problem = serverNameProblem(firstBytes, tunnel.target.host);
    if (problem) tunnel.markHostUnverified(problem, { isFinding: firstBytes.kind !== "http" });
  }

  const upstream = await tunnel.open();
  if (!(upstream instanceof Socket)) return void client.destroy();
  upstream.on("error", () => tunnel.abort("host_closed"));
  // After an orderly close, the client's last bytes may still be on their way out.
  client.off("close", onClose).on("close", (hadError) => {
    if (!client.readableEnded || hadError || upstream.destroyed) onClose(hadError);
    else upstream.on("close", () => tunnel.end()).resume();
  });
  // The host's socket has the idle timer, but it may close before a client that has stopped reading.
  upstream.on("close", () => client.setTimeout(upstream.timeout ?? firstBytesMs, () => tunnel.abort("idle")));
  client.pipe(upstream).pipe(client);
}
