import type { Metadata } from "../../../crds/common.ts";
import { environmentOf } from "../../../crds/server-environment.ts";
import type { MCPServer } from "../../../crds/server.ts";
import type { FieldProblem } from "../../../crds/schema.ts";
import { envFromReferences, userSecretCollision } from "../../../lib/references.ts";
import type { ManifestSet } from "../../manifests/manifest-set.ts";
import { LOOPBACK } from "../listen.ts";
import { inheritedVariables } from "./inherited.ts";
import { readAllKeys, readKey } from "./values.ts";

/** The fields of a pod that have a counterpart on this machine. */
export const LOCAL_POD_FIELDS = new Map<string, (metadata: Metadata) => string>([
  ["metadata.name", ({ name }) => name],
  ["metadata.namespace", ({ namespace }) => namespace],
  ["status.podIP", () => LOOPBACK],
]);

export interface Launch {
  command: string[];
  env: Record<string, string>;
  cwd?: string;
}

/** As in a pod: `$(NAME)` is a variable of the spec, `$$` is `$`, and an unknown name stays as written. */
function expand(text: string, variables: ReadonlyMap<string, string>): string {
  return text.replace(/\$\$|\$\(([^()]*)\)/g, (whole, name?: string) =>
    name === undefined ? "$" : (variables.get(name) ?? whole),
  );
}

/** How to start a container server's command as a local process. */
export function launchOf(server: MCPServer, set: ManifestSet): { launch: Launch; problems: FieldProblem[] } {
  const { metadata, spec } = server;
  const variables = new Map<string, string>();
  const problems: FieldProblem[] = [];
  for (const [index, source] of envFromReferences(spec).entries()) {
    const { values = new Map<string, string>(), problem: unread } = readAllKeys(set, metadata.namespace, source);
    const problem = unread ?? userSecretCollision(server, source, values.keys());
    for (const [key, value] of values) variables.set(`${source.prefix}${key}`, value);
    if (problem) problems.push({ path: ["spec", "envFrom", index], message: problem });
  }
  for (const variable of environmentOf(server)) {
    const { name, value: given = "", valueFrom } = variable;
    const { value, problem } = valueFrom
      ? readKey(set, metadata.namespace, valueFrom)
      : { value: expand(given, variables) };
    const found = value ?? LOCAL_POD_FIELDS.get(valueFrom?.fieldRef?.fieldPath ?? "")?.(metadata);
    if (found !== undefined) variables.set(name, found);
    if (problem)
      problems.push({ path: ["spec", "env", spec.env?.indexOf(variable) ?? 0, "valueFrom"], message: problem });
  }
  const command = [...(spec.command ?? []), ...(spec.args ?? [])].map((word) => expand(word, variables));
  if (command[0] === "" || [...command, ...[...variables].flat()].some((text) => text.includes("\0"))) {
    const message = "a process cannot start with an empty command, or with a NUL in its words or variables";
    problems.push({ path: ["spec", "command"], message });
  }
  return {
    launch: { command, env: { ...inheritedVariables(), ...Object.fromEntries(variables) }, cwd: spec.workingDir },
    problems,
  };
}
