import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { crdYaml } from "../../crds/definition.ts";
import { KINDS } from "../../crds/kinds.ts";

const generated = new URL("../../crds/generated/", import.meta.url);

test("the generated CRDs are those of the schemas; if not, run `npm run generate`", () => {
  const onDisk = readdirSync(generated).map((name) => [name, readFileSync(new URL(name, generated), "utf8")]);
  const expected = Object.values(KINDS).map((definition) => [`${definition.plural}.yaml`, crdYaml(definition)]);
  assert.deepEqual(Object.fromEntries(onDisk), Object.fromEntries(expected));
});

function* undescribed(schema, path) {
  for (const [name, field] of Object.entries<any>(schema.properties ?? {})) {
    if (!field.description) yield `${path}.${name}`;
    yield* undescribed(field.items ?? field, `${path}.${name}`);
  }
}

test("every field has a description for kubectl explain", () => {
  const missing = Object.values(KINDS).flatMap(({ kind, spec, status }) => [
    ...undescribed({ properties: { spec, status } }, kind),
  ]);
  assert.deepEqual(missing, []);
});
