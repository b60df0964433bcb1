import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { ROOT } from "../../scripts/bundle.ts";
import { findTool, run } from "../support/chart/tools.ts";
import { scratchDirectory } from "../support/scratch.ts";
import { freePort, until } from "../support/wait.ts";

const skip = !process.env.RELEASE && "npm run test:release runs it";

function documentedCommand(): string[] {
  const pages = readdirSync(join(ROOT, "docs"), { recursive: true, encoding: "utf8" }).filter((name) =>
    name.endsWith(".md"),
  );
  const manual = pages.map((page) => readFileSync(join(ROOT, "docs", page), "utf8")).join("\n");
  return (/^ *skopeo (copy .*)/m.exec(manual) ?? assert.fail("the manual has no skopeo command"))[1]!.split(" ");
}

test("the manual's skopeo command pushes the image, which reads back the same", { skip }, async (t) => {
  const [skopeo, registry] = [(await findTool("skopeo"))!, (await findTool("docker-registry"))!];
  const folder = scratchDirectory(t);
  const at = (name: string) => join(folder, name);
  const address = `127.0.0.1:${await freePort()}`;
  const storage = { filesystem: { rootdirectory: at("storage") } };
  writeFileSync(at("config.yml"), JSON.stringify({ version: "0.1", storage, http: { addr: address } }));
  const server = spawn(registry, ["serve", at("config.yml")], { stdio: "ignore" });
  t.after(() => server.kill());
  await until(async () => (await fetch(`http://${address}/v2/`)).ok);

  // The registry has no certificate, and a skopeo that is not installed system-wide has no policy file.
  writeFileSync(at("registries.conf"), `[[registry]]\nlocation = "${address}"\ninsecure = true\n`);
  const flags = ["--insecure-policy", `--registries-conf=${at("registries.conf")}`];
  const command = documentedCommand().map((word) =>
    word.replace("registry.example", address).replace(":dist/", `:${ROOT}/dist/`),
  );
  const [archive, pushed] = command.slice(-2) as [string, string];
  assert.ok(pushed.startsWith(`docker://${address}/`), pushed);
  await run(skopeo, [...flags, ...command]);

  const configOf = async (image: string) => JSON.parse(await run(skopeo, [...flags, "inspect", "--config", image]));
  assert.deepEqual(await configOf(pushed), await configOf(archive));
  await run(skopeo, [...flags, "copy", pushed, `dir:${at("pulled")}`]);
  mkdirSync(at("root"));
  for (const { digest } of JSON.parse(readFileSync(at("pulled/manifest.json"), "utf8")).layers)
    await run("tar", ["-xf", at(`pulled/${digest.replace("sha256:", "")}`), "-C", at("root")]);
  await assert.rejects(run(at("root/usr/local/bin/node"), [at("root/app/operator.js")]), /Usage: operator/);
});
