import { parseArgs } from "node:util";
import type { AuthSpec } from "../crds/auth.ts";
import { EXPORT_FLAGS, exportConfigOf } from "../lib/export/config.ts";
import { isNetwork } from "../lib/net/address-guard.ts";
import { parseApiAuth } from "./api/auth-flag.ts";
import { BROKER_FLAGS, type BrokerInstallation, brokerOf } from "./broker/flags.ts";
import { BACKSTOP_FLAGS, type BackstopOptions, backstopOptionsOf } from "./containment/settings.ts";
import type { Installation } from "./manifests/deployment.ts";
import { OUTBOUND_PROXY_FLAGS, outboundProxyOf } from "./outbound-proxy-flags.ts";
import { PACKAGE_FLAGS, type PackageSettings, packagesOf } from "./packages/flags.ts";
import type { Staging } from "./upgrade/stages.ts";

export const USAGE = `Usage: operator --namespace NAME --gateway-image IMAGE --channel-url URL [options]

  --namespace NAME              where the operator keeps its Lease and its keys
  --gateway-image IMAGE         the image of the sidecar
  --gateway-pull-policy POLICY  Always, IfNotPresent or Never
  --gateway-pull-secret NAME    a pull Secret in each server's namespace; repeatable
  --reserved-secret NAME        a Secret in --namespace that no resource may name; repeatable
  --gateway-resources JSON      the sidecar's requests and limits
  --server-requests JSON        default requests of the server's container (20m and 96Mi)
  --probe-timeout-seconds N     how long a probe of a sidecar may take (3)
  --startup-probe-seconds N     how long a sidecar may take to start (60)
  --containment-probe-seconds N how often each pod's containment is probed (60)
  --upgrade-batch-size N        how many servers an upgrade rolls at once (5)
  --upgrade MODE                running, or paused to start no batch (running)
  --upgrade-first NAMESPACE     a namespace that is upgraded before the rest; repeatable, in order
  --channel-url URL             https://host:port at which sidecars reach the channel
  --channel-port N              the channel's port (9443)
  --admin-port N                the port of /health, /metrics, /api and the console (8080)
  --bind-address ADDRESS        the address of both (all)
  --trust-network CIDR          a private range that remote servers may be in; repeatable
  --trust-proxy CIDR            a range of proxies whose X-Forwarded-For is believed; repeatable
  --egress-proxy HOST:PORT      where contained servers reach the egress proxy, if there is one
  --broker-url URL              https://host:port at which sidecars reach the broker, if there is one
  --broker-template JSON        the specs of its deployment, claim and disruptionBudget
  --call-index-url URL          https://host:port at which sidecars feed the call index, if there is one
  --packages JSON               registries and base images for spec.package, as in the chart (no package runs)
  --outbound-proxy URL          a company's proxy, for sidecars; the operator itself reads $HTTPS_PROXY
  --outbound-proxy-secret NAME  a Secret with its username and password, in each sidecar's namespace
  --outbound-proxy-by-name      ask it for names, and not for the addresses that were checked
  --no-proxy HOST               a host, or .suffix, that sidecars dial directly; repeatable
  --cluster-domain NAME         the cluster's DNS suffix (cluster.local)
  --dns-address CIDR            a resolver that contained pods may ask, beside kube-dns; repeatable
  --extra-egress JSON           NetworkPolicy egress rules that every contained pod gets
  --lease-seconds N             how long a standby waits for a silent leader (15)
  --api-auth JSON               an auth block: users of the API beside the cluster's own
  --console-client-id ID        the OAuth client with which the console signs people in;
                                its secret, if it has one, is $HANGAR_CONSOLE_CLIENT_SECRET
  --console-url URL             where people reach the console, for links in messages
  --siem URL                    a syslog receiver for all records: tcp://, tls:// or udp://HOST:PORT
  --siem-format FORMAT          cef, leef or syslog (syslog)
  --otlp-endpoint URL           where sidecars send spans, over OTLP/HTTP
  --siem-ca PEM, --otlp-ca PEM  certificates to trust for that receiver
`;

const PULL_POLICIES = ["Always", "IfNotPresent", "Never"] as const;
const QUANTITY = /^(\d+\.?\d*|\.\d+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?\d+)?$/;

