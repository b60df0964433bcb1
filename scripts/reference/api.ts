import { globSync, readFileSync } from "node:fs";
import { basename } from "node:path";
import { type Permission, rolesGive } from "../../control/api/access.ts";
import { API_ERRORS, API_ROUTES, OTHER_ROUTES } from "../../control/api/routes.ts";
import { ROLES } from "../../crds/auth.ts";
import { GROUP } from "../../crds/common.ts";
import { OWN_TOOLS } from "../../gateway/aggregator/tools/index.ts";
import { RBAC_OF } from "../../operator/identity/reviews.ts";
import { ROOT } from "../bundle.ts";
import { code, codes, escaped, fenced, type Page, table } from "./markdown.ts";

export function apiPage(): Page {
  const routes = API_ROUTES.map(([route, permission, answer]) => [
    code(route.replace(" /", " /api/").replace(/:(\w+)/g, "{$1}")),
    permission ? code(permission) : "none",
    escaped(answer),
  ]);
  const others = OTHER_ROUTES.map(([route, answer]) => [code(route), escaped(answer)]);
  const errors = API_ERRORS.map(([status, names, cause]) => [status, codes(names), escaped(cause)]);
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
    table(["Route, outside those permissions", "What it does"], others),
    "## Errors",
    table(["Status", "Code", "Cause"], errors),
    "## Roles",
    table(["Permission", ...ROLES.map(code)], roles),
    "## Permissions of Kubernetes users",
    table(["Permission", "RBAC verb", "Resource", "API group"], rbac),
  ];
  return { name: "api", title: "REST API and roles", source: "control/api/routes.ts and policy/roles.ts", blocks };
}

/** The types that the API and the console are compiled against. */
export function answersPage(): Page {
  const blocks = globSync(`${ROOT}/control/api/wire/*.ts`)
    .sort()
    .flatMap((file) => [
      `## ${basename(file, ".ts")}`,
      fenced(readFileSync(file, "utf8").replace(/^(import .*\n|\/\/ .*\n|export )/gm, ""), "ts"),
    ]);
  return { name: "api-answers", title: "Answers of the REST API", source: "control/api/wire/", blocks };
}
