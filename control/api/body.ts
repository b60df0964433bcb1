import express, { type RequestHandler } from "express";
import type { Static, TSchema } from "typebox";
import { structureProblems } from "../../crds/validate/structure.ts";
import { formatPath } from "../../policy/compile/rule-set.ts";
import { ApiError } from "./errors.ts";

/** @limit The body of a request to the REST API. A larger one gets 413. */
const MAX_BODY_BYTES = 512 * 1024;
const NAMED_PROBLEMS = 5;

// Whatever its Content-Type: a body that was passed over would turn one tenant's withdrawal into everyone's.
const parse = express.json({ limit: MAX_BODY_BYTES, type: () => true });

export const jsonBody: RequestHandler = (request, response, next) =>
  parse(request, response, (error?: unknown) => {
    if (!error) return next();
    const status = (error as { status?: number }).status === 413 ? 413 : 400;
    next(new ApiError(status, "ValidationError", `the body must be a JSON object of at most ${MAX_BODY_BYTES} bytes`));
  });

export function checked<T extends TSchema>(schema: T, value: unknown): Static<T> {
  const problems = structureProblems("MCPBlock", schema, value).slice(0, NAMED_PROBLEMS);
  if (problems.length === 0) return value as Static<T>;
  const faults = problems.map(({ path, message }) => `${formatPath(path) || "the body"}: ${message}`);
  throw new ApiError(422, "ValidationError", faults.join("; "));
}