export interface Options {
  namespace: string;
  installation: Omit<Installation, "publicKey">;
  reservedSecrets: string[];
  backstop: BackstopOptions;
  packages: PackageSettings;
  upgradeBatchSize: number;
  staging: Staging;
  containmentProbeSeconds: number;
  channelPort: number;
  adminPort: number;
  bindAddress?: string;
  leaseSeconds: number;
  apiAuth?: AuthSpec;
  consoleClientId?: string;
  consoleUrl?: string;
  /** `host:port` */
  egressProxy?: string;
  broker?: BrokerInstallation;
}

function required(flag: string, value: string | undefined): string {
  if (!value) throw new Error(`--${flag} is required`);
  return value;
}

function whole(flag: string, value: string, least: number, most: number): number {
  if (/^\d+$/.test(value) && Number(value) >= least && Number(value) <= most) return Number(value);
  throw new Error(`--${flag} must be a whole number from ${least} to ${most}`);
}

function ranges(flag: string, values: string[]): string[] {
  const wrong = values.find((cidr) => !isNetwork(cidr));
  if (wrong !== undefined) throw new Error(`--${flag} takes a range such as 10.0.0.0/8, not '${wrong}'`);
  return values.toSorted();
}

function staging(mode: string, firstNamespaces: string[]): Staging {
  if (mode !== "running" && mode !== "paused") throw new Error("--upgrade must be running or paused");
  const wrong = firstNamespaces.find((name) => !/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/.test(name));
  if (wrong !== undefined) throw new Error(`--upgrade-first takes one namespace's name, not '${wrong}'`);
  if (firstNamespaces.length > 100) throw new Error("--upgrade-first may be given at most 100 times");
  return { isPaused: mode === "paused", firstNamespaces };
}

function pullPolicy(value: string | undefined): Installation["imagePullPolicy"] {
  const policy = PULL_POLICIES.find((known) => known === value);
  if (policy !== value) throw new Error(`--gateway-pull-policy must be one of ${PULL_POLICIES.join(", ")}`);
  return policy;
}

const RESOURCES_HINT = '--gateway-resources takes JSON such as {"requests":{"cpu":"20m"},"limits":{"memory":"1Gi"}}';
const REQUESTS_HINT = '--server-requests takes JSON such as {"cpu":"20m","memory":"96Mi"}';
/** The same as the sidecar's, so that a LimitRange that admits one container admits the other. */
const DEFAULT_SERVER_REQUESTS = '{"cpu":"20m","memory":"96Mi"}';

function serverRequests(json: string): Installation["serverRequests"] {
  const { requests = {}, limits } = resources(`{"requests":${json}}`, REQUESTS_HINT) ?? {};
  // Kubernetes refuses a request for an extended resource that has no limit.
  const isValid = Object.keys(requests).every((name) => ["cpu", "memory", "ephemeral-storage"].includes(name));
  if (limits || !isValid) throw new Error(REQUESTS_HINT);
  return requests;
}

function resources(json: string | undefined, hint: string): Installation["gatewayResources"] {
  if (json === undefined) return undefined;
  const wrong = new Error(hint);
  const entriesOf = (value: unknown): [string, unknown][] => {
    if (typeof value !== "object" || value === null || Array.isArray(value)) throw wrong;
    return Object.entries(value);
  };
  try {
    return JSON.parse(json, (key, value: unknown) => {
      if (key !== "") return typeof value === "number" ? String(value) : value;
      for (const [part, amounts] of entriesOf(value)) {
        const isValid = entriesOf(amounts).every(([, amount]) => typeof amount === "string" && QUANTITY.test(amount));
        if (!isValid || (part !== "requests" && part !== "limits")) throw wrong;
      }
      return value;
    }) as Installation["gatewayResources"];
  } catch {
    throw wrong;
  }
}

function consoleUrl(value: string | undefined): string | undefined {
  if (value === undefined) return undefined;
  const url = URL.parse(value);
  if (url && /^https?:$/.test(url.protocol) && url.href === url.origin + url.pathname)
    return url.href.replace(/\/$/, "");
  throw new Error("--console-url must be an http or https URL with no credentials, query or fragment");
}

function httpsOrigin(flag: string, value: string): string {
  const url = URL.parse(value);
  if (url?.protocol === "https:" && url.href === `${url.origin}/`) return url.origin;
  throw new Error(`--${flag} must be https://host:port`);
}

function egressProxy(value: string | undefined): string | undefined {
  if (value === undefined || (/^(\[[\da-f:]+\]|[\w.-]+):[1-9]\d*$/.test(value) && URL.canParse(`http://${value}`)))
    return value;
  throw new Error("--egress-proxy must be HOST:PORT");
}

