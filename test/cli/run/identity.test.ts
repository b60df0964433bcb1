import assert from "node:assert/strict";
import { createServer } from "node:http";
import { test } from "node:test";
import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { listenOnLoopback } from "../../support/listen.ts";
import { startRecordingServer } from "../../support/recording-server.ts";
import { eventually } from "../../support/wait.ts";
import { folderOf, serverYaml, startRun } from "../../support/cli/hangar.ts";

test("hangar run fetches an issuer's keys, and its API honours the server's role assignments", async (t) => {
  const { publicKey, privateKey } = await generateKeyPair("ES256");
  const keys = JSON.stringify({ keys: [{ ...(await exportJWK(publicKey)), kid: "one" }] });
  const keyServer = await listenOnLoopback(
    createServer((_request, response) => response.setHeader("content-type", "application/json").end(keys)),
  );
  const upstream = await startRecordingServer();
  t.after(() => Promise.all([keyServer.close(), upstream.close()]));
  const issuer = new URL(keyServer.url).origin;
  const auth = {
    issuers: [{ issuer, audiences: ["mcp"], jwksUri: `${issuer}/keys` }],
    roleAssignments: [{ principal: "sre", role: "viewer" }],
  };
  const folder = folderOf({ "m.yaml": serverYaml("db", { mode: "remote", endpoint: upstream.url, auth }) });
  const run = await startRun(t, ["-f", folder, "--trust-network", "127.0.0.0/8"]);

  const statusFor = async (sub: string) => {
    const token = await new SignJWT({ sub, iss: issuer, aud: "mcp" })
      .setProtectedHeader({ alg: "ES256", kid: "one" })
      .setIssuedAt()
      .setExpirationTime("10m")
      .sign(privateKey);
    return (await fetch(`${run.admin}/api/mcp_servers/db.default`, { headers: { authorization: `Bearer ${token}` } }))
      .status;
  };
  await eventually(async () => assert.equal(await statusFor("sre"), 200));
  assert.equal(await statusFor("guest"), 403);
});
