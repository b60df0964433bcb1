import { type Path, type Schema, schemaOfKey } from "../schema.ts";

// A place names a field of a spec whatever its indexes and keys, as in `toolAccess.tenants.*.deny[]`.

export function placeOfKey(place: string, { properties }: Schema, key: string): string {
  return `${place}${place && "."}${properties ? key : "*"}`;
}

export function placeOf(spec: Schema, path: Path): string {
  let schema = spec;
  let place = "";
  for (const step of path) {
    place = typeof step === "number" ? `${place}[]` : placeOfKey(place, schema, step);
    schema = (typeof step === "number" ? schema.items : schemaOfKey(schema, step)) ?? {};
  }
  return place;
}
