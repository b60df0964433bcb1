import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

/** For the words of each claim, the title of the test that shows it, in the file that they link to. */
const TITLES = {
  "this one verdict": "under load each call has one verdict, each line is its RFC 8785 form, and the chain holds",
  "written before dispatch": "a call waits until its verdict has been written",
  "outlasts a killed sidecar": "after SIGKILL under load, every call that the server saw has its verdict",
  "a missing record shows": "the operator's checkpoints show a cut tail and a missing replica",
  "the very arguments that were judged": "arguments reach the server byte for byte",
  "confirm the arguments": "only the state folder's key confirms a call's arguments, across restarts",
  "lead to the rules": "the log alone gives the rules behind a verdict's ids",
  "signed by a listed issuer, meant for this server and unexpired":
    "a forged, foreign or expired token is refused with 401, recorded without its text, and never reaches the server",
  "tenant came from the credential": "the caller's credential never goes upstream, and no header supplies a tenant",
  session: "a session belongs to the caller who opened it",
  task: "a task belongs to the caller who started it",
  "that MCPGateway named the caller": "a caller is believed from no certificate but a joined MCPGateway's",
  "that policy refused the call": "a denial's record has the documented form, and a warning gives its reason",
  "no other could have overridden it": "adding a deny, a scope, a block or an Enforce policy never loosens a verdict",
  "matched or could not be evaluated": "a rule sees the arguments, and one that fails at run time denies",
  "told only that the tool was not found":
    "denied, withdrawn, blocked and unknown tools get one answer, and the log tells them apart",
  "broke the tool's schema": "arguments that break the schema are refused under Block and recorded under Warn",
  "it could not be used": "a schema that cannot be used is a fault, never a pass",
  "disagreed with the body": "a header that disagrees with the body is refused with sessions or stateless",
  "could not be checked": "required validation cannot be dodged by an older revision",
  "listed more than it declares": "drift under block stops every tool call while it lasts",
  "held on every replica": "a quarantine holds on every replica and after a restart, whatever block has its name",
  "withheld for its definition": "a tool with an invalid x-mcp-header is withheld, and counted once",
  "a budget of this replica was spent":
    "a call over its rate limit never reaches the server, and is told when to try again",
  "no credential of this caller":
    "a caller with no credential gets a link only for an allowed call, and the server sees nothing",
  "this request was not dispatched":
    "a call that is pending, denied, expired or used is not dispatched, and the caller is told what to do",
  "granted it": "an approved call is dispatched under a verdict that names the approval and who decided",
  "these very arguments": "calls share an approval only if their raw arguments are the same",
  "had not expired": "an approval that expires as it is used dispatches nothing",
  "tool was unchanged": "a tool that changed without a word during the hold is not called",
  "every other gate passed": "every gate is asked again after the hold, and again after the approval is used",
  "as listed after the call arrived": "a pin catches a change that the server does not announce",
  "for this session": "a pin catches a definition shown only to one session or one client",
  "the digest differed": "under Warn a changed tool is served and recorded",
  "would have refused": "a policy in Audit lets the call through and leaves a finding beside its verdict",
  "had no effect": "a policy in Audit never changes an outcome",
  "matched a pattern": "a secret is caught on every route from the server",
  "answered no known request": "a response to no known request is withheld, with a record",
  "for the server whose credential was shown": "one server's credential does not open another's hosts",
  "began with TLS for that name": "a tunnel to a name must begin with TLS for that name",
  "was cut": "removing a host cuts its downloads, and leaves another host's",
};

const PAGE = new URL("../../docs/verdicts.md", import.meta.url);
const claims = readFileSync(PAGE, "utf8")
  .split("\n")
  .filter((line) => line.startsWith("- "));
const citedIn = (claim: string) =>
  [...claim.matchAll(/\[([^\]]+)\]\((\S+\.test\.ts)\)/g)].map(([, words, file]) => ({ words, file }));

test("every claim on the page of verdicts cites a test", () => {
  assert.ok(claims.length > 0);
  assert.deepEqual(
    claims.filter((claim) => citedIn(claim).length === 0),
    [],
  );
});

test("every test that the page cites exists", () => {
  const cited = claims.flatMap(citedIn);
  assert.deepEqual(
    cited.map(({ words }) => words),
    Object.keys(TITLES),
  );
  const isPresent = ({ words, file }) => readFileSync(new URL(file, PAGE), "utf8").includes(`test("${TITLES[words]}",`);
  assert.deepEqual(
    cited.filter((each) => !isPresent(each)),
    [],
  );
});
