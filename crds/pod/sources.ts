import Type, { type Static, type TUnsafe } from "typebox";
import { flag, map, object, optional, resourceName, section, text } from "../fields.ts";
import { notReserved, RESERVED } from "./reserved.ts";

export const secretName = resourceName("A Secret in this resource's namespace.", notReserved(RESERVED.secret));
export const configMapName = resourceName("A ConfigMap in the server's namespace.", notReserved(RESERVED.configMap));
export const dataKey = text("A key in it.", 253, { pattern: "^[-._a-zA-Z0-9]+$" });
export const mayBeMissing = optional(flag("Whether the object or the key may be missing."));

export function quantity(description: string): TUnsafe<string | number> {
  return Type.Unsafe<string | number>({
    description: `${description} A quantity such as 2, 500m or 128Mi.`,
    "x-kubernetes-int-or-string": true,
    anyOf: [{ type: "integer" }, { type: "string" }],
    pattern: "^([0-9]+(\\.[0-9]*)?|\\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$",
  });
}

function amounts(description: string): TUnsafe<Record<string, string | number>> {
  return map(quantity("An amount."), description, 16, {
    "x-kubernetes-validations": [
      {
        rule: "self.all(key, key.matches('^(cpu|memory|ephemeral-storage|hugepages-.+|.+/.+)$'))",
        message: "a resource is cpu, memory, ephemeral-storage, hugepages-<size> or <domain>/<name>",
      },
    ],
  });
}

export const resources = object(
  {
    requests: optional(amounts("What is set aside for the container.")),
    limits: optional(amounts("The most that it may use.")),
  },
  { description: "Compute resources, as in a pod's container." },
);
export type ResourceRequirements = Static<typeof resources>;

export const fieldRef = section("A field of the pod.", {
  apiVersion: optional(text("The version in which the path is written: v1.", 16)),
  fieldPath: text("Its path, such as metadata.name.", 512),
});

export const resourceFieldRef = section("A request or a limit of a container.", {
  containerName: optional(text("The container. The server's is named server.", 63)),
  resource: text("Which one, such as limits.memory.", 128),
  divisor: optional(quantity("The unit of the result.")),
});
