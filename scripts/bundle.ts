import { join } from "node:path";
import { build, type Plugin } from "esbuild";
import { consoleAssets } from "../control/console/app/assets.ts";
import { precompiledSchemas } from "./precompiled-schemas.ts";

export const ROOT = join(import.meta.dirname, "..");

/** Each becomes `dist/<name>.js`, which needs nothing from node_modules. */
export const PROGRAMS = {
  hangar: "cli/hangar.ts",
  cli: "cli/main.ts",
  broker: "control/broker/main.ts",
  "call-index": "control/call-index/main.ts",
  gateway: "gateway/sidecar/main.ts",
  "egress-proxy": "gateway/egress-proxy/main.ts",
  operator: "operator/main.ts",
  "package-installer": "control/package-installer/main.ts",
  "stdio-host": "gateway/stdio-host/main.ts",
};
export type Program = keyof typeof PROGRAMS;

/** Threads that a program starts from a file beside its own. */
const WORKERS: Partial<Record<Program, Record<string, string>>> = {
  cli: { "call-index-worker": "cli/run/call-index/worker.ts" },
};

/** Keeps the command out of its entry, which an old Node must be able to parse. */
const commandApart: Plugin = {
  name: "command-apart",
  setup: (bundler) => bundler.onResolve({ filter: /^\.\/main\.ts$/ }, () => ({ path: "./cli.js", external: true })),
};

/** Fails the build at an import that matches. */
function refusing(filter: RegExp, text: string): Plugin {
  return { name: "refusing", setup: (bundler) => bundler.onResolve({ filter }, () => ({ errors: [{ text }] })) };
}

const withoutKubernetes = refusing(/^@kubernetes\//, "only the operator may hold the Kubernetes client");
const withoutSdk = refusing(/^@modelcontextprotocol\//, "the sidecar takes only types from the SDK; use `import type`");

/**
 * Node loads its own copy of undici, which takes 1 MB, when something reads `WebSocket` of `node:http` or the global
 * `Headers`. An `import` reads every export, while `require` does not. The undici that we bundle reads `Headers` so that
 * its cookie functions accept that class, and the sidecar gives them only strings.
 */
const oneUndici: Plugin = {
  name: "one-undici",
  setup(bundler) {
    bundler.initialOptions.define = { "globalThis.Headers": "undefined" };
    bundler.onResolve({ filter: /^node:http$/ }, ({ path, kind }) =>
      kind === "import-statement" ? { path, namespace: "required" } : { path, external: true },
    );
    bundler.onLoad({ filter: /./, namespace: "required" }, ({ path }) => ({
      contents: `module.exports = require("${path}");`,
    }));
  },
};

/** A bundle has neither the console's source nor esbuild, so it carries the console ready made. */
const builtConsole: Plugin = {
  name: "built-console",
  setup: (bundler) =>
    bundler.onLoad({ filter: /console[\\/]app[\\/]assets\.ts$/ }, async () => ({
      contents: `export const consoleAssets = async () => new Map(${JSON.stringify([...(await consoleAssets())])});`,
    })),
};

// Bundled CommonJS packages still call require for Node's own modules.
export const REQUIRE =
  'import { createRequire as makeRequire } from "node:module"; const require = makeRequire(import.meta.url);';

export async function bundle(program: Program, directory = "dist"): Promise<void> {
  await build({
    absWorkingDir: ROOT,
    entryPoints: { [program]: PROGRAMS[program], ...WORKERS[program] },
    outdir: directory,
    bundle: true,
    platform: "node",
    format: "esm",
    minifyWhitespace: true,
    minifySyntax: true,
    // oidc-provider knows its models by the names of their classes.
    keepNames: program === "broker" || program === "cli",
    logLevel: "warning",
    // One letter outside ASCII, as in a licence's author, makes V8 hold the whole source at two bytes a character.
    legalComments: program === "operator" || program === "gateway" ? "linked" : "eof",
    ...(program === "hangar"
      ? { target: "node14.18", plugins: [commandApart] }
      : {
          target: "node24",
          banner: { js: REQUIRE },
          plugins: [
            builtConsole,
            ...(program === "operator" ? [] : [withoutKubernetes]),
            ...(program === "gateway" ? [precompiledSchemas, oneUndici, withoutSdk] : []),
          ],
        }),
  });
}
