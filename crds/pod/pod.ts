import {
  duration,
  exactlyOne,
  flag,
  keyedList,
  list,
  object,
  optional,
  resourceName,
  section,
  text,
  textMap,
} from "../fields.ts";
import { serverPackage } from "../package.ts";
import { noReservedKey, notReserved, RESERVED } from "./reserved.ts";
import { schedulingFields } from "./scheduling.ts";
import { securityFields } from "./security.ts";
import { configMapName, dataKey, fieldRef, mayBeMissing, resourceFieldRef, resources, secretName } from "./sources.ts";
import { volumeFields } from "./volumes.ts";

const envSources = {
  secretKeyRef: section("A key of a Secret.", { name: secretName, key: dataKey, optional: mayBeMissing }),
  configMapKeyRef: section("A key of a ConfigMap.", { name: configMapName, key: dataKey, optional: mayBeMissing }),
  fieldRef,
  resourceFieldRef,
};

const envVar = object(
  {
    name: text("The variable's name.", 253, { pattern: "^[^=]+$" }),
    value: optional(text("Its value.", 65536, { minLength: 0 })),
    valueFrom: section("Where its value comes from.", envSources, exactlyOne(envSources)),
  },
  {
    "x-kubernetes-validations": [
      { rule: "!(has(self.value) && has(self.valueFrom))", message: "set value or valueFrom, not both" },
    ],
  },
);

const wholeSources = {
  secretRef: section("Every key of a Secret.", { name: secretName, optional: mayBeMissing }),
  configMapRef: section("Every key of a ConfigMap.", { name: configMapName, optional: mayBeMissing }),
};

const envFromSource = object(
  { ...wholeSources, prefix: optional(text("Put before the name of each variable.", 253, { pattern: "^[ -<>-~]+$" })) },
  exactlyOne(wholeSources),
);

const word = text("One word of the command line.", 65536, { minLength: 0 });

/** The fields of an MCPServer that describe the server's container. */
export const containerFields = {
  image: optional(text("The server's image. In a cluster, a container server needs this or package.", 1024)),
  package: optional(serverPackage),
  command: optional(
    list(word, "Replaces the image's entrypoint. An image needs it for the Stdio transport.", 256, { minItems: 1 }),
  ),
  args: optional(list(word, "Arguments after the command.", 256)),
  workingDir: optional(text("The directory in which the server starts.", 4096)),
  env: optional(
    keyedList(
      envVar,
      "name",
      "The server's environment. The sidecar sees none of it. A pod also sets MCP_PROVIDER_NAME, MCP_PROVIDER_NAMESPACE, MCP_POD_NAME and MCP_POD_IP, which an entry can replace, or use as $(NAME).",
      256,
    ),
  ),
  envFrom: optional(
    list(
      envFromSource,
      "Secrets and ConfigMaps whose keys become variables. A later source wins over an earlier one, and env and a contained pod's proxy variables win over all. A key that userSecrets also names is refused.",
      32,
    ),
  ),
  resources: optional(resources),
  ...volumeFields,
  ...securityFields,
  automountServiceAccountToken: optional(flag("Gives the server's container a Kubernetes API token. Unset: false.")),
};

/** Those that describe the pod, in either mode. */
export const podFields = {
  serviceAccountName: optional(resourceName("The pods' service account.", notReserved(RESERVED.serviceAccount))),
  imagePullSecrets: optional(
    list(object({ name: secretName }), "Registry credentials, beside the installation's.", 16),
  ),
  ...schedulingFields,
  podMetadata: section("Added to each pod. The resource's own labels are not copied.", {
    labels: textMap("Labels.", noReservedKey(RESERVED.label)),
    annotations: textMap("Annotations.", noReservedKey(RESERVED.annotation)),
  }),
  startupTimeout: optional(
    duration(
      "How long a rollout may make no progress before it has failed. It also limits a wake. Unset: 10m, and 2m for a wake.",
    ),
  ),
  shutdownGracePeriod: optional(
    duration("How long a stopping pod's calls in flight may go on. The containers then have 10s to exit. Unset: 30s."),
  ),
};
