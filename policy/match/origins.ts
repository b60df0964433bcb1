import { globList } from "./glob.ts";

// Images and URLs are compared part by part, so that a `*` in one part cannot reach into another.

const ANY = "*";
const DOCKER_HUB = "docker.io";
const DOCKER_HUB_NAMES = [DOCKER_HUB, "index.docker.io", "registry-1.docker.io"];
const HOST = /^((\*\.)?[a-z0-9-]+(\.[a-z0-9-]+)*|\[[0-9a-f:]+\])(:[0-9]{1,5})?$/;
const REPOSITORY =
  /^(?<path>[a-z0-9*][a-z0-9*._-]*(\/[a-z0-9*][a-z0-9*._-]*)*)(:(?<tag>[\w*][\w*.-]*))?(@(?<digest>sha(256|512):[0-9a-f]{64,128}))?$/;
/** What a server may read as a separator or as `..`, though a URL parser does not. */
const AMBIGUOUS_PATH = /%(2e|2f|5c|25|00)|\.\.(;|%)/i;

interface Image {
  host: string;
  path: string;
  tag?: string;
  digest?: string;
}

/** Only `*` is special. */
export function fits(pattern: string, text: string): boolean {
  return globList([pattern.replaceAll("[", "[[]")])(text) !== undefined;
}

/** As container runtimes read a reference: its first part is a registry only if it looks like a host. */
function parseImage(reference: string): Image | undefined {
  const [first = "", ...others] = reference.split("/");
  const hasHost = others.length > 0 && /[.:A-Z]|^localhost$/.test(first);
  const host = hasHost ? first.toLowerCase() : DOCKER_HUB;
  const { path, tag, digest } = REPOSITORY.exec(hasHost ? others.join("/") : reference)?.groups ?? {};
  if (path === undefined || !HOST.test(host)) return undefined;
  if (!DOCKER_HUB_NAMES.includes(host)) return { host, path, tag, digest };
  return { host: DOCKER_HUB, path: path.includes("/") || path === ANY ? path : `library/${path}`, tag, digest };
}

function parseEndpoint(text: string): URL | undefined {
  const url = URL.parse(text);
  return url && /^https?:$/.test(url.protocol) && !url.username && !url.password ? url : undefined;
}

export function imageEntryProblem(entry: string): string | undefined {
  if (entry === ANY) return undefined;
  // With no slash, a registry's name would be read as an image on Docker Hub.
  const isBareRegistry = !entry.includes("/") && /^[^:@]*\.|^localhost\b/.test(entry);
  if (!isBareRegistry && parseImage(entry)) return undefined;
  return "write an image, such as registry.example/team/files, or all of a registry, such as registry.example/*";
}

export function endpointEntryProblem(entry: string): string | undefined {
  if (entry === ANY || (/^https?:\/\/[^\s?#\\]+$/i.test(entry) && HOST.test(parseEndpoint(entry)?.host ?? "")))
    return undefined;
  return "write a URL with no credentials or query, such as https://mcp.example/mcp, https://mcp.example/team/* or https://*.example";
}

export function isImageListed(entries: readonly string[], reference: string): boolean {
  const image = reference.includes(ANY) ? undefined : parseImage(reference);
  return entries.some((entry) => {
    if (entry === ANY) return true;
    const listed = parseImage(entry);
    if (!image || !listed || !fits(listed.host, image.host) || !fits(listed.path, image.path)) return false;
    if (listed.digest) return listed.digest === image.digest;
    // Beside a digest a tag is ignored, so it proves nothing.
    return (listed.tag ?? ANY) === ANY || (!image.digest && fits(listed.tag ?? ANY, image.tag ?? "latest"));
  });
}

/** The URL is parsed as it is for a request, so `..` is resolved and a default port is dropped. */
export function isEndpointListed(entries: readonly string[], endpoint: string): boolean {
  const url = parseEndpoint(endpoint);
  return entries.some((entry) => {
    if (entry === ANY) return true;
    const listed = parseEndpoint(entry);
    if (!url || !listed || listed.protocol !== url.protocol || listed.port !== url.port) return false;
    if (!fits(listed.hostname, url.hostname)) return false;
    if (["/", "/*", url.pathname].includes(listed.pathname)) return true;
    return !AMBIGUOUS_PATH.test(url.pathname) && fits(listed.pathname, url.pathname);
  });
}
