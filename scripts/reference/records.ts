import { closedRecordSchema } from "../../lib/record/schema.ts";
import { BUILT_IN_RULES } from "../../policy/built-in-rules.ts";
import { code, codes, escaped, type Page, table } from "./markdown.ts";
import { descendantsOf, descriptionOf, type Field, limitsOf, type Schema, typeOf } from "./schema.ts";

function recordFields(fields: Field[]): string {
  const rows = fields.map(({ path, schema }) => [code(path), typeOf(schema), limitsOf(schema), descriptionOf(schema)]);
  return table(["Field", "Type", "Values", "Description"], rows);
}

function builtInRules(): string {
  const effects = { allow: "Allows the call", deny: "Refuses the call", connection: "Refuses a connection" };
  const rows = (["allow", "deny", "connection"] as const).flatMap((kind) =>
    Object.entries(BUILT_IN_RULES[kind]).map(([name, why]) => [code(`default:${name}`), effects[kind], escaped(why)]),
  );
  return table(["`rule.source`", "Effect", "Why"], rows);
}

export function recordsPage(): Page {
  const { properties: { event_type: eventType, ...common } = {}, definitions = {} } = closedRecordSchema as Schema;
  const isEvent = ([name]: [string, Schema]): boolean => eventType?.enum?.includes(name) ?? false;
  const named = Object.entries(definitions);
  const events = named.filter(isEvent).map(([name, { description, required = [], properties = {} }]) => {
    const optional = Object.keys(properties).filter((field) => properties[field]?.$ref && !required.includes(field));
    return [code(name), escaped(description), codes(required), codes(optional)];
  });
  const fields = descendantsOf({ properties: Object.fromEntries(named.filter((entry) => !isEvent(entry))) });
  const blocks = [
    "## In every record",
    recordFields(descendantsOf({ properties: common })),
    "## Event types",
    table(["`event_type`", "Meaning", "Always has", "May have"], events),
    "## Fields",
    recordFields(fields.filter(({ schema }) => schema.description)),
    "## Built-in rules",
    builtInRules(),
    "The others [reject a request before any policy](rejections.md).",
  ];
  return { name: "records", title: "Records", source: "lib/record/schema.ts and policy/built-in-rules.ts", blocks };
}
