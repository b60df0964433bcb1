import type { Isolation } from "../../crds/transport.ts";
import type { ExportConfig } from "../export/config.ts";
import type { Runs } from "../../policy/compile/requirements.ts";
import type { UserCredential } from "../../policy/snapshot.ts";
import type { UserSecrets } from "./stdio-host.ts";

export type { Isolation };

/** The environment variable in which the operator hands a sidecar its `SidecarConfig`, as JSON. */
export const SIDECAR_CONFIG_VARIABLE = "HANGAR_GATEWAY_CONFIG";
/** Set from the downward API. */
export const POD_NAME_VARIABLE = "HANGAR_POD_NAME";
export const POD_IP_VARIABLE = "HANGAR_POD_IP";
/** The audience of the projected token with which a sidecar proves its pod. */
export const GATEWAY_TOKEN_AUDIENCE = "mcp-hangar.io/gateway";

/** Peak memory is 10% higher without the first, and 6% without the second. The sidecar sets the flags that can wait. */
export const SIDECAR_NODE_FLAGS = ["--max-semi-space-size=2", "--v8-pool-size=1"];

/** Starts a drain. Only a process in the sidecar's own container can send it. */
export const DRAIN_SIGNAL = "USR2";
/** On the admin port: answers once a drain has finished, and never starts one. */
export const DRAINED_PATH = "/drained";
/** On the admin port: 200 while the sidecar's last listing of the server's tools worked. */
export const UPSTREAM_HEALTH_PATH = "/health/upstream";

/** Keys of the ConfigMap that the operator keeps for each server. Both are signed (see `signed.ts`). */
export const SNAPSHOT_FILE = "snapshot.jws";
export const TRUST_FILE = "trust.jws";

/** The content of `TRUST_FILE`. It is mounted, not in the pod spec, so that the CA rotates with no restart. */
export interface Trust {
  /** PEM certificates. */
  authorities: string[];
}

/** Text, or the file that holds it. */
export type Content = { value: string } | { file: string };

/** How the sidecar gets its own token for the server. */
export interface ClientCredentials {
  tokenURL: string;
  trustedNetworks: string[];
  clientId: Content;
  clientSecret: Content;
  scopes?: string[];
  audience?: string;
  /** Unset: a remote server's URL, if nothing else names the target. Empty: none. */
  resource?: string;
}

/** The clients as which an MCPGateway exchanges tokens. Each one's secret goes to its `issuer` alone. */
export interface ExchangeClients {
  clients: { issuer: string; secretName: string; id: Content; secret: Content }[];
  trustedNetworks: string[];
}

/** What the sidecar adds to its requests to an HTTP server. */
export interface HttpExtras {
  /** A `file` holds the value. White space around it, such as a final newline, is dropped. */
  headers?: ({ name: string; value: string } | { name: string; file: string })[];
  /** PEM certificates that replace the system's, as a `value` or in a `file`. */
  caBundle?: Content;
  clientCredentials?: ClientCredentials;
  forwardIdentity?: true;
}

/** How a sidecar reaches its server. */
export type UpstreamConfig =
  /** A server beside the sidecar, on loopback. */
  | ({ type: "local"; url: string } & HttpExtras)
  /** An address that a user supplied. It goes through the checked dialer. */
  | ({ type: "remote"; url: string; trustedNetworks: string[] } & HttpExtras)
  /** An MCPGateway's servers, which its snapshot names. */
  | { type: "aggregate"; exchange?: ExchangeClients }
  /** The stdio host's Unix socket: each connection is one run of the server. */
  | { type: "socket"; path: string; isolation?: Isolation; userSecrets?: UserSecrets }
  /** Child processes. `env` is its whole environment. */
  | {
      type: "process";
      command: string[];
      env: Record<string, string>;
      cwd?: string;
      isolation?: Isolation;
      userSecrets?: UserSecrets & { perl: string; hidden?: string };
    };

/**
 * What is fixed for the life of a server's pod, or of an MCPGateway's, which runs the same program. Rules are never
 * here: a rule change must not restart a pod.
 */
export interface SidecarConfig {
  /** With the image, endpoint or package of this pod, for a guardrail's `require`. A newer spec may name another. */
  server: { id: string; uid: string } & Runs;
  upstream: UpstreamConfig;
  /** What this pod takes of each caller, and where it sends that. A newer snapshot may say otherwise. */
  userCredential?: UserCredential;
  /** With no `host`, every address. */
  listen: { host?: string; mcpPort: number; adminPort: number; tls?: { certFile: string; keyFile: string } };
  /** MCPGateways and other replicas come to this port, over mutual TLS. `keyFile` holds the key that replicas share. */
  peers: { port: number; keyFile: string; certificateFile: string };
  /** How long a drain may take. */
  graceSeconds: number;
  /** DNS names by which clients may address the sidecar. `localhost` and IP addresses always pass. */
  hostNames: string[];
  /** The ranges whose X-Forwarded-For is believed. */
  trustedProxies?: string[];
  operator: {
    /** `https://host:port` */
    url: string;
    /** Verifies the mounted files: an Ed25519 key as base64 SPKI. */
    publicKey: string;
    tokenFile: string;
  };
  /** Where the server's ConfigMap is mounted. */
  mountDirectory: string;
  /** A writable directory that outlives the container, for the last snapshot pushed. */
  stateDirectory: string;
  export?: ExportConfig;
  /** Where to send the log too, as `https://host:port`. */
  callIndexUrl?: string;
}
