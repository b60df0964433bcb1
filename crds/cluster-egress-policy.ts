import type { Static } from "typebox";
import { labelSelector, type Resource } from "./common.ts";
import { type PolicyStatus, ruleFields } from "./egress-policy.ts";
import { duration, flag, list, object, oneOf, optional, text } from "./fields.ts";
import { CONTAINS_NOTHING } from "./network.ts";

export const clusterPolicySpec = object(
  {
    ...ruleFields,
    defaultAction: oneOf(["Deny", "Allow"], "What happens to a tool that no rule matches.", { default: "Allow" }),
    namespaceSelector: optional({ ...labelSelector, description: "The namespaces that it governs. Unset: all." }),
    serverSelector: optional({
      ...labelSelector,
      description: "The servers in them, by labels that their teams set. Unset: all.",
    }),
    require: optional(
      object(
        {
          gatewayOnly: optional(flag("Refuse every caller that does not come through an MCPGateway.")),
          pinnedImage: optional(
            flag(
              "Deny every call to a container server whose image, or base image, has no @sha256: digest, or whose package is not in packages.",
            ),
          ),
          auth: optional(flag("Deny every anonymous call, by any route.")),
          maxStaleness: optional(
            duration(
              "Deny every call to a server whose gateway.maxStaleness is unset, or longer than this. An MCPGateway's own is not checked.",
            ),
          ),
          images: optional(
            list(
              text(
                "An image, such as registry.example/team/*, acme/files:1.* or acme/files@sha256:DIGEST. A bare name is Docker Hub's, with any tag or digest. A tag admits no image that has a digest. A port must match.",
                512,
              ),
              "The images that servers may run. Once one of images, packages and endpoints is set, each server must be on one.",
              256,
            ),
          ),
          packages: optional(
            list(
              text("A package, such as npm:@scope/*, npm:name@1.2.3 or pypi:name==1.*.", 512),
              "The packages that servers may run.",
              256,
            ),
          ),
          endpoints: optional(
            list(
              text(
                "A URL, such as https://*.example or https://mcp.example/team/*. With no path it admits any. The scheme and port must match, and the query is ignored.",
                512,
              ),
              "The endpoints that remote servers may have.",
              256,
            ),
          ),
        },
        { description: "What each server must be." },
      ),
    ),
  },
  { description: "The rules, and the servers that they govern.", "x-kubernetes-validations": CONTAINS_NOTHING },
);

export type ClusterPolicySpec = Static<typeof clusterPolicySpec>;
/** Cluster-scoped: its namespace is absent or empty. */
export type MCPClusterEgressPolicy = Resource<"MCPClusterEgressPolicy", ClusterPolicySpec, PolicyStatus>;
