import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { test } from "node:test";

/** Whether a response still has V8's fast form, after six requests and a full collection. */
function afterAQuietSpell(prepare: string) {
  const script = `
    import { IncomingMessage, ServerResponse } from "node:http";
    import { tuneV8 } from ${JSON.stringify(import.meta.resolve("../../../gateway/sidecar/v8-tuning.ts"))};
    const respond = () => new ServerResponse(new IncomingMessage({}));
    ${prepare};
    for (let count = 0; count < 6; count++) respond();
    for (let count = 0; count < 3; count++) gc();
    process.stdout.write(String(%HasFastProperties(respond())));`;
  const flags = ["--expose-gc", "--allow-natives-syntax", "--input-type=module"];
  const { stdout, stderr } = spawnSync(process.execPath, [...flags, "--eval", script], { encoding: "utf8" });
  return { isFast: stdout, stderr };
}

test("V8 knows every flag, and a quiet spell leaves Node's responses in their fast form", () => {
  assert.deepEqual(afterAQuietSpell("tuneV8()"), { isFast: "true", stderr: "" });
  assert.deepEqual(afterAQuietSpell(""), { isFast: "false", stderr: "" });
});
