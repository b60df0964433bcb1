import { type Permission, rolesGive } from "../../control/api/access.ts";
import { API_ROUTES } from "../../control/api/routes.ts";
import { ROLES } from "../../crds/auth.ts";
import { GROUP } from "../../crds/common.ts";
import { OWN_TOOLS } from "../../gateway/aggregator/tools/index.ts";
import { RBAC_OF } from "../../operator/identity/reviews.ts";
import { code, escaped, type Page, table } from "./markdown.ts";

export function apiPage(): Page {
  const routes = API_ROUTES.map(([route, permission, answer]) => [
    code(route.replace(" /", " /api/").replace(/:(\w+)/g, "{$1}")),
    permission ? code(permission) : "none",
    escaped(answer),
  ]);
  const ofTools = OWN_TOOLS.flatMap(({ permission }) => permission ?? []);
  const roles = [...new Set([...Object.keys(RBAC_OF), ...ofTools, "tool:invoke"])]
    .sort()
    .map((name) => [code(name), ...ROLES.map((role) => (rolesGive([role], name as Permission) ? "yes" : ""))]);
  const rbac = Object.entries(RBAC_OF).map(([permission, { verb, resource, group = GROUP }]) =>
    [permission, verb, resource, group].map(code),
  );
  const blocks = [
    "## Routes",
    table(["Route", "Permission", "What it does"], routes),
    "## Roles",
    table(["Permission", ...ROLES.map(code)], roles),
    "## Permissions of Kubernetes users",
    table(["Permission", "RBAC verb", "Resource", "API group"], rbac),
  ];
  return { name: "api", title: "REST API and roles", source: "control/api/routes.ts and policy/roles.ts", blocks };
}
