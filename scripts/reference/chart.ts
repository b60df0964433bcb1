import { readFileSync } from "node:fs";
import { isMap, parse, parseDocument, type Scalar, type YAMLMap } from "yaml";
import { code, escaped, fenced, folded, link, type Page, table } from "./markdown.ts";
import { limitsOf, type Schema, typeOf } from "./schema.ts";

const CHART = "charts/hangar-gate";
const read = (file: string): string => readFileSync(new URL(`../../${CHART}/${file}`, import.meta.url), "utf8");

export interface ChartValue {
  path: string;
  description: string;
  schema: Schema;
  /** Absent for a group of values. */
  fallback?: unknown;
}

/** A value's description is the comment above it. A map that is written on one line is one value. */
export function chartValues(): ChartValue[] {
  const root = JSON.parse(read("values.schema.json")) as Schema;
  const resolved = (schema: Schema = {}): Schema => {
    const found = root.definitions?.[schema.$ref?.split("/").pop() ?? ""] ?? schema;
    return found.items ? { ...found, items: resolved(found.items) } : found;
  };
  const document = parseDocument(read("values.yaml"));
  const defaults = document.toJS() as Record<string, unknown>;
  const valuesIn = (map: YAMLMap, parent: Schema, given: unknown, prefix: string): ChartValue[] =>
    map.items.flatMap(({ key, value }, at) => {
      const { value: name, commentBefore } = key as Scalar<string>;
      const description = commentBefore ?? (at === 0 ? map.commentBefore : "") ?? "";
      const own = { path: prefix + name, description, schema: resolved(parent.properties?.[name]) };
      const fallback = (given as typeof defaults)[name];
      if (!isMap(value) || value.flow) return { ...own, fallback };
      return [own, ...valuesIn(value, own.schema, fallback, `${own.path}.`)];
    });
  return valuesIn(document.contents as YAMLMap, root, defaults, "");
}

function valueTable(values: ChartValue[]): string {
  const rows = values
    .filter(({ fallback, description }) => fallback !== undefined || description)
    .map(({ path, schema, fallback, description }) => [
      code(path),
      typeOf(schema).replace(/^map of .*/, "map"),
      fallback === undefined ? "" : code(fallback),
      limitsOf(schema),
      escaped(description),
    ]);
  return table(["Value", "Type", "Default", "Limits", "Description"], rows);
}

export function valuesPage(): Page {
  const groups = [...Map.groupBy(chartValues(), ({ path }) => path.split(".")[0]).values()];
  const sections = groups
    .filter((group) => group.length > 1)
    .flatMap(([top, ...values]) => [`## ${top!.path}`, escaped(top!.description), valueTable(values)]);
  const blocks = ["## General", valueTable(groups.filter((group) => group.length === 1).flat()), ...sections];
  return { name: "chart-values", title: "Chart values", source: `${CHART}/values.yaml and its schema`, blocks };
}

interface Alert {
  alert: string;
  expr: string;
  for?: string;
  labels: { severity: string };
  annotations: { summary: string; description: string };
}

/** Shows a template such as `{{ $labels.name }}` as `<name>`. */
const annotation = (text: string): string => escaped(text.replace(/\{\{ *\$(?:labels\.)?(\w+)[^}]*\}\}/g, "`<$1>`"));

export function alertsPage(): Page {
  const { groups } = parse(read("files/alerts.yaml")) as { groups: { rules: Alert[] }[] };
  const alerts = groups.flatMap(({ rules }) => rules).filter(({ alert }) => alert);
  const rows = alerts.map(({ alert, labels, annotations, for: after = "" }) => [
    link(alert, alert),
    labels.severity,
    after,
    annotation(annotations.summary),
  ]);
  const sections = alerts.flatMap(({ alert, expr, annotations: { summary, description } }) => [
    `## ${alert}`,
    `${annotation(summary)}. ${annotation(description)}`,
    ...folded("Expression", [fenced(expr, "promql")]),
  ]);
  const blocks = [table(["Alert", "Severity", "After", "Summary"], rows), ...sections];
  return { name: "alerts", title: "Alerts", source: `${CHART}/files/alerts.yaml`, blocks };
}
