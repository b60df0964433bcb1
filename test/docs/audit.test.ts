import { cpSync } from "node:fs";
import { test } from "node:test";
import { folder } from "../support/audit/logs.ts";
import { runGuide } from "../support/guide.ts";

const skip = {
  kubectl: "it needs a cluster; test/cli/audit/arguments-hash.test.ts runs `confirm`",
  "--at yesterday": "it needs a call index, which the incident guide's test searches",
};

test("the page's commands print what it shows, on the logs of real sidecars", (t) =>
  runGuide(t, "docs/audit.md", { skip }, async (guide) => cpSync(folder, guide.folder, { recursive: true })));
