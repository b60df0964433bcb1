import { createServer, type Server } from "node:http";
import { GATEWAY_PORTS } from "../../../crds/transport.ts";
import type { Gateway } from "../../../gateway/sidecar/gateway.ts";
import { createMcpServer } from "../../../gateway/transport/http-server.ts";
import { createPeerServer } from "../../../gateway/transport/peer-server.ts";
import { type Address, addressAt, pathOf } from "../addresses.ts";
import { LocalIdentities } from "../fleet/local-identities.ts";
import { listen } from "../listen.ts";

/** The listeners of `hangar run`, and which sidecars each of them leads to. */
export class Ports {
  readonly admin = createServer();
  readonly identities = new LocalIdentities();
  adminOrigin: string | undefined;
  /** What `--stdio` names, once the files have been read. */
  chosen: Address | undefined;
  /** By path. */
  readonly #routes = new Map<string, Gateway>();
  readonly #mcp = createMcpServer((path) => this.#routeTo(path, (address) => this.#isPublic(address))?.http);
  readonly #members = createPeerServer(
    (serverName) => this.identities.at(serverName),
    (path) => this.#routeTo(path, ({ section }) => section === "servers")?.http,
  );
  #mcpOrigin: string | undefined;
  #membersOrigin: string | undefined;

  /** If it throws, no port is left open. */
  async open({ port, adminPort }: { port?: number; adminPort?: number }, onlyIfAsked: boolean): Promise<void> {
    const open = (
      server: Server,
      flag: string,
      asked: number | undefined,
      usual: number,
    ): Promise<string> | undefined =>
      onlyIfAsked && asked === undefined ? undefined : listen(server, flag, asked, usual);
    try {
      this.#mcpOrigin = await open(this.#mcp, "--port", port, GATEWAY_PORTS.mcp);
      this.adminOrigin = await open(this.admin, "--admin-port", adminPort, GATEWAY_PORTS.admin);
    } catch (error) {
      await this.close();
      throw error;
    }
  }

  addRoute(address: Address, sidecar: Gateway): void {
    this.#routes.set(pathOf(address), sidecar);
  }

  removeRoute(address: Address): void {
    this.#routes.delete(pathOf(address));
  }

  /** Where MCPGateways reach their servers. The port opens when it is first asked for. */
  async membersOrigin(): Promise<string> {
    this.#membersOrigin ??= (await listen(this.#members, "--port", undefined, 0)).replace("http:", "https:");
    return this.#membersOrigin;
  }

  urlOf(address: Address): string | undefined {
    return this.#routes.has(pathOf(address)) ? this.plannedUrlOf(address) : undefined;
  }

  /** Whether or not it runs yet. */
  plannedUrlOf(address: Address): string | undefined {
    return this.#mcpOrigin && this.#isPublic(address) ? this.#mcpOrigin + pathOf(address) : undefined;
  }

  /** Takes no new connection, and keeps the open ones until `drain` has ended. */
  async close(drain?: () => Promise<unknown>): Promise<void> {
    const servers = [this.#mcp, this.#members, this.admin];
    for (const server of servers) server.close();
    await drain?.();
    for (const server of servers) server.closeAllConnections();
  }

  #isPublic({ section }: Address): boolean {
    return !this.chosen || section === this.chosen.section;
  }

  #routeTo(path: string, isServed: (address: Address) => boolean): Gateway | undefined {
    const address = addressAt(path);
    return address && isServed(address) ? this.#routes.get(pathOf(address)) : undefined;
  }
}
