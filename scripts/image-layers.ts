import { chmodSync, copyFileSync, mkdirSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { linkageOf, SYSTEM_PROGRAMS } from "../gateway/stdio-host/libraries.ts";
import { bundle } from "./bundle.ts";

export const USER_ID = 65532;

/** This machine's Node, the programs that the stdio host starts through, and their libraries. */
export function stageRuntime(root: string): void {
  const copy = (from: string, to = from): void => {
    mkdirSync(join(root, dirname(to)), { recursive: true });
    copyFileSync(from, join(root, to));
    chmodSync(join(root, to), 0o755);
  };
  const programs = Object.values(SYSTEM_PROGRAMS);
  const { loader, libraries } = linkageOf([process.execPath, ...programs]);
  // The image has no ld.so.cache, and the loader looks beside libc without one.
  const libraryDirectory = dirname(libraries.find((library) => basename(library) === "libc.so.6") ?? loader);
  for (const library of libraries) copy(library, join(libraryDirectory, basename(library)));
  for (const program of [loader, ...programs]) copy(program);
  copy(process.execPath, "/usr/local/bin/node");

  for (const directory of ["etc", "tmp"]) mkdirSync(join(root, directory));
  chmodSync(join(root, "tmp"), 0o1777);
  writeFileSync(join(root, "etc/passwd"), `hangar:x:${USER_ID}:${USER_ID}::/nonexistent:/sbin/nologin\n`);
  writeFileSync(join(root, "etc/group"), `hangar:x:${USER_ID}:\n`);
  writeFileSync(join(root, "etc/nsswitch.conf"), "hosts: files dns\n");
}

/** What the image has in /app. */
export async function stageApp(app: string): Promise<void> {
  const programs = [
    "operator",
    "gateway",
    "egress-proxy",
    "broker",
    "call-index",
    "stdio-host",
    "package-installer",
  ] as const;
  await Promise.all(programs.map((program) => bundle(program, app)));
  writeFileSync(join(app, "package.json"), '{"type": "module"}\n');
}
