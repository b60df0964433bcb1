import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { parse } from "yaml";
import { installerSecrets } from "../../operator/manifests/installer-secrets.ts";
import { parseOptions } from "../../operator/options.ts";
import { CHART, helm, render } from "../support/chart/chart.ts";

/** Gives each value that names a Secret a name of its own, and yields those names. */
function* nameSecrets(values: object, path: string[] = []): Generator<string> {
  for (const [key, value] of Object.entries(values)) {
    const name = [...path, key].join("-").toLowerCase();
    if (/secret(Name|s)?$/i.test(key)) {
      values[key] = Array.isArray(value) ? [name] : name;
      yield name;
    } else if (value && typeof value === "object") yield* nameSecrets(value, [...path, key]);
  }
}

test("every Secret that the chart's values name is refused to a server", { skip: !helm }, async () => {
  const values = parse(readFileSync(join(CHART, "values.yaml"), "utf8"));
  const names = [...nameSecrets(values)];
  assert.ok(names.includes("broker-database-secretname") && names.includes("image-pullsecrets"));
  values.outboundProxy.url = "http://proxy.example:3128";
  values.console.clientId = "gate";
  values.api.auth = { issuers: [{ issuer: "https://id.example", audiences: ["gate"] }] };
  values.callIndex.storage.persistent = false;

  const operator = (await render(values)).find(
    ({ kind, metadata }) => kind === "Deployment" && metadata.name === "hangar-gate",
  );
  const [{ args }] = operator.spec.template.spec.containers;
  const refusal = installerSecrets(
    parseOptions(args.map((arg: string) => arg.replace("$(POD_NAMESPACE)", "gate-system"))),
  );
  assert.deepEqual(
    names.filter((name) => !refusal("gate-system", name)),
    [],
  );
  assert.equal(refusal("gate-system", "mine"), undefined);
});
