import type { ErrorObject, Schema, ValidateFunction } from "ajv";
import { sha256 } from "../policy/hash.ts";
import { loadAjv } from "../policy/match/load.cjs";
import { PRECOMPILED } from "./precompiled.ts";

export interface Validator<T> {
  (value: unknown): value is T;
  /** Why the last value did not fit. */
  errors?: ErrorObject[] | null;
}

/** The schemas of the modules that have been loaded, for the bundler. */
export const DECLARED: { schema: Schema; allErrors: boolean }[] = [];

export function keyOf(declared: (typeof DECLARED)[number]): string {
  return sha256(JSON.stringify(declared));
}

/** For our own schemas. Each is compiled on first use, since compiling them all is much of a program's start. */
export function validator<T>(schema: Schema, { allErrors = false } = {}): Validator<T> {
  const declared = { schema, allErrors };
  DECLARED.push(declared);
  let compiled: ValidateFunction | undefined;
  const fits: Validator<T> = (value): value is T => {
    compiled ??=
      PRECOMPILED[keyOf(declared)]?.() ??
      new (loadAjv().Ajv)({ allErrors, meta: false, validateSchema: false }).compile(schema);
    const isValid = compiled(value);
    fits.errors = compiled.errors;
    return isValid;
  };
  return fits;
}
