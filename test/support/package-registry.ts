import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { basename, delimiter, dirname, join } from "node:path";
import { condaPackage } from "./conda.ts";

export const uv = condaPackage("uv", "0.12.21");

/** The project's own install, and that of the compatibility suite. */
const INSTALLS = ["../..", "../compat/published"].map((path) => join(import.meta.dirname, path));

const digest = (algorithm: string, bytes: Buffer, encoding: "hex" | "base64") =>
  createHash(algorithm).update(bytes).digest(encoding);

/** As Node finds a dependency. */
function installedFolder(name: string, from: string): string | undefined {
  const folder = join(from, "node_modules", name);
  if (existsSync(folder)) return folder;
  return INSTALLS.includes(from) || from === "/" ? undefined : installedFolder(name, dirname(from));
}

const tarOf = (folder: string, isBundled: boolean) =>
  execFileSync(
    "tar",
    [
      "-c",
      "--use-compress-program=gzip -1n",
      ...(isBundled ? [] : ["--exclude=./node_modules"]),
      "--hard-dereference",
      "--transform=s,^\\.,package,",
      "-C",
      folder,
      ".",
    ],
    { maxBuffer: 2 ** 28 },
  );

const BUILD_WHEEL = `
import io, json, sys, zipfile
out = io.BytesIO()
with zipfile.ZipFile(out, "w") as wheel:
    for name, text in json.load(sys.stdin).items(): wheel.writestr(name, text)
sys.stdout.buffer.write(out.getvalue())`;

interface Wheel {
  files: Record<string, string>;
  /** By program, its `module:function`. */
  scripts?: Record<string, string>;
  requires?: string[];
}

