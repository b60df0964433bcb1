import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { hangar } from "../support/cli/hangar.ts";
import { v1 } from "../support/stored-state.ts";

test("manifests that use the published fields pass hangar check", () => {
  const { stdout, status } = hangar(["check", "-f", join(import.meta.dirname, "every-field.yaml"), "-o", "json"]);
  const { findings, resources } = JSON.parse(stdout);
  assert.deepEqual([findings, resources.length, status], [[], 8, 0]);
});

test("hangar check finds each fault of format 1 that is refused since, and the changelog has its step", () => {
  const errorsIn = (file: string): string[] =>
    JSON.parse(hangar(["check", "-f", v1(file), "-o", "json"]).stdout)
      .findings.filter(({ severity }) => severity === "error")
      .map(({ field, message }) => `${field}: ${message}`);
  const changelog = readFileSync(join(import.meta.dirname, "../../CHANGELOG.md"), "utf8");
  const steps = [
    "each needs a namePrefix",
    "begins with a bare pathWithin",
    "not a regular expression",
    "spec.mode: is required",
    "names nobody",
  ];
  const stepOf = (error: string) => steps.find((words) => error.includes(words) && changelog.includes(words)) ?? error;
  assert.deepEqual(errorsIn("refused.yaml").map(stepOf), steps);
  assert.deepEqual(errorsIn("every-field.yaml").map(stepOf), steps.slice(0, 1));
  assert.deepEqual(errorsIn("manifests.yaml"), []);
});
