import assert from "node:assert/strict";
import { test } from "node:test";
import { judge } from "../../policy/judge.ts";
import { policy, server, snapshotOf } from "../support/manifests.ts";

const fieldOf = (rules: object, spec = {}) =>
  snapshotOf({ servers: [server("files", spec)], policies: [policy("guard", rules)] }).defaultDenyContent;

test("a snapshot has the field only where it changes a verdict, so an older sidecar takes every other", () => {
  const promptAccess = { allow: [] };
  assert.equal(fieldOf({}), true);
  assert.equal(fieldOf({}, { promptAccess, resourceAccess: { tenants: { acme: { allow: ["*"] } } } }), true);
  assert.equal(fieldOf({}, { promptAccess, resourceAccess: { grants: [] } }), undefined);
  assert.equal(fieldOf({ mode: "Audit" }), undefined);
  assert.equal(fieldOf({ defaultAction: "Allow" }), undefined);
});

test("a stored snapshot without the field keeps its meaning", () => {
  const { defaultDenyContent, ...stored } = snapshotOf({ policies: [policy("guard")] });
  const effectUnder = (snapshot) => judge(snapshot, { method: "prompts/get", prompt: "p" }, { now: 0 }).verdict.effect;
  assert.deepEqual([effectUnder(stored), effectUnder({ ...stored, defaultDenyContent })], ["allow", "deny"]);
});