/** An npm registry at `npm` and a PyPI index at `pypi`, for the real npm and uv. `close` ends it. */
export async function startPackageRegistry({ host = "127.0.0.1", port = 0 } = {}) {
  const scratch = mkdtempSync(join(tmpdir(), "hangar-registry-"));
  /** By package and version, its manifest. */
  const npmVersions = new Map<string, Map<string, any>>();
  /** By project, its files' names and hashes. */
  const pypiFiles = new Map<string, { filename: string; hashes: { sha256: string } }[]>();
  /** By name. A test may replace one, as a registry that was broken into would. */
  const files = new Map<string, Buffer>();
  const requests: string[] = [];

  function documentAt(path: string, origin: string): [type: string, body: string | Buffer] | undefined {
    const [, section, rest = ""] = /^\/(\w+)\/(.*?)\/?$/.exec(path) ?? [];
    const file = files.get(basename(rest));
    if (file) return ["application/octet-stream", file];
    const projectFiles = section === "simple" && pypiFiles.get(rest);
    if (projectFiles) {
      const links = projectFiles.map((one) => ({ ...one, url: `${origin}/files/${one.filename}` }));
      const versions = [...new Set(links.map(({ filename }) => filename.replace(".tar.gz", "").split("-")[1]))];
      const page = { meta: { "api-version": "1.1" }, name: rest, versions, files: links };
      return ["application/vnd.pypi.simple.v1+json", JSON.stringify(page)];
    }
    const published = section === "npm" && npmVersions.get(rest);
    if (!published) return undefined;
    const versions = [...published].map(([version, { file: name, integrity, ...manifest }]) => [
      version,
      { ...manifest, dist: { integrity, tarball: `${origin}/npm/${rest}/-/${name}` } },
    ]);
    const packument = {
      name: rest,
      "dist-tags": { latest: versions.at(-1)![0] },
      versions: Object.fromEntries(versions),
    };
    return ["application/json", JSON.stringify(packument)];
  }

  const server = createServer((request, response) => {
    const path = decodeURIComponent(request.url!);
    requests.push(path);
    const [type, body] = documentAt(path, `http://${request.headers.host}`) ?? [];
    response.writeHead(body ? 200 : 404, {
      "content-type": type ?? "application/json",
      "content-length": Buffer.byteLength(body ?? "{}"),
    });
    response.end(body ?? "{}");
  });
  await once(server.listen(port, host), "listening");
  const origin = `http://${host}:${(server.address() as AddressInfo).port}`;

  /** Gives the name of the archive, or nothing if that version is there already. */
  function publishFolder(folder: string) {
    const manifest = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
    const { name, version } = manifest;
    if (!npmVersions.has(name)) npmVersions.set(name, new Map());
    if (npmVersions.get(name)!.has(version)) return undefined;
    const [file, bytes] = [
      `${name.replace(/\W/g, "_")}-${version}.tgz`,
      tarOf(folder, "bundleDependencies" in manifest),
    ];
    files.set(file, bytes);
    npmVersions
      .get(name)!
      .set(version, { ...manifest, file, integrity: `sha512-${digest("sha512", bytes, "base64")}` });
    return file;
  }

  function mirrorFolder(folder: string) {
    const manifest = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
    if (publishFolder(folder))
      for (const name of Object.keys({
        ...manifest.dependencies,
        ...manifest.peerDependencies,
        ...manifest.optionalDependencies,
      })) {
        const found =
          !manifest.peerDependenciesMeta?.[name]?.optional || manifest.dependencies?.[name]
            ? installedFolder(name, folder)
            : undefined;
        if (found) mirrorFolder(found);
      }
    return `${manifest.name}@${manifest.version}`;
  }

  function publishPypiFile(project: string, filename: string, bytes: Buffer) {
    files.set(filename, bytes);
    pypiFiles.set(project, [
      ...(pypiFiles.get(project) ?? []),
      { filename, hashes: { sha256: digest("sha256", bytes, "hex") } },
    ]);
    return filename;
  }

  return {
    npm: `${origin}/npm/`,
    pypi: `${origin}/simple/`,
    files,
    requests,
    pypiFiles,
    publishPypiFile,

    /** Points npm and uv here, with empty caches and none of the user's settings. `uvFolder` is from `uv.install()`. */
    env: (uvFolder?: string) => ({
      PATH: [dirname(process.execPath), uvFolder ?? [], process.env.PATH!].flat().join(delimiter),
      npm_config_registry: `${origin}/npm/`,
      npm_config_cache: mkdtempSync(join(scratch, "npm-")),
      npm_config_userconfig: join(scratch, "no-npmrc"),
      UV_DEFAULT_INDEX: `${origin}/simple/`,
      UV_CACHE_DIR: mkdtempSync(join(scratch, "uv-")),
      UV_NO_CONFIG: "1",
      UV_PYTHON_DOWNLOADS: "never",
    }),

    /** Publishes a package that is installed here, with all that it needs. Gives `name@version`. */
    mirror: (name: string) => mirrorFolder(INSTALLS.map((root) => installedFolder(name, root)).find(Boolean)!),

    /** Gives the name of the archive. */
    publishNpm(manifest: object, contents: Record<string, string> = {}) {
      const folder = mkdtempSync(join(scratch, "package-"));
      for (const [name, text] of Object.entries({ ...contents, "package.json": JSON.stringify(manifest) })) {
        mkdirSync(dirname(join(folder, name)), { recursive: true });
        writeFileSync(join(folder, name), text);
      }
      return publishFolder(folder)!;
    },

    /** Builds a wheel, and gives its name. */
    publishWheel(name: string, version: string, { files: modules, scripts = {}, requires = [] }: Wheel) {
      const stem = `${name.replaceAll("-", "_")}-${version}`;
      const lines = (all: string[]) => `${all.join("\n")}\n`;
      const contents: Record<string, string> = {
        ...modules,
        [`${stem}.dist-info/METADATA`]: lines([
          "Metadata-Version: 2.1",
          `Name: ${name}`,
          `Version: ${version}`,
          ...requires.map((one) => `Requires-Dist: ${one}`),
        ]),
        [`${stem}.dist-info/WHEEL`]: lines(["Wheel-Version: 1.0", "Root-Is-Purelib: true", "Tag: py3-none-any"]),
        [`${stem}.dist-info/entry_points.txt`]: lines([
          "[console_scripts]",
          ...Object.entries(scripts).map((script) => script.join(" = ")),
        ]),
      };
      const record = `${stem}.dist-info/RECORD`;
      contents[record] = lines([...Object.keys(contents), record].map((path) => `${path},,`));
      return publishPypiFile(
        name,
        `${stem}-py3-none-any.whl`,
        execFileSync("python3", ["-c", BUILD_WHEEL], { input: JSON.stringify(contents) }),
      );
    },

    async close() {
      server.closeAllConnections();
      await new Promise((resolve) => server.close(resolve));
      rmSync(scratch, { recursive: true, force: true });
    },
  };
}
