import assert from "node:assert/strict";
import { test } from "node:test";
import type { Page } from "playwright-core";
import { eventually } from "../../support/wait.ts";
import { needsBrowser, openPage } from "../../support/console/browser.ts";
import { HOSTILE_TOOL, PIN, startScene } from "../../support/console/scene.ts";

const button = (page: Page, name: string) => page.getByRole("button", { name, exact: true });
const sees = (page: Page, text: string | RegExp) => page.getByText(text).first().waitFor();
const hasFocus = (page: Page, selector: string) => page.locator(`${selector}:focus`).waitFor();

test("the console of hangar run", needsBrowser, async (t) => {
  const scene = await startScene(t);
  const sent = (name: string) => scene.upstream.toolCalls.filter((call) => call.name === name);

  await t.test("a token signs in, stays out of the address, and is forgotten on signing out", async (t) => {
    const page = await openPage(t);
    await page.goto(scene.link);
    await sees(page, "Nothing is waiting");
    assert.equal(page.url(), `${scene.admin}/`);
    await button(page, "Sign out").click();
    await page.reload();
    await page.getByLabel("Token").fill("wrong");
    await page.keyboard.press("Enter");
    await sees(page, "The token was not accepted");
    await page.getByLabel("Token").fill(" key-of-on-call ");
    await page.keyboard.press("Enter");
    await sees(page, "Nothing is waiting");

    await page.evaluate(`sessionStorage.setItem("hangar-gate.token", "revoked")`);
    await sees(page, "Your session has ended");
  });

  await t.test("a call appears by itself, is approved by keyboard, and runs on its repeat", async (t) => {
    const page = await openPage(t);
    await page.goto(scene.urlFor("on-call"));
    await sees(page, "Nothing is waiting");
    const args = { amount: 120, apiKey: "not-for-approvers" };
    await scene.hold("create_refund", args);
    await page.getByRole("link", { name: /create_refund/ }).press("Enter");
    await sees(page, "support-agent of tenant acme wants");
    assert.match(await page.getByRole("note").innerText(), /1 part of this call cannot be seen[^]*\/apiKey/);
    assert.ok(!(await page.content()).includes(args.apiKey));
    for (let stop = 0; stop < 3; stop++) await page.keyboard.press("Tab");
    await hasFocus(page, "#reason");
    await page.keyboard.press("Enter");
    for (const key of ["Tab", "Tab"]) await page.keyboard.press(key);
    assert.deepEqual([(await scene.api("approvals")).length, sent("create_refund")], [1, []]);
    await page.keyboard.press("Enter");
    await sees(page, "Approved by on-call");
    assert.ok(!(await scene.call("create_refund", args)).isError);
    assert.deepEqual(sent("create_refund"), [{ name: "create_refund", arguments: args }]);
    await sees(page, "Approved and used");
    await page.keyboard.press("Escape");
    await page.getByRole("link", { name: "History" }).click();
    await page.getByRole("link", { name: /create_refund.*Approved and used/ }).waitFor();
  });

  await t.test("on a phone, hostile text stays text, and a denial needs a reason", async (t) => {
    const page = await openPage(t, { viewport: { width: 360, height: 740 }, isMobile: true, hasTouch: true });
    const args = { "<b>\u200b": "</div><script>alert(1)</script>\u2066\u{e0041}", long: "x".repeat(40_000) };
    const id = await scene.hold(HOSTILE_TOOL, args);
    await page.goto(scene.urlFor("on-call", `#/inbox/${id}`));
    const shown = await page.getByRole("group", { name: "Arguments" }).textContent();
    assert.ok(shown?.includes(`"<b>U+200B": "</div><script>alert(1)</script>U+2066U+E0041"`), shown?.slice(0, 200));
    const title = await page.locator("article h2").textContent();
    assert.equal(title, "write_<img src=x onerror=alert(1)>U+202Etxt.exe");
    assert.match(await page.getByRole("note").innerText(), /\/long characters cut/);
    assert.equal(await page.locator("main :is(img, script, b)").count(), 0);
    assert.doesNotMatch((await page.locator("body").textContent()) ?? "", /\p{Cf}/u);
    assert.equal(await page.evaluate("document.documentElement.scrollWidth"), 360);

    await button(page, "Deny").tap();
    await sees(page, "Give a reason to deny.");
    assert.equal((await scene.api(`approvals/${id}`)).state, "pending");
    await page.getByLabel("Reason").fill("<i>no</i>");
    await button(page, "Deny").tap();
    await sees(page, "Denied by on-call: “<i>no</i>”");
    assert.match((await scene.call(HOSTILE_TOOL, args)).content[0].text, /<i>no<\/i>/);
    assert.deepEqual(sent(HOSTILE_TOOL), []);
  });

  await t.test("a refresh keeps the focus, the typed reason and what is under the pointer", async (t) => {
    const page = await openPage(t);
    const first = await scene.hold("write_note", { n: 1 });
    const second = await scene.hold("write_note", { n: 2 });
    await page.goto(scene.urlFor("on-call", `#/inbox/${second}`));
    await sees(page, "An approval lets this exact call through once.");
    const row = page.locator(`a[href$="${second}"]`);
    await page.locator(`a[href$="${first}"]`).press("ArrowDown");
    await hasFocus(page, `a[href$="${second}"]`);
    await page.getByLabel("Reason").fill("half a thou");
    await row.hover();
    const places = () => Promise.all([row.boundingBox(), button(page, "Approve").boundingBox()]);
    const before = await places();

    await scene.api(`approvals/${first}/resolve`, { decision: "deny" });
    const third = await scene.hold("write_note", { n: 3 });
    await page.locator(`a[href$="${third}"]`).waitFor();
    await sees(page, "Closed");
    await page.context().setOffline(true);
    await sees(page, "may be out of date");
    assert.deepEqual(await places(), before);
    await page.context().setOffline(false);
    await page.getByText("may be out of date").waitFor({ state: "hidden" });
    await page.keyboard.type("ght");
    assert.equal(await page.getByLabel("Reason").inputValue(), "half a thought");

    // Somebody else decides between this user's last refresh and their click.
    await page.route("**/resolve", async (route) => {
      await scene.api(`approvals/${second}/resolve`, { decision: "deny", reason: "first" });
      await route.continue();
    });
    await button(page, "Approve").click();
    await sees(page, "Your decision was not taken. Approval already resolved");
    await sees(page, "Denied by on-call: “first”");
    assert.deepEqual(await button(page, "Approve").boundingBox(), before[1]);
    assert.deepEqual(sent("write_note"), []);
  });

  await t.test("each viewer sees only what their rights and tenant allow", async (t) => {
    const page = await openPage(t);
    const id = await scene.hold("write_note", { n: 4 });
    await page.goto(scene.urlFor("outsider", `#/inbox/${id}`));
    await sees(page, "you are not among the approvers");
    assert.ok(await button(page, "Approve").isDisabled());
    // The list loads apart from the open call.
    await page.locator(`a[href$="${id}"]`).waitFor();
    await page.keyboard.press("Escape");
    await hasFocus(page, `a[href$="${id}"]`);
    await page.goto(scene.urlFor("globex-admin", `#/inbox/${id}`));
    await sees(page, "Not found");
    await sees(page, "Nothing is waiting");
    await page.goto(scene.urlFor("viewer"));
    await sees(page, "You do not have access");
    await page.getByRole("link", { name: "Servers" }).click();
    await page.getByRole("link", { name: "billing.default" }).click();
    await sees(page, "Seeing the rules takes the permission policy:read");
  });

  await t.test("refusals arrive live, can be filtered, and lead to the rule on its server's page", async (t) => {
    const page = await openPage(t);
    await page.goto(scene.urlFor("on-call", "#/refusals?q=customer"));
    await page.getByRole("img", { name: /^0 refused and 0 observed/ }).waitFor();
    for (const tool of ["delete_customer", "delete_customer", "list_customers"]) await scene.call(tool);
    await page.getByRole("img", { name: /^2 refused and 1 observed/ }).waitFor();
    assert.deepEqual(sent("delete_customer"), []);
    await page.getByLabel("Outcome").selectOption("Refused");
    await eventually(async () => assert.equal(await page.locator("tbody tr").count(), 1));

    await page.getByRole("link", { name: /tools.deny: delete_\*/ }).click();
    assert.equal(await page.locator("mark").innerText(), "delete_*");
    await sees(page, "This policy is in force");
    const { policies } = await scene.api("mcp_servers/billing/detail");
    for (const text of [policies[0].policy_id, policies[1].policy_id, PIN, "1 of 1 acknowledged", "U+202Etxt.exe"])
      await sees(page, text);

    await page.goBack();
    await page.getByRole("img", { name: /^2 refused and 0 observed/ }).waitFor();
    await page.getByLabel("Search").fill("no such tool");
    await sees(page, "Nothing matches");
  });
});
