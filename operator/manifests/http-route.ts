import { GATEWAY_PORTS } from "../../crds/transport.ts";
import { OAUTH_PATH } from "../../lib/broker/protocol.ts";
import { hasSignIn } from "../../policy/compile/broker.ts";
import type { Workload } from "../../policy/compile/resources.ts";
import type { KubeObject } from "../kube/objects.ts";
import { childMetadata, workloadName } from "./metadata.ts";
import { podSpecOf } from "./pod-spec.ts";

const MCP_PATH = "/mcp";
const JWKS_PATH = "/jwks.json";

export interface ParentRef {
  name: string;
  namespace?: string;
  sectionName?: string;
  port?: number;
}

export interface RouteCondition {
  type: string;
  status: string;
  reason: string;
  message: string;
  observedGeneration?: number;
}

export interface HttpRoute extends KubeObject {
  spec: { parentRefs: ParentRef[]; hostnames: string[]; rules: object[] };
  status?: { parents?: { parentRef: ParentRef; conditions?: RouteCondition[] }[] };
}

function rewrite(type: "Exact" | "PathPrefix", value: string, target: string): object {
  const path =
    type === "Exact"
      ? { type: "ReplaceFullPath", replaceFullPath: target }
      : { type: "ReplacePrefixMatch", replacePrefixMatch: target };
  return {
    matches: [{ path: { type, value } }],
    ...(value !== target && { filters: [{ type: "URLRewrite", urlRewrite: { path } }] }),
  };
}

/** Each path holds the workload's own, so that several can share a host. */
function rulesOf(workload: Workload, path: string): object[] {
  const base = path.replace(/\/$/, "");
  const issuer = base + OAUTH_PATH;
  // The pods answer these under any public path. Some clients drop a final slash (RFC 9728, section 3.1).
  const resources = workload.spec.auth?.issuers ? new Set([base, base && path]) : [];
  const documents = [
    ...[...resources].map((resource) => `oauth-protected-resource${resource}`),
    ...(hasSignIn(workload) ? [`oauth-authorization-server${issuer}`, `openid-configuration${issuer}`] : []),
  ];
  const matches = documents.map((document) => ({ path: { type: "Exact", value: `/.well-known/${document}` } }));
  return [
    // Zero is no limit. A Gateway's default, such as Envoy's 15 s, would cut streams and held calls.
    { ...rewrite("Exact", path, MCP_PATH), timeouts: { request: "0s" } },
    ...(matches.length > 0 ? [{ matches }] : []),
    ...(hasSignIn(workload) ? [rewrite("PathPrefix", issuer, MCP_PATH + OAUTH_PATH)] : []),
    ...(podSpecOf(workload).upstream?.forwardIdentity
      ? [rewrite("Exact", base + JWKS_PATH, MCP_PATH + JWKS_PATH)]
      : []),
  ];
}

/** It is in the workload's own namespace, so that each Gateway's `allowedRoutes` decides whether it is served. */
export function httpRouteFor(workload: Workload): HttpRoute | undefined {
  const { httpRoute, publicURL = "" } = workload.spec.listener ?? {};
  const url = URL.parse(publicURL);
  if (!httpRoute || !url) return undefined;
  const name = workloadName(workload);
  const backendRefs = [{ name, port: GATEWAY_PORTS.mcp }];
  return {
    metadata: childMetadata(workload, name),
    spec: {
      parentRefs: httpRoute.parentRefs.map((ref) => ({ ...ref, group: "gateway.networking.k8s.io", kind: "Gateway" })),
      hostnames: [url.hostname],
      rules: rulesOf(workload, url.pathname).map((rule) => ({ ...rule, backendRefs })),
    },
  };
}
