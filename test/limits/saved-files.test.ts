import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { readKeys } from "../../cli/audit/keys.ts";
import { LineReader } from "../../cli/logs/lines.ts";
import { loadManifests } from "../../cli/manifests/load.ts";
import { folderOf, hangar, policyYaml, ROOT, serverYaml } from "../support/cli/hangar.ts";

const fixture = (name: string) => readFileSync(join(ROOT, "test/formats", name), "utf8");

test("a public key is read with any line ends or indentation, and a damaged one is called that", async () => {
  const pem = fixture("v1/records.pub");
  const idsIn = async (key: string) => [...(await readKeys([join(folderOf({ key }), "key")])).keys()];
  for (const end of ["\r", "\r\n", " ", "\n    "])
    assert.deepEqual(await idsIn(pem.replaceAll("\n", end)), await idsIn(pem));
  await assert.rejects(idsIn(pem.replace("MCow", "")), /is damaged; copy/);
});

test("pasted spaces and quotes are named, whether they break the YAML or only a glob", () => {
  const server = serverYaml("files", { mode: "container", image: "any:1" });
  const said = (policy: string) =>
    loadManifests({ texts: new Map(Object.entries({ server, policy })), findings: [] })
      .findings.map(({ severity, line, message }) => `${line} ${severity} ${message}`)
      .join("\n");
  assert.equal(said(policyYaml("files", "delete_*")), "");
  assert.match(said(policyYaml("files", "delete_*\u00a0")), /^13 error 'delete_\*\\xa0' has .* an unseen space/);
  assert.match(said(policyYaml("files", "“delete_*”")), /^13 error .* has a curly quote/);
  assert.match(said(policyYaml("files", "a").replace("kind: ", "kind:\u00a0")), /^2 error .*U\+00A0/);
});

test("records saved as one JSON array are refused with the cause", () => {
  const folder = folderOf({
    log: `[${fixture("v1/records.jsonl").trim().replaceAll("\n", ",")}]`,
    key: fixture("v1/records.pub"),
  });
  const { status, stderr } = hangar(["audit", "verify", "--key", "key", "log"], folder);
  assert.equal(status, 1);
  assert.match(stderr, /one JSON object on each line/);
});

test("a wrapped record is read whatever its wrapper calls a stream", () => {
  const line = JSON.stringify({ log: '{"event_type":"A"}\n', stream: { toString: 1 } });
  assert.partialDeepStrictEqual(new LineReader("log").push(Buffer.from(`${line}\n`)), [
    { record: { event_type: "A" } },
  ]);
});
