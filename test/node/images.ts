import { cpSync, mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { build } from "esbuild";
import { REQUIRE, ROOT } from "../../scripts/bundle.ts";
import { stageRuntime } from "../../scripts/image-layers.ts";
import { onPath } from "../compat/install.ts";
import { packageProgram } from "../support/programs.ts";
import { testcluster } from "./tools.ts";

export const SERVERS_IMAGE = "localhost/mcp-servers:test";
export const BUSYBOX_IMAGE = "localhost/busybox:test";
export const NPM_IMAGE = "localhost/node-npm:test";

/** The product's archive, and the official servers, bundled, on the same layer of Node. */
export async function loadImages() {
  await testcluster(["load", join(ROOT, "dist/hangar-gate.tar")]);

  const scratch = mkdtempSync(join(tmpdir(), "hangar-servers-"));
  const [runtime, servers] = [join(scratch, "runtime"), join(scratch, "servers")];
  try {
    stageRuntime(runtime);
    await build({
      entryPoints: { files: packageProgram("server-filesystem"), everything: packageProgram("server-everything") },
      outdir: join(servers, "srv/bin"),
      bundle: true,
      minify: true,
      platform: "node",
      format: "esm",
      banner: { js: REQUIRE },
    });
    writeFileSync(join(servers, "srv/package.json"), '{"type": "module"}');
    cpSync(join(dirname(packageProgram("server-everything")), "docs"), join(servers, "srv/docs"), { recursive: true });
    await testcluster(["image", SERVERS_IMAGE, `${runtime}:${servers}`]);
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

/** Stands in for Node's own image: this machine's Node and npm, and a shell. */
export async function loadBaseImage() {
  const scratch = mkdtempSync(join(tmpdir(), "hangar-base-"));
  const [runtime, npm] = [join(scratch, "runtime"), join(scratch, "npm")];
  try {
    stageRuntime(runtime);
    cpSync(join(realpathSync(onPath("npm")), "../.."), join(npm, "usr/local/lib/npm"), { recursive: true });
    for (const [link, target] of [
      ["usr/local/bin/npm", "../lib/npm/bin/npm-cli.js"],
      ["bin/sh", "dash"],
    ] as const) {
      mkdirSync(join(npm, dirname(link)), { recursive: true });
      symlinkSync(target, join(npm, link));
    }
    await testcluster(["image", NPM_IMAGE, `${runtime}:${npm}`]);
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}
