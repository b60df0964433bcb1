import { readFileSync } from "node:fs";
import { join } from "node:path";
import { inheritedVariables } from "../plan/inherited.ts";

/** What tells npm and uv where the registry is, and how to reach it. */
const MANAGER_SETTINGS =
  /^(npm_config_|NPM_(AUTH_)?TOKEN$|NODE_AUTH_TOKEN$|UV_|XDG_|SSL_CERT_|NODE_EXTRA_CA_CERTS$|(https?|all|no)_proxy$)/i;

/** The lines that are no comments. None if the file cannot be read, which npm passes over too. */
export function npmrcLines(file: string): string[] {
  try {
    return readFileSync(file, "utf8")
      .split("\n")
      .filter((line) => !/^\s*[;#]/.test(line));
  } catch {
    return [];
  }
}

/** What npm and uv get of this command's environment: their settings, and the variables that the user's .npmrc names. */
export function managerEnvironment(): Record<string, string> {
  const { npm_config_userconfig, NPM_CONFIG_USERCONFIG, HOME } = process.env;
  const npmrc = npm_config_userconfig ?? NPM_CONFIG_USERCONFIG ?? (HOME && join(HOME, ".npmrc"));
  const names = (npmrc ? npmrcLines(npmrc) : []).flatMap((line) => line.match(/(?<=\$\{)\w+/g) ?? []);
  return { ...inheritedVariables(MANAGER_SETTINGS), ...inheritedVariables(new RegExp(`^(${names.join("|")})$`)) };
}
