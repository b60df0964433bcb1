import type { ServerSpec } from "../../crds/server.ts";

/** What `stdio-host.js install <hostDirectory>` leaves there. The names are the same on every architecture. */
export const HOST_FILES = {
  loader: "loader",
  libraries: "lib",
  shell: "sh",
  env: "env",
  perl: "perl",
  node: "node",
  script: "start.sh",
  program: "host.mjs",
  /** Only in the pods of packages. */
  packageInstaller: "package-installer.mjs",
} as const;

/** What the starter of a server's processes knows of its `userSecrets`. */
export interface UserSecrets {
  names: string[];
  noFileOrCommandTools: boolean;
}

export function userSecretsOf({ userSecrets, noFileOrCommandTools = false }: ServerSpec): UserSecrets | undefined {
  return userSecrets && { names: userSecrets.map(({ env }) => env), noFileOrCommandTools };
}

/** Comes before the socket's path, with `UserSecrets` as JSON. Each connection then begins with a `HostRequest` line. */
export const USER_SECRETS_FLAG = "--user-secrets=";

/** The answer to `check` is JSON with a `refusal`, if there is one. After any other line come the server's bytes. */
export type HostRequest = { check: true } | { secrets?: Record<string, string> };

/** Runs the package installer in any image. Its arguments follow. */
export function packageInstallerCommand(hostDirectory: string): string[] {
  const at = (file: keyof typeof HOST_FILES): string => `${hostDirectory}/${HOST_FILES[file]}`;
  return [
    at("loader"),
    "--library-path",
    at("libraries"),
    at("node"),
    "--openssl-config=/dev/null",
    at("packageInstaller"),
  ];
}

/** The command line of a stdio server's container. It needs nothing from the image, and `args` may follow it. */
export function stdioHostCommand(
  hostDirectory: string,
  socketPath: string,
  command: string[],
  userSecrets?: UserSecrets,
): string[] {
  const at = (file: keyof typeof HOST_FILES): string => `${hostDirectory}/${HOST_FILES[file]}`;
  const flags = userSecrets ? [USER_SECRETS_FLAG + JSON.stringify(userSecrets)] : [];
  return [at("loader"), "--library-path", at("libraries"), at("shell"), at("script"), ...flags, socketPath, ...command];
}
