import assert from "node:assert/strict";
import { test } from "node:test";
import { parseOptions } from "../../operator/options.ts";
import { CHART, documentsOf, helm, render } from "../support/chart/chart.ts";
import { run } from "../support/chart/tools.ts";

const skip = !helm;
const optionsIn = (objects: any[]) =>
  parseOptions(
    objects
      .find(({ kind }) => kind === "Deployment")
      .spec.template.spec.containers[0].args.map((arg: string) => arg.replace("$(POD_NAMESPACE)", "gate-system")),
  );

test("the operator takes the chart's settings for packages", { skip }, async () => {
  const ca = "-----BEGIN CERTIFICATE-----\nAA==\n-----END CERTIFICATE-----\n";
  const operator = { nodeSelector: { pool: "system" } };
  const objects = await render({ operator, packages: { npm: { enabled: false }, allowScripts: false, ca } });
  const { packages, installation } = optionsIn(objects);
  assert.deepEqual(packages.registries, {
    pypi: { url: "https://pypi.org/simple/", downloadHosts: ["files.pythonhosted.org"] },
  });
  assert.partialDeepStrictEqual(packages, { ca, allowScripts: false, lockPod: operator });
  assert.deepEqual(
    [Object.keys(installation.packages!.baseImages), installation.packages!.runAsUser],
    [["pypi"], 1000],
  );
  assert.match(JSON.stringify(objects), /pods\/log/);
});

test("with packages off the operator makes no pod and reads no log, and OpenShift chooses the user", {
  skip,
}, async () => {
  const objects = await render({ packages: { enabled: false } });
  assert.equal(optionsIn(objects).installation.packages, undefined);
  assert.doesNotMatch(JSON.stringify(objects), /pods\/log/);
  const onOpenShift = await run(helm!, ["template", "gate", CHART, "--api-versions=security.openshift.io/v1"]);
  assert.equal(optionsIn(documentsOf(onOpenShift)).installation.packages!.runAsUser, undefined);
});
