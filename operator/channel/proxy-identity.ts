import type { V1UserInfo } from "@kubernetes/client-node";
import type { Proxies } from "../../control/egress/proxies.ts";
import { PROXY_NAME } from "../../lib/channel/routes.ts";
import type { KubeClient } from "../kube/client.ts";
import { publishText } from "../identity/audit-key.ts";
import type { ProxyIdentity } from "./channel-server.ts";
import type { Keyring } from "../identity/keyring.ts";

/** The egress proxy that a reviewed token proves, if it proves one. */
export function proxyOf(user: V1UserInfo, namespace: string, proxies: Proxies): ProxyIdentity | undefined {
  const name = user.extra?.["authentication.kubernetes.io/pod-name"]?.[0];
  const uid = user.extra?.["authentication.kubernetes.io/pod-uid"]?.[0];
  if (user.username !== `system:serviceaccount:${namespace}:${PROXY_NAME}`) return undefined;
  // A server in this namespace could name the same ServiceAccount, but its pods are named `mcp-…`.
  if (!uid || !name?.startsWith(`${PROXY_NAME}-`)) return undefined;
  return { replica: uid, attach: (send) => proxies.attach(name, send) };
}

/** The proxy's pods mount this to verify the channel. */
export function publishProxyTrust(client: KubeClient, namespace: string, { trust }: Keyring): Promise<void> {
  return publishText(client, { namespace, name: `${PROXY_NAME}-trust` }, "ca.crt", trust.authorities.join("\n"));
}
