import { test } from "node:test";
import { AUTH, documents, gatewayYaml, memberYaml, TRUST } from "../../support/cli/gateways.ts";
import { folderOf, startRun } from "../../support/cli/hangar.ts";
import { startRecordingServer } from "../../support/recording-server.ts";

test("hangar run says that a route and an MCPGateway's scheduling have no effect", async (t) => {
  const mock = await startRecordingServer();
  t.after(mock.close);
  const listener = { publicURL: "https://tools.example.com/mcp", httpRoute: { parentRefs: [{ name: "public" }] } };
  const text = documents(
    gatewayYaml("main", { auth: AUTH, listener, nodeSelector: { pool: "edge" } }),
    memberYaml("files", mock.url, { auth: AUTH, listener }),
  );
  const { said } = await startRun(t, ["-f", folderOf({ "m.yaml": text }), ...TRUST]);
  await said(/no effect here: nodeSelector, listener\.httpRoute/);
  await said(/no effect here: listener\.httpRoute/);
});
