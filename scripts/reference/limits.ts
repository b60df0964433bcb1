import { globSync, readFileSync } from "node:fs";
import { ROOT } from "../bundle.ts";
import { escaped, type Page, table } from "./markdown.ts";

/** A file belongs to the first section with a prefix of its path. */
const SECTIONS: [title: string, ...prefixes: string[]][] = [
  ["The egress proxy", "gateway/egress-proxy/"],
  ["An MCPGateway", "gateway/aggregator/", "lib/channel/catalog", "lib/mcp/client/client"],
  ["The broker", "control/broker/", "lib/broker/", "gateway/transport/broker-", "lib/channel/service-"],
  ["Tokens and issuers", "lib/auth/", "lib/net/fetch-json"],
  [
    "Records, export and the call index",
    "lib/record/",
    "lib/export/",
    "lib/log-limit",
    "gateway/audit/",
    "control/call-index/",
  ],
  ["Approvals", "control/approvals/", "gateway/approvals/", "operator/approvals/", "lib/channel/approvals"],
  ["Packages", "lib/packages/", "operator/packages/", "operator/manifests/lock-", "lib/channel/package-"],
  ["Policies", "policy/", "crds/"],
  ["A sidecar", "gateway/", "lib/"],
  ["The operator, its API and the console", "operator/", "control/"],
  ["The command", "cli/"],
];

const TAGGED = /@limit\s([^]*?)\*\/\s*(?:(?:export )?const (\w+)(?:: number)? = ([\d_.* ]+);)?/g;

type Scale = [size: number, name: string][];
const TIME: Scale = [
  [86_400_000, "d"],
  [3_600_000, "h"],
  [60_000, "min"],
  [1000, "s"],
  [1, "ms"],
];
const BYTES: Scale = [
  [2 ** 30, "GiB"],
  [2 ** 20, "MiB"],
  [2 ** 10, "KiB"],
  [1, "bytes"],
];
/** By a word of the constant's name. */
const UNITS: Record<string, [factor: number, scale: Scale]> = {
  MS: [1, TIME],
  SECONDS: [1000, TIME],
  MINUTES: [60_000, TIME],
  DAYS: [86_400_000, TIME],
  BYTES: [1, BYTES],
  MIB: [2 ** 20, BYTES],
};

/** `expression` is a product of numbers and powers. */
export function shownLimit(name: string, expression: string): string {
  const powers = expression.replace(/[_ ]/g, "").replaceAll("**", "^").split("*");
  const product = powers.reduce(
    (all, power) =>
      all *
      power
        .split("^")
        .map(Number)
        .reduce((base, times) => base ** times),
    1,
  );
  const [factor, scale] = name.split("_").flatMap((word) => (UNITS[word] ? [UNITS[word]] : []))[0] ?? [1, []];
  const value = product * factor;
  const [size, unit] = scale.find(([step]) => value % step === 0) ?? [1, ""];
  return `${(value / size).toLocaleString("en")} ${unit}`.trim();
}

function rowsOf(file: string): string[][] {
  return [...readFileSync(`${ROOT}/${file}`, "utf8").matchAll(TAGGED)].map(([, text = "", name, expression]) => {
    if (!name || !expression) throw new Error(`${file}: @limit must stand on a constant that is a product of numbers`);
    return [shownLimit(name, expression), escaped(text.replace(/^\s*\*/gm, ""))];
  });
}

export function limitsPage(): Page {
  const patterns = SECTIONS.flatMap(([, ...prefixes]) => prefixes.map((prefix) => `${prefix}**/*.{ts,tsx}`));
  const files = Map.groupBy(globSync(patterns, { cwd: ROOT }).sort(), (file) =>
    SECTIONS.find(([, ...prefixes]) => prefixes.some((prefix) => file.startsWith(prefix))),
  );
  const blocks = SECTIONS.flatMap((section) => {
    const rows = (files.get(section) ?? []).flatMap(rowsOf);
    return rows.length > 0 ? [`## ${section[0]}`, table(["Limit", "Of"], rows)] : [];
  });
  return { name: "limits", title: "Fixed limits", source: "the constants that are tagged @limit", blocks };
}
