import assert from "node:assert/strict";
import { test } from "node:test";
import { sidecarContainer } from "../../../operator/manifests/sidecar-container.ts";
import { parseOptions } from "../../../operator/options.ts";
import { helm, render } from "../../support/chart/chart.ts";
import { server } from "../../support/manifests.ts";
import { certificates } from "../../support/export/rsyslog.ts";

async function sidecarConfigWith(values: object) {
  const operator = (await render(values)).find(({ kind }) => kind === "Deployment");
  const args = operator.spec.template.spec.containers[0].args.map((arg) => arg.replace("$(POD_NAMESPACE)", "gate"));
  const installation = { ...parseOptions(args).installation, publicKey: "key" };
  return JSON.parse(sidecarContainer(server() as any, installation, undefined).env![0]!.value!);
}

test("the chart's sinks reach a sidecar, and leave no trace when unused", { skip: !helm }, async () => {
  const { ca, key } = await certificates();
  const siem = { address: "tls://siem.example", format: "leef", ca };
  const { export: sinks, ...rest } = await sidecarConfigWith({ export: { siem, otlp: { endpoint: "http://c:4318" } } });
  assert.deepEqual(sinks, {
    siem: { format: "leef", to: { protocol: "tls", host: "siem.example", port: 6514, ca: `${ca.trim()}\n` } },
    otlp: { url: "http://c:4318/v1/traces" },
  });
  assert.deepEqual(await sidecarConfigWith({}), rest);
  // What helm upgrade --reuse-values gives for a release that is older than these values.
  assert.deepEqual(await sidecarConfigWith({ export: null }), rest);
  await assert.rejects(render({ export: { siem: { ...siem, address: "tcp://siem.example" } } }), /needs a tls/);
  await assert.rejects(render({ export: { siem: { ...siem, ca: ca + key } } }), /export.siem.ca/);
});
