import Type, {
  type TArray,
  type TObject,
  type TOptional,
  type TProperties,
  type TSchema,
  type TString,
  type TUnsafe,
} from "typebox";

/** Holds the weaker rule by which files are read, where `hangar run` needs less than a cluster. No CRD gets it. */
export const WITH_NO_CLUSTER = Symbol("with no cluster");

const RESERVED_WORDS =
  "true false null in as break const continue else for function if import let loop package namespace return var void while".split(
    " ",
  );

/** A field's name as the API server offers it to a rule. */
export function celName(field: string): string {
  return RESERVED_WORDS.includes(field) ? `__${field}__` : field;
}

/** A CEL rule. The API server and `hangar check` evaluate the same text, so it may use only standard CEL. */
export interface ValidationRule {
  rule: string;
  [WITH_NO_CLUSTER]?: string;
  message: string;
  fieldPath?: string;
}

export interface FieldOptions {
  description?: string;
  default?: unknown;
  "x-kubernetes-validations"?: ValidationRule[];
  [keyword: PropertyKey]: unknown;
}

export const optional = Type.Optional;

/** A property with a default is present once read, so its type is not optional, yet a manifest may omit it. */
export function object<P extends TProperties>(properties: P, options: FieldOptions = {}): TObject<P> {
  const { required: declared, ...schema } = Type.Object(properties, options);
  const required = ((declared ?? []) as string[]).filter((name) => !("default" in (properties[name] ?? {})));
  return (required.length > 0 ? { ...schema, required } : schema) as TObject<P>;
}

/** An object that a manifest may omit. */
export function section<P extends TProperties>(
  description: string,
  properties: P,
  options: FieldOptions = {},
): TOptional<TObject<P>> {
  return optional(object(properties, { description, ...options }));
}

export function exactlyOne(choices: TProperties): FieldOptions {
  const names = Object.keys(choices);
  const rule = `${names.map((name) => `(has(self.${name}) ? 1 : 0)`).join(" + ")} == 1`;
  return { "x-kubernetes-validations": [{ rule, message: `set exactly one of ${names.join(", ")}` }] };
}

export function text(description: string, maxLength: number, options: FieldOptions = {}): TString {
  return Type.String({ description, minLength: 1, maxLength, ...options });
}

export function integer(
  description: string,
  minimum: number,
  maximum: number,
  options: FieldOptions = {},
): Type.TInteger {
  return Type.Integer({ description, minimum, maximum, ...options });
}

export function flag(description: string, options: FieldOptions = {}): Type.TBoolean {
  return Type.Boolean({ description, ...options });
}

export function oneOf<const V extends readonly string[]>(
  values: V,
  description: string,
  options: FieldOptions = {},
): TUnsafe<V[number]> {
  return Type.Unsafe<V[number]>({ type: "string", enum: [...values], description, ...options });
}

export function list<T extends TSchema>(
  items: T,
  description: string,
  maxItems: number,
  options: FieldOptions = {},
): TArray<T> {
  return Type.Array(items, { description, maxItems, ...options });
}

/** A list whose items are told apart by one field, which must be unique. */
export function keyedList<T extends TSchema>(
  items: T,
  key: string,
  description: string,
  maxItems: number,
  options: FieldOptions = {},
): TArray<T> {
  return list(items, description, maxItems, {
    "x-kubernetes-list-type": "map",
    "x-kubernetes-list-map-keys": [key],
    ...options,
  });
}

export function map<T extends TSchema>(
  values: T,
  description: string,
  maxProperties: number,
  options: FieldOptions = {},
): TUnsafe<Record<string, Type.Static<T>>> {
  return Type.Unsafe({ type: "object", additionalProperties: values, description, maxProperties, ...options });
}

export function textMap(description: string, options: FieldOptions = {}): TOptional<TUnsafe<Record<string, string>>> {
  return optional(map(text("A value.", 65536, { minLength: 0 }), description, 64, options));
}

export function resourceName(description: string, options: FieldOptions = {}): TString {
  return text(description, 253, { pattern: "^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$", ...options });
}

export function duration(description: string, options: FieldOptions = {}): TString {
  return text(`${description} A duration such as 30s, 10m or 1h30m.`, 32, {
    pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$",
    "x-kubernetes-validations": [
      {
        rule: "duration(self) >= duration('1s') && duration(self) <= duration('8760h')",
        message: "must be from 1s to 8760h",
      },
    ],
    ...options,
  });
}

export function url(description: string): TString {
  return text(`${description} An http or https URL with no credentials in it.`, 2048, {
    pattern: "^https?://[^/?#@\\s]+([/?][^#\\s]*)?$",
  });
}

export function timestamp(description: string): TString {
  const pattern =
    "^[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])T([01][0-9]|2[0-3])(:[0-5][0-9]){2}(\\.[0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$";
  return text(`${description} A time with its zone, such as 2027-01-31T18:00:00Z.`, 64, { pattern });
}

export const glob = text("A glob over the whole name, case-sensitive: *, ?, [a-z] and [!a-z].", 256);

export function immutable(field: string): FieldOptions {
  const message = `${field} cannot be changed; delete the resource and apply it again`;
  return { "x-kubernetes-validations": [{ rule: "self == oldSelf", message }] };
}
