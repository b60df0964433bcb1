import { join } from "node:path";
import { ECOSYSTEMS } from "../../../crds/package-ref.ts";
import { GATEWAY_PORTS } from "../../../crds/transport.ts";
import { serverIdIn } from "../../flags.ts";
import { pathOf } from "../../run/addresses.ts";
import { LOOPBACK } from "../../run/listen.ts";
import type { Imported, Outcome } from "../convert.ts";
import { GATEWAY_NAME } from "../names.ts";
import { REGISTRY_VARIABLES, type Registries } from "../lookup/versions.ts";
import { isLoopback } from "../remote.ts";
import { secretPart, shownName } from "../sensitive.ts";
import { FOLDER } from "./files.ts";

const CLIENT_FILES: [client: string, path: RegExp][] = [
  ["codex", /\.toml$/i],
  ["claude-desktop", /claude_desktop_config\.json$/],
  ["claude-code", /\.(mcp|claude)\.json$/],
  ["vscode", /\.vscode|settings\.json$|Code[\\/]User/],
];

function secretNotes({ references: { secretName, values } }: Imported, secretsFile?: string): string[] {
  if (values.size === 0) return [];
  if (secretsFile === undefined) return [`it needs the Secret ${secretName}, with ${[...values.keys()].join(", ")}`];
  const names = (variables: string[]): string => [...new Set(variables)].map(shownName).join(", ");
  const taken = names([...values.values()].flatMap((one) => (one.value === undefined ? [] : one.taken)));
  const missing = [...values].filter(([, { value, isOptional }]) => value === undefined && !isOptional);
  return [
    ...(taken ? [`its Secret has the value of ${taken} from your environment`] : []),
    ...missing.map(
      ([key, { unset }]) => `${names(unset)} is not set; before you run it, fill in ${key} in ${secretsFile}`,
    ),
  ];
}

/** What was not carried over, by server. */
export function noteLines(outcomes: Outcome[], secretsFile?: string): string[] {
  return outcomes.flatMap(({ name, entry, imported }) => {
    const notes = imported
      ? [...new Set(entry.notes), ...secretNotes(imported, secretsFile)]
      : [`left out: ${entry.leftOut}`];
    return notes.length > 0 ? [`${name.slice(0, 80)}:`, ...notes.map((note) => `  - ${note}`)] : [];
  });
}

function shellWord(word: string): string {
  return /^[\w./:@=+-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}

/** The two commands that follow `--out`. */
export function nextCommands(
  folder: string,
  servers: Imported[],
  { files, namespace = "default", registries }: { files: string[]; namespace?: string; registries: Registries },
): string[] {
  const endpoints = servers.flatMap(({ server: { spec } }) =>
    typeof spec.endpoint === "string" ? [new URL(spec.endpoint)] : [],
  );
  const trust = endpoints.some(isLoopback) ? ["--trust-network", "127.0.0.0/8", "--trust-network", "::1/128"] : [];
  // A registry's URL may hold a credential.
  const settings = ECOSYSTEMS.flatMap((ecosystem) => {
    const url = registries[ecosystem];
    return url === undefined ? [] : `${REGISTRY_VARIABLES[ecosystem]}=${secretPart(url) ? "URL" : shellWord(url)}`;
  });
  const [client = "cursor"] = CLIENT_FILES.find(([, path]) => path.test(files[0] ?? "")) ?? [];
  const path = pathOf({ section: "gateways", id: serverIdIn(namespace, GATEWAY_NAME) });
  const url = `http://${LOOPBACK}:${GATEWAY_PORTS.mcp}${path}`;
  return [
    [...settings, "hangar run -f", shellWord(folder), ...trust].join(" "),
    `hangar client-config --client ${client} --key-file ${shellWord(join(folder, FOLDER.key))} ${url}`,
  ];
}
