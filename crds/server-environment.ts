import type { MCPServer } from "./server.ts";

type Variable = NonNullable<MCPServer["spec"]["env"]>[number];

/** The server's environment. MCP Hangar's variables come first, so that the spec's can refer to them as `$(NAME)`. */
export function environmentOf({ metadata, spec: { env = [] } }: MCPServer): Variable[] {
  const injected: Variable[] = [
    { name: "MCP_PROVIDER_NAME", value: metadata.name },
    { name: "MCP_PROVIDER_NAMESPACE", value: metadata.namespace },
    { name: "MCP_POD_NAME", valueFrom: { fieldRef: { apiVersion: "v1", fieldPath: "metadata.name" } } },
    { name: "MCP_POD_IP", valueFrom: { fieldRef: { apiVersion: "v1", fieldPath: "status.podIP" } } },
  ];
  return [...injected.filter(({ name }) => !env.some((own) => own.name === name)), ...env];
}
