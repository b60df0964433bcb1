import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { rootCertificates } from "node:tls";
import { originsOf, type PackageRegistry, type RegistrySettings } from "../../lib/channel/package-installer.ts";
import { hostOf, isPublicAddress, systemResolve } from "../../lib/net/address-guard.ts";
import { PROXY_VARIABLES } from "../../lib/net/outbound-proxy.ts";

type Variables = Record<string, string>;

/** Tools differ in the case that they read. */
function proxyVariables(proxy: string, direct: string[]): Variables {
  const variables = Object.entries({ HTTP_PROXY: proxy, HTTPS_PROXY: proxy, NO_PROXY: direct.join(",") });
  return Object.fromEntries(variables.flatMap(([name, value]) => [name, name.toLowerCase()].map((as) => [as, value])));
}

/** As everywhere in Hangar Gate, a private address is dialled directly. Behind some proxies no public name resolves. */
async function companyProxyVariables(registry: PackageRegistry): Promise<Variables> {
  const { HTTPS_PROXY, NO_PROXY, [PROXY_VARIABLES.username]: user, [PROXY_VARIABLES.password]: password } = process.env;
  if (!HTTPS_PROXY) return {};
  const proxy = new URL(HTTPS_PROXY);
  if (user) {
    proxy.username = encodeURIComponent(user.trim());
    proxy.password = encodeURIComponent(password?.replace(/\r?\n$/, "") ?? "");
  }
  const direct = NO_PROXY ? [NO_PROXY] : [];
  for (const host of originsOf(registry).map(hostOf))
    if (!(await systemResolve(host).catch(() => [])).every(isPublicAddress)) direct.push(host);
  return proxyVariables(proxy.href, direct);
}

/** uv trusts only what is in its file, so the usual authorities go in too. */
function trustVariables(ca: string, home: string): Variables {
  const file = join(home, "ca.pem");
  writeFileSync(file, [...rootCertificates, ca].join("\n"));
  return { NODE_EXTRA_CA_CERTS: file, SSL_CERT_FILE: file };
}

/** The base image's variables, with a folder that can be written. The server runs on the image's own Python. */
export function baseEnvironment(home: string): Variables {
  return { ...(process.env as Variables), HOME: home, TMPDIR: home, UV_PYTHON_DOWNLOADS: "never" };
}

/** The same, with the way to the registry. */
export async function registryEnvironment(
  registry: PackageRegistry,
  { ca, egressProxy }: RegistrySettings,
  home: string,
): Promise<Variables> {
  return {
    ...baseEnvironment(home),
    ...(ca && trustVariables(ca, home)),
    ...(egressProxy ? proxyVariables(egressProxy, []) : await companyProxyVariables(registry)),
  };
}
