import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { API_VERSION } from "../../crds/common.ts";
import { BUSYBOX_IMAGE, SERVERS_IMAGE } from "./images.ts";

export const NAMESPACE = "team-a";
/** The host's own Node would not start under this. */
export const SHELL_NODE_OPTIONS = "--require=/no/such/module.js";

const script = (name: string) => readFileSync(join(import.meta.dirname, name), "utf8");
const sha256Of = (text: string) => createHash("sha256").update(text).digest("hex");

const resource = (kind: string, name: string, spec: object) => ({
  apiVersion: API_VERSION,
  kind,
  metadata: { name, namespace: NAMESPACE },
  spec,
});

const server = (name: string, spec: object) =>
  resource("MCPServer", name, { mode: "container", requiredPolicies: [name], ...spec });

const stdioWithData = {
  transport: { type: "Stdio" },
  volumes: [{ name: "data", emptyDir: {} }],
  volumeMounts: [{ name: "data", mountPath: "/data" }],
};

export const SERVERS = {
  files: server("files", { image: SERVERS_IMAGE, command: ["node", "/srv/bin/files.js", "/data"], ...stdioWithData }),
  everything: server("everything", {
    image: SERVERS_IMAGE,
    command: ["node", "/srv/bin/everything.js", "streamableHttp"],
    transport: { type: "HTTP", port: 3001 },
  }),
  shell: server("shell", {
    image: BUSYBOX_IMAGE,
    command: ["sh", "-c"],
    args: [script("shell-server.sh")],
    shutdownGracePeriod: "3m",
    env: [{ name: "NODE_OPTIONS", value: SHELL_NODE_OPTIONS }],
    ...stdioWithData,
  }),
  absent: server("absent", { image: "localhost/absent:test" }),
};

export const MCP_GATEWAY = {
  platform: "platform",
  teams: [NAMESPACE, "team-b"],
  apiKey: ["node", "suite", "key"].join("-"),
};

const placed = (namespace: string, { metadata, ...rest }) => ({ ...rest, metadata: { ...metadata, namespace } });

/** A front door, a server that joins it from each of two other namespaces, and one that does not ask to. */
export function frontDoor() {
  const shell = (name: string, spec = {}) =>
    server(name, { ...SERVERS.shell.spec, shutdownGracePeriod: "5s", requiredPolicies: undefined, ...spec });
  const gateway = resource("MCPGateway", "main", {
    allowedServers: {
      namespaceSelector: {
        matchExpressions: [{ key: "kubernetes.io/metadata.name", operator: "In", values: MCP_GATEWAY.teams }],
      },
    },
    toolAccess: { mode: "front_door" },
    toolProjection: { flat: ["*"] },
    auth: { apiKeys: [{ principal: "agent", tenant: "acme", sha256: sha256Of(MCP_GATEWAY.apiKey) }] },
  });
  const joining = (prefix: string) => ({ gatewayRefs: [{ name: "main", namespace: MCP_GATEWAY.platform, prefix }] });
  return [
    placed(MCP_GATEWAY.platform, gateway),
    shell("joined", joining("a_")),
    policy("joined", ["wipe"]),
    placed(MCP_GATEWAY.teams[1]!, shell("joined", joining("b_"))),
    shell("apart"),
  ];
}

export const policy = (target: string, deny: string[], mode = "Enforce") =>
  resource("MCPEgressPolicy", mode === "Enforce" ? target : `${target}-draft`, {
    mode,
    targetRef: { kind: "MCPServer", name: target },
    upstreams: [{ name: "tools", tools: { allow: ["*"], deny } }],
  });

export const CONTAINED = { name: "contained", port: 3001, apiKey: MCP_GATEWAY.apiKey };

/** An HTTP server that needs only busybox. With a key, its NetworkPolicy admits callers from outside the cluster. */
export const containedServer = () =>
  server(CONTAINED.name, {
    ...stdioWithData,
    image: BUSYBOX_IMAGE,
    command: ["sh", "-c"],
    args: [
      `mkdir -p /data/cgi-bin && echo "$SHELL_HTTP" >/data/cgi-bin/mcp && chmod +x /data/cgi-bin/mcp &&
       exec httpd -f -h /data -p ${CONTAINED.port}`,
    ],
    env: [
      { name: "SHELL_SERVER", value: script("shell-server.sh") },
      { name: "SHELL_HTTP", value: script("shell-http.sh") },
    ],
    transport: { type: "HTTP", port: CONTAINED.port, path: "/cgi-bin/mcp" },
    shutdownGracePeriod: "5s",
    auth: { apiKeys: [{ principal: "agent", sha256: sha256Of(CONTAINED.apiKey) }] },
  });

export const hostPolicy = (hosts: string[], port: number, deny: string[]) =>
  resource("MCPEgressPolicy", CONTAINED.name, {
    mode: "Enforce",
    targetRef: { kind: "MCPServer", name: CONTAINED.name },
    upstreams: hosts.map((host, index) => ({
      name: `host-${index}`,
      match: { host, ports: [port] },
      tools: { allow: ["*"], deny },
    })),
  });