/** Throws on a wrong call. */
export function parseOptions(args: string[]): Options {
  const { values } = parseArgs({
    args,
    options: {
      namespace: { type: "string" },
      "gateway-image": { type: "string" },
      "gateway-pull-policy": { type: "string" },
      "gateway-pull-secret": { type: "string", multiple: true, default: [] },
      "reserved-secret": { type: "string", multiple: true, default: [] },
      "gateway-resources": { type: "string" },
      "server-requests": { type: "string", default: DEFAULT_SERVER_REQUESTS },
      "probe-timeout-seconds": { type: "string", default: "3" },
      "startup-probe-seconds": { type: "string", default: "60" },
      "containment-probe-seconds": { type: "string", default: "60" },
      "upgrade-batch-size": { type: "string", default: "5" },
      upgrade: { type: "string", default: "running" },
      "upgrade-first": { type: "string", multiple: true, default: [] },
      "channel-url": { type: "string" },
      "channel-port": { type: "string", default: "9443" },
      "admin-port": { type: "string", default: "8080" },
      "bind-address": { type: "string" },
      "trust-network": { type: "string", multiple: true, default: [] },
      "trust-proxy": { type: "string", multiple: true, default: [] },
      "egress-proxy": { type: "string" },
      "call-index-url": { type: "string" },
      "cluster-domain": { type: "string", default: "cluster.local" },
      "lease-seconds": { type: "string", default: "15" },
      "api-auth": { type: "string" },
      "console-client-id": { type: "string" },
      "console-url": { type: "string" },
      ...OUTBOUND_PROXY_FLAGS,
      ...BROKER_FLAGS,
      ...PACKAGE_FLAGS,
      ...BACKSTOP_FLAGS,
      ...EXPORT_FLAGS,
    },
  });
  const channelUrl = httpsOrigin("channel-url", required("channel-url", values["channel-url"]));
  const callIndexUrl = values["call-index-url"];
  const trustedProxies = ranges("trust-proxy", values["trust-proxy"]);
  const apiAuth = values["api-auth"] === undefined ? undefined : parseApiAuth(values["api-auth"]);
  if (values["console-client-id"] !== undefined && !apiAuth?.issuers?.length)
    throw new Error("--console-client-id needs an issuer in --api-auth");
  const sinks = exportConfigOf(values);
  const outboundProxy = outboundProxyOf(values);
  const packages = packagesOf(values.packages);
  return {
    namespace: required("namespace", values.namespace),
    installation: {
      gatewayImage: required("gateway-image", values["gateway-image"]),
      imagePullPolicy: pullPolicy(values["gateway-pull-policy"]),
      imagePullSecrets: values["gateway-pull-secret"].map((name) => required("gateway-pull-secret", name)),
      gatewayResources: resources(values["gateway-resources"], RESOURCES_HINT),
      serverRequests: serverRequests(values["server-requests"]),
      probes: {
        timeoutSeconds: whole("probe-timeout-seconds", values["probe-timeout-seconds"], 1, 600),
        startupSeconds: whole("startup-probe-seconds", values["startup-probe-seconds"], 1, 3600),
      },
      channelUrl,
      trustedNetworks: ranges("trust-network", values["trust-network"]),
      ...(trustedProxies.length > 0 && { trustedProxies }),
      clusterDomain: required("cluster-domain", values["cluster-domain"]),
      ...(sinks && { export: sinks }),
      ...(callIndexUrl !== undefined && { callIndexUrl: httpsOrigin("call-index-url", callIndexUrl) }),
      ...(outboundProxy && { outboundProxy }),
      ...(packages.inPods && { packages: packages.inPods }),
    },
    packages: packages.settings,
    reservedSecrets: values["reserved-secret"],
    backstop: backstopOptionsOf(values),
    upgradeBatchSize: whole("upgrade-batch-size", values["upgrade-batch-size"], 1, 1000),
    staging: staging(values.upgrade, values["upgrade-first"]),
    containmentProbeSeconds: whole("containment-probe-seconds", values["containment-probe-seconds"], 1, 3600),
    channelPort: whole("channel-port", values["channel-port"], 1, 65535),
    adminPort: whole("admin-port", values["admin-port"], 1, 65535),
    bindAddress: values["bind-address"],
    leaseSeconds: whole("lease-seconds", values["lease-seconds"], 3, 3600),
    apiAuth,
    consoleClientId: values["console-client-id"],
    egressProxy: egressProxy(values["egress-proxy"]),
    broker: brokerOf(values),
    consoleUrl: consoleUrl(values["console-url"]),
  };
}
