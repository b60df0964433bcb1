import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { folderOf } from "../support/cli/hangar.ts";
import { stepsOf } from "../support/guide-steps.ts";
import { type GuideOptions, runGuide } from "../support/guide.ts";

const block = (info: string, text: string) => `\`\`\`${info}\n${text}\n\`\`\`\n`;
const pageOf = (...blocks: string[]) => join(folderOf({ "guide.md": blocks.join("\nProse.\n\n") }), "guide.md");

test("a guide's files, variables and folder last from block to block, and what keeps running is stopped", async (t) => {
  const page = pageOf(
    block("yaml file=sub/a.yaml", "port: 8931").replace(/^(?=.)/gm, "   "),
    block("sh", "cd sub\nNAME=a"),
    block("console", "$ cat \\\n  $NAME.yaml\nport: 8931\n$ seq 4\n1\n…\n4\n$ false\n$ echo $?\n1"),
    block("sh fails", "hangar nothing"),
    block("sh background", "echo $$; exec sleep 600"),
    block("sh", "brew install it"),
  );
  let pid = 0;
  await runGuide(t, page, { replace: { 8931: "1" }, skip: { brew: "It needs a Mac." } }, async (guide) => {
    assert.equal((await guide.through("cat")).output, "port: 1\n");
    pid = Number((await (await guide.through("sleep")).said(/\d+\n/))[0]);
    process.kill(pid, 0);
  });
  assert.throws(() => process.kill(pid, 0), { code: "ESRCH" });
});

test("the commands after a `hangar run` in its block are steps of their own", () => {
  const steps = stepsOf("page", block("sh", "cd a\nhangar run \\\n  -f b\nls"));
  assert.deepEqual(
    steps.map(({ text, keepsRunning }) => [text, keepsRunning]),
    [
      ["cd a\n", false],
      ["hangar run \\\n  -f b\n", true],
      ["ls\n", false],
    ],
  );
});

const DRIFTED: [string, string, RegExp, GuideOptions?][] = [
  ["a command fails", block("sh", "false | cat\ntrue"), /guide.md:1: false/],
  ["a command that should fail succeeds", block("sh fails", "true"), /ended with 0/],
  ["the output differs", block("console", "$ echo a b\n…x"), /printed:\na b/],
  ["hangar run ends at once", block("sh", "hangar run --nothing"), /did not print/],
  ["a block is neither run nor skipped", block("yaml", "a: 1"), /reason to skip/],
  ["a mark is misspelt", block("sh fail", "true"), /not a mark/],
  ["a skipped step is gone", block("sh", "true"), /skip needs/, { skip: { helm: "No cluster." } }],
  ["a replaced text is gone", block("sh", "true"), /text to replace/, { replace: { 8931: "0" } }],
];
for (const [name, text, message, options] of DRIFTED)
  test(`a guide's test fails when ${name}`, (t) => assert.rejects(runGuide(t, pageOf(text), options), message));
