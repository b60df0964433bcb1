import { homedir } from "node:os";
import { basename, sep } from "node:path";

/** `${NAME}` and `${env:NAME}`, or a value that the editor asks for or holds. Each may have a `:-default`. */
const VARIABLE =
  /\$\{(?:(?:env:)?([A-Za-z_]\w{0,127})|(?:input|config|command|workspaceFolder):([\w.-]{1,128}))(?::-([^}]{0,4096}))?\}/g;

export interface Variable {
  /** The environment variable that gives its value. */
  name: string;
  fallback?: string;
}

/** Upper-case letters, digits and underscores. */
export function variableName(text: string): string {
  return text
    .replace(/[^A-Za-z0-9]+/g, "_")
    .replace(/^_|_$/g, "")
    .toUpperCase();
}

/** Gives the text with each variable replaced, except those for which `valueOf` gives nothing. */
export function substitute(text: string, valueOf: (variable: Variable) => string | undefined): string {
  return text.replace(
    VARIABLE,
    (whole, name: string | undefined, input: string, fallback?: string) =>
      valueOf({ name: name ?? `INPUT_${variableName(input)}`, fallback }) ?? whole,
  );
}

export function variablesIn(text: string): Variable[] {
  const found: Variable[] = [];
  substitute(text, (variable) => void found.push(variable));
  return found;
}

/** Replaces the variables that name a folder, which are no secrets. */
export function withFolders(text: string, folder: string): string {
  const folders = new Map<string, string>([
    ...["workspaceFolder", "workspaceRoot", "CLAUDE_PROJECT_DIR", "PWD"].map((name) => [name, folder] as const),
    ...["userHome", "HOME", "USERPROFILE"].map((name) => [name, homedir()] as const),
    ["workspaceFolderBasename", basename(folder)],
    ["pathSeparator", sep],
  ]);
  return substitute(text.replaceAll("${/}", sep), ({ name }) => folders.get(name));
}
