import { Ajv, type Options } from "ajv";

/** The schema of an object that has no other properties. */
export function only(properties: object, required: string[] = []): object {
  return { type: "object", additionalProperties: false, properties, required };
}

/** Throws `wrong`, with what the schema finds. `dataVar` is what the message calls the whole value. */
export function parseJsonFlag<T>(
  json: string,
  schema: object,
  { wrong, dataVar, formats }: { wrong: string; dataVar: string; formats: Options["formats"] },
): T {
  let value: unknown;
  try {
    value = JSON.parse(json);
  } catch {
    throw new Error(wrong);
  }
  const ajv = new Ajv({ formats });
  if (!ajv.validate(schema, value)) throw new Error(`${wrong}: ${ajv.errorsText(ajv.errors, { dataVar })}`);
  return value as T;
}
