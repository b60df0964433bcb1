import { ERROR_TYPES } from "../../gateway/aggregator/tools/error-types.ts";
import { OWN_TOOLS } from "../../gateway/aggregator/tools/index.ts";
import { code, escaped, link, type Page, table } from "./markdown.ts";
import { descendantsOf, fieldTable, type Schema } from "./schema.ts";

export function gatewayToolsPage(): Page {
  const rows = OWN_TOOLS.map(({ definition: { name }, permission, needsAuth, isFrontDoorOnly }) => [
    link(code(name), name),
    permission ? code(permission) : "",
    [needsAuth && "with `auth`", isFrontDoorOnly && "in `front_door` mode"].filter(Boolean).join(", "),
  ]);
  const sections = OWN_TOOLS.flatMap(({ definition: { name, description, inputSchema } }) => [
    `## ${name}`,
    escaped(description),
    fieldTable(descendantsOf(inputSchema as Schema)),
  ]);
  const errors = Object.entries(ERROR_TYPES).map(([type, cause]) => [code(type), escaped(cause)]);
  const blocks = [
    table(["Tool", "Permission", "Offered only"], rows),
    ...sections,
    "## Errors of hangar_call",
    table(["`error_type`", "Cause"], errors),
  ];
  return { name: "gateway-tools", title: "An MCPGateway's own tools", source: "gateway/aggregator/tools/", blocks };
}
