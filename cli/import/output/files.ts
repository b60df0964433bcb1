import { randomBytes } from "node:crypto";
import { lstatSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { messageOf } from "../../../lib/logger.ts";
import { CommandError } from "../../command.ts";
import type { Imported } from "../convert.ts";
import { gatewayText, secretsText, serversText } from "./manifests.ts";

export interface NewFile {
  path: string;
  text: string;
  isPrivate?: boolean;
}

/** The files of `--out`. `kubectl apply -f` does not look into a subfolder, while `hangar run` does. */
export const FOLDER = {
  ignore: ".gitignore",
  key: "api-key",
  secrets: "secrets.yaml",
  gateway: "gateway.yaml",
  servers: "servers.yaml",
  local: join("local", "servers.yaml"),
};

/** A link counts, even one that leads nowhere. */
export function refuseExisting(paths: string[]): void {
  for (const path of paths) {
    try {
      if (!lstatSync(path, { throwIfNoEntry: false })) continue;
    } catch (error) {
      throw new CommandError(`cannot write ${path}: ${messageOf(error)}`);
    }
    throw new CommandError(`${path} exists, and import overwrites nothing; remove it, or choose another place`);
  }
}

/** Writes all of the files or none, and never over a file or through a link. */
export function writeNew(files: NewFile[]): void {
  const written: string[] = [];
  for (const { path, text, isPrivate } of files) {
    try {
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, text, { flag: "wx", mode: isPrivate ? 0o600 : 0o666 });
      written.push(path);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).syscall === "write") written.push(path);
      for (const done of written) rmSync(done, { force: true });
      throw new CommandError(`cannot write ${path}: ${messageOf(error)}`);
    }
  }
}

export function folderFiles(folder: string, servers: Imported[], namespace: string | undefined): NewFile[] {
  const key = randomBytes(32).toString("base64url");
  const hasSecrets = servers.some(({ references }) => references.values.size > 0);
  const files: NewFile[] = [
    { path: FOLDER.ignore, text: `/${FOLDER.key}\n/${FOLDER.secrets}\n` },
    { path: FOLDER.key, text: `${key}\n`, isPrivate: true },
    { path: FOLDER.secrets, text: hasSecrets ? secretsText(servers, namespace) : "", isPrivate: true },
    { path: FOLDER.gateway, text: gatewayText(namespace, key) },
    { path: FOLDER.servers, text: serversText(servers.filter(({ isLocal }) => !isLocal)) },
    { path: FOLDER.local, text: serversText(servers.filter(({ isLocal }) => isLocal)) },
  ];
  return files.filter(({ text }) => text !== "").map((file) => ({ ...file, path: join(folder, file.path) }));
}
