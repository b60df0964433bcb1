import { integer, object, oneOf, optional, text } from "./fields.ts";

/** The sidecar's ports. It shares the pod's network with the server, which must leave them free. */
export const GATEWAY_PORTS = { mcp: 8931, admin: 8932, peer: 8933 } as const;

const ISOLATIONS = ["Session", "Caller", "Shared"] as const;
export type Isolation = (typeof ISOLATIONS)[number];

export const transport = object(
  {
    type: optional(
      oneOf(["HTTP", "Stdio"], "Streamable HTTP, or standard input and output. Unset: Stdio for a package, else HTTP."),
    ),
    port: integer("For HTTP, the port on which the server listens.", 1, 65535, { default: 8080 }),
    path: text("For HTTP, the path of its MCP endpoint.", 1024, { pattern: "^/[!-~]*$", default: "/mcp" }),
    isolation: optional(
      oneOf(
        ISOLATIONS,
        "For Stdio, whom one process serves: a session, a caller, or all callers if the server keeps no state. Unset: Session.",
      ),
    ),
  },
  {
    description: "How the sidecar reaches the server's container.",
    // Spelled out: the API server tries the rule below on this value before it fills in the fields' defaults.
    default: { port: 8080, path: "/mcp" },
    "x-kubernetes-validations": [
      {
        rule: `!(self.port in [${Object.values(GATEWAY_PORTS).join(", ")}])`,
        message: `ports ${Object.values(GATEWAY_PORTS).join(", ")} belong to the sidecar; choose another`,
        fieldPath: ".port",
      },
    ],
  },
);

/** Whether a server's spec speaks over standard input and output. An MCPGateway's has no transport. */
export function isStdio(spec: { transport?: { type?: string }; package?: object; gateway?: object }): boolean {
  return spec.transport?.type === undefined ? spec.package !== undefined : spec.transport.type === "Stdio";
}

/** The same, for a rule of the spec. */
export const IS_STDIO = "(has(self.transport.type) ? self.transport.type == 'Stdio' : has(self.__package__))";

/** What status tells the owner of a stdio server that is declared as HTTP. */
export const WRITE_STDIO = "write transport: {type: Stdio}, with the image's program in spec.command";
