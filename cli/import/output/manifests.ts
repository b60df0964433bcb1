import { sha256 } from "../../../policy/hash.ts";
import { type Imported, manifestOf } from "../convert.ts";
import { GATEWAY_NAME } from "../names.ts";
import { yamlText } from "./yaml-text.ts";

const SEPARATOR = "---\n";

const POLICY_COMMENTS = {
  "spec.defaultAction":
    "For a tool that no rule names. `hangar learn` prints a tighter policy from the calls that you make.",
  "spec.upstreams.arguments": "Refuses a call that carries one of these kinds of credential.",
  "spec.rules": "Your client asked before these calls. They wait for an approval in the console.",
};

/** Each server with its policy. Only the first of each is explained. */
export function serversText(servers: Imported[]): string {
  const documents = servers.flatMap(({ server, policy, isLocal }, index) => [
    yamlText(server, {
      ...(isLocal && { "spec.command": "Only hangar run can start this. A cluster needs an image or a package." }),
      ...(server.metadata.annotations && {
        metadata: "The annotation keeps hangar run from starting the image's command outside a container.",
      }),
      ...(index === 0 && {
        "spec.requiredPolicies": "Every call is denied while this policy is missing.",
        "spec.gatewayRefs": "Serves it at the MCPGateway's URL, with this prefix before its tools' names.",
      }),
    }),
    yamlText(policy, index === 0 ? POLICY_COMMENTS : {}),
  ]);
  return documents.join(SEPARATOR);
}

/** With a key it is a front door for that key's holder. Without one, no caller has the tenant that a front door needs. */
export function gatewayText(namespace: string | undefined, key?: string): string {
  if (key === undefined) {
    const spec = `One URL for all the servers. It asks for no credential, so add auth before others can reach it.
Clients call the tools through hangar_call. \`hangar import --out FOLDER\` makes one that lists them by name and takes a key.`;
    return yamlText(manifestOf("MCPGateway", GATEWAY_NAME, namespace, { toolAccess: { mode: "egress" } }), { spec });
  }
  const spec = {
    auth: { apiKeys: [{ name: "first", principal: "owner", tenant: "local", sha256: sha256(key) }] },
    toolAccess: { mode: "front_door" },
    toolProjection: { flat: ["*"] },
  };
  return yamlText(manifestOf("MCPGateway", GATEWAY_NAME, namespace, spec), {
    spec: "One URL for all the servers.",
    "spec.auth": "Only the key in the file api-key gets in. This is its hash.",
    "spec.toolProjection": "Lists every server's tools by name.",
  });
}

/** A value that is not known is left as a comment, so that the server does not start with a wrong one. */
export function secretsText(servers: Imported[], namespace: string | undefined): string {
  const documents = servers.flatMap(({ references: { secretName: name, values } }) => {
    if (values.size === 0) return [];
    const known = [...values].flatMap(([key, { value }]) => (value === undefined ? [] : [[key, value] as const]));
    const missing = [...values]
      .filter(([, { value }]) => value === undefined)
      .map(([key]) => `  # ${key}: "fill in"\n`);
    const head = yamlText({ apiVersion: "v1", kind: "Secret", metadata: { name, namespace } });
    return [
      head +
        (known.length > 0 ? yamlText({ stringData: Object.fromEntries(known) }) : "stringData:\n") +
        missing.join(""),
    ];
  });
  return `# Keep this file out of Git.\n${documents.join(SEPARATOR)}`;
}
