import { hash } from "node:crypto";
import { EnvHttpProxyAgent, fetch, type Response } from "undici";
import { isRecord } from "../../../crds/schema.ts";
import { isLoopback } from "../remote.ts";
import { splitAt } from "../unwrap/words.ts";

export interface ImageFacts {
  digest: string;
  entrypoint: string[];
  cmd: string[];
}

const MAX_BYTES = 4 * 1024 * 1024;
const ACCEPT = [
  "application/vnd.oci.image.index.v1+json",
  "application/vnd.oci.image.manifest.v1+json",
  "application/vnd.docker.distribution.manifest.list.v2+json",
  "application/vnd.docker.distribution.manifest.v2+json",
].join(", ");

/** The repository's URL and the tag or digest, as docker reads a reference. */
export function imageAddress(image: string): { base: string; reference: string } {
  const [named, digest] = splitAt(image, "@");
  const [, path = named, tag = "latest"] = /^(.*):([^:/]+)$/.exec(named) ?? [];
  const [first, rest] = splitAt(path, "/");
  const [host, repository] = rest && /[.:]|^localhost$/.test(first) ? [first, rest] : ["docker.io", path];
  const url = new URL(
    host === "docker.io"
      ? `https://registry-1.docker.io/v2/${repository.includes("/") ? "" : "library/"}${repository}`
      : `https://${host}/v2/${repository}`,
  );
  return { base: isLoopback(url) ? url.href.replace("https:", "http:") : url.href, reference: digest ?? tag };
}

const objectIn = (value: unknown): Record<string, unknown> => (isRecord(value) ? value : {});
const wordsIn = (value: unknown): string[] => (Array.isArray(value) ? value.map(String) : []);

/** Reads a public image's digest and command by the OCI distribution API. No layer is fetched. */
export async function imageFacts(image: string, signal: AbortSignal): Promise<ImageFacts> {
  const { base, reference } = imageAddress(image);
  const dispatcher = new EnvHttpProxyAgent({ maxResponseSize: MAX_BYTES });
  const headers: Record<string, string> = { accept: ACCEPT, "accept-encoding": "identity" };
  const get = (url: string | URL): Promise<Response> =>
    fetch(url, { dispatcher, signal, headers }).catch(() => {
      throw signal.aborted ? signal.reason : new Error("its registry cannot be reached");
    });
  const read = async (response: Response): Promise<{ json: Record<string, unknown>; digest: string }> => {
    if (!response.ok) throw new Error(`its registry answered HTTP ${response.status}`);
    try {
      const bytes = Buffer.from(await response.arrayBuffer());
      return { json: objectIn(JSON.parse(bytes.toString())), digest: `sha256:${hash("sha256", bytes)}` };
    } catch {
      throw new Error("its registry's answer cannot be read");
    }
  };
  const readPart = async (kind: string, descriptor: unknown): Promise<Record<string, unknown>> => {
    const wanted = String(objectIn(descriptor).digest);
    if (!/^sha256:[0-9a-f]{64}$/.test(wanted)) throw new Error("it is not an image for Linux");
    const { json, digest } = await read(await get(`${base}/${kind}/${wanted}`));
    if (digest !== wanted) throw new Error("its registry's answer does not match its digest");
    return json;
  };

  try {
    let response = await get(`${base}/manifests/${reference}`);
    // Public registries give anyone a token.
    const challenge = response.headers.get("www-authenticate") ?? "";
    const { realm = "", ...query } = Object.fromEntries(
      [...challenge.matchAll(/(\w+)="([^"]*)"/g)].map(([, name = "", value = ""]) => [name, value] as const),
    );
    if (response.status === 401 && /^bearer /i.test(challenge) && realm.startsWith(new URL(base).protocol)) {
      const { json } = await read(await get(`${realm}?${new URLSearchParams(query).toString()}`));
      headers.authorization = `Bearer ${String(json.token ?? json.access_token)}`;
      response = await get(`${base}/manifests/${reference}`);
    }
    const { json: top, digest } = await read(response);
    const isLinux = (item: unknown): boolean => objectIn(objectIn(item).platform).os === "linux";
    const manifest = Array.isArray(top.manifests) ? await readPart("manifests", top.manifests.find(isLinux)) : top;
    const config = objectIn((await readPart("blobs", manifest.config)).config);
    return { digest, entrypoint: wordsIn(config.Entrypoint), cmd: wordsIn(config.Cmd) };
  } finally {
    await dispatcher.destroy();
  }
}
