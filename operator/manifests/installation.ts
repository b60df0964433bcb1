import type { ResourceRequirements } from "../../crds/pod/sources.ts";
import type { ExportConfig } from "../../lib/export/config.ts";
import type { BaseImages } from "../../policy/compile/resources.ts";

/** A company's proxy. */
export interface OutboundProxySettings {
  url: string;
  noProxy: string[];
  /** In each pod's own namespace, with `username` and `password`. */
  secretName?: string;
  isByName: boolean;
}

/** What the pod of a package takes from the installation. */
export interface PackageInstallation {
  /** Of the ecosystems that are turned on. */
  baseImages: BaseImages;
  /** Absent where the platform assigns one. */
  runAsUser?: number;
}

/** What every pod takes from the installation. It enters a pod in no other way, so an upgrade can go in batches. */
export interface Installation {
  gatewayImage: string;
  /** Of the sidecar's image. */
  imagePullPolicy?: string;
  imagePullSecrets: string[];
  gatewayResources?: ResourceRequirements;
  /** For the server's container. Absent in what earlier releases kept, whose pods stay as they are until their turn. */
  serverRequests?: ResourceRequirements["requests"];
  probes: { timeoutSeconds: number; startupSeconds: number };
  channelUrl: string;
  publicKey: string;
  trustedNetworks: string[];
  /** Absent when there is none, so that pods stay as they are. */
  trustedProxies?: string[];
  clusterDomain: string;
  /** Absent when no sink is named, so that pods stay as they are. */
  export?: ExportConfig;
  callIndexUrl?: string;
  outboundProxy?: OutboundProxySettings;
  packages?: PackageInstallation;
}
