import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { AUDIENCE, authFor, CLIENT_ID, consoleProvider } from "../../support/api-scene.ts";
import { folderOf, serverYaml, startRun } from "../../support/cli/hangar.ts";
import { LOOPBACK } from "../../support/tokens.ts";
import { startRecordingServer } from "../../support/recording-server.ts";
import { needsBrowser, openPage } from "../../support/console/browser.ts";

const SINGLE_SIGN_ON = { name: "Sign in with single sign-on" };

test("single sign-on with hangar run and a real provider", needsBrowser, async (t) => {
  const provider = await consoleProvider(t);
  const server = await startRecordingServer();
  t.after(() => server.close());
  const manifests = folderOf({ "server.yaml": serverYaml("files", { mode: "remote", endpoint: server.url }) });
  const auth = authFor(provider.issuer, { scopes: ["console"] });
  const authFile = join(folderOf({ "auth.yaml": JSON.stringify({ auth }) }), "auth.yaml");
  const flags = ["--api-auth", authFile, "--console-client-id", CLIENT_ID, "--trust-network", LOOPBACK[0]];
  const { admin, output } = await startRun(t, ["-f", manifests, ...flags]);

  await t.test("a user signs in with PKCE, lands where they were going, and has their role's rights", async (t) => {
    const page = await openPage(t);
    await page.goto(`${admin}/#/servers`);
    const asked = page.waitForResponse(`${admin}/api/me`);
    await page.getByRole("button", SINGLE_SIGN_ON).click();
    const me = await asked;
    assert.deepEqual(await me.json(), { id: "user-1", groups: ["managers"], tenant: null });
    await page.getByRole("link", { name: /files/ }).first().waitFor();
    assert.equal(page.url(), `${admin}/#/servers`);
    const [{ code_challenge_method, redirect_uri, resource }] = provider.asked;
    assert.deepEqual([code_challenge_method, redirect_uri, resource], ["S256", `${admin}/`, AUDIENCE]);

    const { authorization } = await me.request().allHeaders();
    const statusOf = async (path: string) => (await fetch(admin + path, { headers: { authorization } })).status;
    assert.deepEqual([await statusOf("/api/approvals"), await statusOf("/api/refusals")], [200, 403]);
    assert.ok(!(output.stdout + output.stderr).includes(authorization.slice("Bearer ".length)));

    await page.reload();
    await page.getByRole("button", { name: "Sign out" }).click();
    await page.reload();
    await page.getByRole("button", SINGLE_SIGN_ON).waitFor();
    assert.equal(provider.tokenRequests, 1);
  });

  await t.test("the provider's refusal is shown", async (t) => {
    provider.isDeclining = true;
    const page = await openPage(t);
    await page.goto(admin);
    await page.getByRole("button", SINGLE_SIGN_ON).click();
    await page.getByRole("alert").filter({ hasText: "access_denied" }).waitFor();
    assert.equal(new URL(page.url()).search, "");
  });

  await t.test("a code that this tab did not ask for is not redeemed", async (t) => {
    const before = provider.tokenRequests;
    const page = await openPage(t);
    await page.goto(`${admin}/?code=stray&state=stray`);
    await page.getByRole("alert").filter({ hasText: "not started in this tab" }).waitFor();
    assert.equal(provider.tokenRequests, before);
  });
});
