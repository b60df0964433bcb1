import { closedRecordSchema } from "../../lib/record/schema.ts";
import { code, codes, escaped, type Page, table } from "./markdown.ts";
import { descendantsOf, descriptionOf, type Field, limitsOf, type Schema, typeOf } from "./schema.ts";

function recordFields(fields: Field[]): string {
  const rows = fields.map(({ path, schema }) => [code(path), typeOf(schema), limitsOf(schema), descriptionOf(schema)]);
  return table(["Field", "Type", "Values", "Description"], rows);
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
  ];
  return { name: "records", title: "Records", source: "lib/record/schema.ts", blocks };
}
