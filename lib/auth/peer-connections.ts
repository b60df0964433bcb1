import { Agent, type RequestOptions } from "node:https";
import type { TLSSocket } from "node:tls";
import type { PeerIdentity } from "./peer-identity.ts";
import { type ConnectionPool, RenewedPool } from "./renewed-pool.ts";

const IDLE_CONNECTION_MS = 60_000;

function agentFor(identity: PeerIdentity, uid: string): Agent & ConnectionPool {
  // Node reuses no connection whose check came only with its request.
  const { checkServerIdentity } = identity.connectionTo(uid);
  const agent = new Agent({ keepAlive: true, timeout: IDLE_CONNECTION_MS, maxCachedSessions: 0, checkServerIdentity });
  const connect = agent.createConnection.bind(agent);
  agent.createConnection = (...given): TLSSocket => {
    const socket = connect(...given) as TLSSocket;
    return socket.once("secureConnect", () => identity.admit(socket));
  };
  const close = (onClosed: () => void): void => {
    agent.keepSocketAlive = (): boolean => false;
    for (const socket of Object.values(agent.freeSockets).flat()) socket?.destroy();
    onClosed();
  };
  return Object.assign(agent, { close });
}

/** Gives the options of each request to a peer, which must hold the certificate of `uid`. */
export function peerConnections(identity: PeerIdentity, uid: string): () => RequestOptions & { agent: Agent } {
  const agents = new RenewedPool(() => agentFor(identity, uid));
  return () => ({ ...identity.connectionTo(uid), agent: agents.for(identity.context) });
}
