import { list, oneOf, optional, section, text, textMap } from "./fields.ts";
import { httpRoute } from "./http-route.ts";
import { secretName } from "./pod/sources.ts";

const origin = text("A scheme, a host and any port, as a browser or an editor sends them.", 300, {
  pattern: "^(null|file://|[a-z][a-z0-9+.-]*://[A-Za-z0-9._:\\[\\]-]+)$",
});

export const listener = section("How clients reach the sidecar or MCPGateway.", {
  allowedOrigins: optional(list(origin, "Web origins that may call. Requests with no Origin always may.", 64)),
  publicURL: optional(
    text(
      "The URL that clients use, through a Gateway, an Ingress or a load balancer. Its host is in lower case.",
      2048,
      {
        pattern: "^https?://([a-z0-9]([-a-z0-9.]*[a-z0-9])?|\\[[0-9a-f:]+\\])(:[0-9]{1,5})?(/[^?#\\s]*)?$",
      },
    ),
  ),
  httpRoute,
  tls: section("Serves HTTPS with the tls.crt and tls.key of a Secret.", { secretName }),
  service: section("The Service in front of the pods.", {
    type: optional(oneOf(["ClusterIP", "NodePort", "LoadBalancer"], "Its type. Unset: ClusterIP.")),
    annotations: textMap("Its annotations."),
  }),
});

/** The host of `listener.publicURL`, as a Host header names it. */
export function publicHostNames(publicURL: string | undefined): string[] {
  const url = URL.parse(publicURL ?? "");
  return url ? [url.hostname] : [];
}
