import type { MCPServer } from "../../crds/server.ts";
import type { Path } from "../../crds/schema.ts";
import type { AnyPolicy } from "../../policy/compile/policy.ts";

export const LISTS = ["deny", "requireApproval", "allow"] as const;
type List = (typeof LISTS)[number];

/** A glob over tools' names, where it is written. */
export interface ToolGlob {
  list: List | "rules";
  pattern: string;
  path: Path;
}

function globsIn(scope: Partial<Record<List, string[]>> | undefined, at: Path): ToolGlob[] {
  return LISTS.flatMap((list) =>
    (scope?.[list] ?? []).map((pattern, index) => ({ list, pattern, path: [...at, list, index] })),
  );
}

export function policyGlobs({ spec: { upstreams = [], rules = [] } }: AnyPolicy): ToolGlob[] {
  return [
    ...upstreams.flatMap(({ tools }, index) => globsIn(tools, ["spec", "upstreams", index, "tools"])),
    ...rules.flatMap(({ tools }, index) =>
      tools.map(
        (pattern, place): ToolGlob => ({ list: "rules", pattern, path: ["spec", "rules", index, "tools", place] }),
      ),
    ),
  ];
}

/** The scopes of a server's `toolAccess`. The first is the server's own, which binds every caller. */
export function accessScopes({ spec: { toolAccess } }: MCPServer): ToolGlob[][] {
  const at = ["spec", "toolAccess"];
  return [
    globsIn(toolAccess, at),
    ...Object.entries(toolAccess?.tenants ?? {}).map(([name, scope]) => globsIn(scope, [...at, "tenants", name])),
    ...(toolAccess?.grants ?? []).map((grant, index) => globsIn(grant, [...at, "grants", index])),
  ];
}
