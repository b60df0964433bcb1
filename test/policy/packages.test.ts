import assert from "node:assert/strict";
import { test } from "node:test";
import { compileAll } from "../../cli/manifests/compile-all.ts";
import { loadManifests } from "../../cli/manifests/load.ts";
import { packageRefOf } from "../../crds/package-ref.ts";
import { userCredentialOf } from "../../policy/compile/broker.ts";
import { runsOf, withUnmet } from "../../policy/compile/requirements.ts";
import { unmetByServer } from "../../policy/gates/l7-requirements.ts";
import { isPackageListed, packageEntryProblem } from "../../policy/match/packages.ts";
import { manifestYaml, serverYaml } from "../support/cli/hangar.ts";

const load = (...texts: string[]) =>
  loadManifests({ texts: new Map([["a.yaml", texts.join("---\n")]]), findings: [] } as any);
const NPM = { package: { npm: "@team/files@1.2.3" } };
const DIGEST = `@sha256:${"0".repeat(64)}`;

test("a package is one name at one version", () => {
  const problems = (spec: object) =>
    load(serverYaml("a", spec))
      .findings.map(({ message }) => message)
      .join();
  for (const npm of ["a@1.2.3", "@s/a.b@1.2.3-beta.1"]) assert.equal(problems({ package: { npm } }), "");
  for (const pypi of ["a==1", "A_b[x,y]==2026.1.post1"]) assert.equal(problems({ package: { pypi } }), "");
  for (const npm of ["a", "a@latest", "a@^1.2.3", "a@1.2", "-a@1.2.3", "../a@1.2.3", "a@npm:b@1.2.3", "a@1.2.3\n"])
    assert.match(problems({ package: { npm } }), /an exact version, such as @scope/, npm);
  for (const pypi of ["a", "a>=1", "a==1.*", "-a==1", "a==1 ; x", "a @ https://x.example"])
    assert.match(problems({ package: { pypi } }), /an exact version, such as server==/, pypi);
  assert.match(problems({ package: {} }), /exactly one of npm, pypi/);
  assert.match(problems({ ...NPM, image: "a:1" }), /remove image, or remove package/);
  assert.match(problems({ ...NPM, command: ["npx"] }), /package.bin/);
  assert.match(problems({ ...NPM, mode: "remote", endpoint: "https://a.example" }), /remove package/);
  assert.match(problems({ package: { pypi: "a==1", allowScripts: true } }), /remove allowScripts/);
  assert.match(problems({ ...NPM, upstream: { forwardIdentity: true } }), /a Stdio server gets no HTTP/);
  assert.equal(problems({ ...NPM, transport: { type: "HTTP" }, upstream: { forwardIdentity: true } }), "");
  assert.equal(problems({ ...NPM, transport: { isolation: "Caller" } }), "");
  assert.match(problems({}), /needs an image or a package/);
});

test("an entry of require.packages matches by registry, name and version", () => {
  const rows: [string, object, boolean][] = [
    ["*", { pypi: "a==1" }, true],
    ["npm:@team/*", NPM.package, true],
    ["npm:@team/*", { npm: "@team-x/files@1.2.3" }, false],
    ["npm:@team/files@1.*", NPM.package, true],
    ["npm:@team/files@1.2.4", NPM.package, false],
    ["npm:files", NPM.package, false],
    ["npm:files", { npm: "files-x@1.0.0" }, false],
    ["npm:files", { pypi: "files==1" }, false],
    ["pypi:My_Server==1.*", { pypi: "my.server[cli]==1.2" }, true],
    ["pypi:my-server==1.*", { pypi: "my-server==10.0" }, false],
  ];
  for (const [entry, spec, isListed] of rows)
    assert.equal(isPackageListed([entry], packageRefOf(spec)), isListed, entry);
  for (const entry of ["files", "npm:", "npm:a==1", "pypi:a@1", "cargo:a"])
    assert.ok(packageEntryProblem(entry), entry);
});

test("neither a package nor a bare command gets past a guardrail's lists or pinnedImage", () => {
  const unmet = (require: object, spec: object, baseImage?: string) => {
    const { set } = load(
      serverYaml("a", spec),
      manifestYaml("MCPClusterEgressPolicy", "g", { mode: "Enforce", require }),
    );
    const { snapshot } = [...compileAll(set.resources()).snapshots.values()][0]!;
    return unmetByServer(snapshot.policies[0]!, withUnmet(snapshot, runsOf(spec, baseImage)))?.field;
  };
  const packages = ["npm:@team/*"];
  assert.equal(unmet({ auth: true }, NPM), undefined);
  assert.equal(unmet({ pinnedImage: true }, NPM, `node${DIGEST}`), "require.pinnedImage");
  assert.equal(unmet({ images: ["*"] }, NPM), "require.images");
  assert.equal(unmet({ endpoints: ["*"] }, NPM), "require.endpoints");
  assert.equal(unmet({ packages: ["npm:other"] }, NPM), "require.packages");
  assert.equal(unmet({ packages, images: [] }, NPM), undefined);
  assert.equal(unmet({ packages, pinnedImage: true }, NPM, "node:24"), "require.pinnedImage");
  assert.equal(unmet({ packages, pinnedImage: true }, NPM, `node${DIGEST}`), undefined);
  assert.equal(unmet({ packages }, { image: "a:1" }), "require.packages");
  assert.equal(unmet({ packages }, { mode: "remote", endpoint: "https://a.example" }), "require.packages");
  assert.equal(unmet({ pinnedImage: true }, { command: ["a"] }), "require.pinnedImage");
  assert.equal(unmet({ images: ["docker.io/*"] }, { command: ["a"] }), "require.images");
});

test("another package voids consent, and another version does not", () => {
  const destination = (spec: object) =>
    userCredentialOf({ spec: { package: spec, userSecrets: [{ env: "TOKEN" }] } } as any)!.destination;
  assert.equal(destination({ npm: "a@1.0.0" }), destination({ npm: "a@2.0.0" }));
  const others = [
    { npm: "a@1.0.0" },
    { npm: "b@1.0.0" },
    { npm: "@s/a@1.0.0" },
    { pypi: "a==1" },
    { npm: "a@1.0.0", bin: "b" },
  ];
  assert.equal(new Set(others.map(destination)).size, others.length);
});
