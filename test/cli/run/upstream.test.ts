import assert from "node:assert/strict";
import { once } from "node:events";
import { request } from "node:http";
import { test } from "node:test";
import { rootCertificates } from "node:tls";
import { formatFinding } from "../../../cli/manifests/finding.ts";
import { loadManifests } from "../../../cli/manifests/load.ts";
import { planServers } from "../../../cli/run/plan/plan.ts";
import { startRecordingServer } from "../../support/recording-server.ts";
import { call, folderOf, serverYaml, startRun } from "../../support/cli/hangar.ts";

const core = (kind: string, body: object) =>
  JSON.stringify({ apiVersion: "v1", kind, metadata: { name: "vendor" }, ...body });
const headers = [
  { name: "Authorization", valueFrom: { secretKeyRef: { name: "vendor", key: "header" } } },
  { name: "X-Team", value: "blue" },
];
const remote = (spec: object) => serverYaml("files", { mode: "remote", endpoint: "https://127.0.0.1/mcp", ...spec });

async function planned(...documents: string[]) {
  const loaded = loadManifests({ texts: new Map([["m.yaml", documents.join("\n---\n")]]), findings: [] });
  assert.deepEqual(loaded.findings, []);
  const { plans, findings } = await planServers(loaded.set, ["127.0.0.0/8"], []);
  return { upstream: plans[0]?.upstream as any, said: findings.map(formatFinding).join("\n") };
}

test("run sends upstream.headers, and answers to the public host alone", async (t) => {
  const upstream = await startRecordingServer();
  t.after(() => upstream.close());
  const listener = { publicURL: "https://mcp.example:8443/mcp" };
  const folder = folderOf({
    "server.yaml": remote({ endpoint: upstream.url, upstream: { headers }, listener }),
    "secret.yaml": core("Secret", { data: { header: btoa("Bearer open-sesame\n") } }),
  });
  const run = await startRun(t, ["-f", folder, "--trust-network", "127.0.0.0/8"]);
  const url = `${run.origin}/servers/files/mcp`;
  await call(url, "echo");
  const sent = upstream.relayed.find(({ message }) => message?.method === "tools/call")!.headers;
  assert.deepEqual([sent.authorization, sent["x-team"]], ["Bearer open-sesame", "blue"]);

  const statusFor = async (host: string) => {
    const [response] = await once(request(url, { method: "PUT", headers: { host }, agent: false }).end(), "response");
    return response.resume().statusCode;
  };
  assert.deepEqual([await statusFor("mcp.example:8443"), await statusFor("other.example")], [405, 403]);
  await run.stop();
  assert.doesNotMatch(run.output.stdout + run.output.stderr, /open-sesame/);
});

test("a CA bundle comes from its ConfigMap, and a missing or malformed value is an error", async () => {
  const withCa = remote({ upstream: { caBundleRef: { name: "vendor", key: "ca" } } });
  const good = await planned(withCa, core("ConfigMap", { data: { ca: rootCertificates[0] } }));
  assert.deepEqual([good.upstream.caBundle, good.said], [{ value: rootCertificates[0] }, ""]);
  assert.match((await planned(withCa)).said, /error: spec.upstream.caBundleRef: these files have no ConfigMap/);
  assert.match((await planned(withCa, core("ConfigMap", { data: { ca: "x" } }))).said, /error: .*no PEM certificate/);

  const withHeaders = remote({ upstream: { headers } });
  assert.match((await planned(withHeaders)).said, /error: spec.upstream.headers\[0\]: these files have no Secret/);
  const { said } = await planned(withHeaders, core("Secret", { stringData: { header: "open\nsesame" } }));
  assert.match(said, /error: .*one line of printable ASCII/);
  assert.doesNotMatch(said, /sesame/);
});

test("what only a pod can have is named in one warning", async () => {
  const { upstream, said } = await planned(
    serverYaml("files", {
      mode: "container",
      image: "files:1",
      command: ["serve", "$(MCP_PROVIDER_NAME)"],
      transport: { type: "Stdio" },
      env: [
        { name: "WHERE", valueFrom: { fieldRef: { fieldPath: "metadata.namespace" } } },
        { name: "NODE", valueFrom: { fieldRef: { fieldPath: "spec.nodeName" } } },
      ],
      nodeSelector: { pool: "a" },
      listener: { tls: { secretName: "tls" } },
    }),
  );
  assert.match(said, /^m.yaml:5: warning: .*no effect here: nodeSelector, env\[1\].valueFrom, listener.tls$/);
  assert.deepEqual(
    [upstream.command, upstream.env.WHERE, upstream.env.NODE],
    [["serve", "files"], "default", undefined],
  );
});
