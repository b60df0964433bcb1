import assert from "node:assert/strict";
import { test } from "node:test";
import { redactedCopy } from "../../lib/record/redact.ts";

const GENERATED = "q7Zp".repeat(8);
const copyOf = (value: unknown) => JSON.parse(redactedCopy(JSON.stringify(value), 32_768).copy);

/**
 * Names from the schemas of published servers, by npm package or GitHub repository. Which of them are credentials is
 * model-labelled, and the values are made up.
 */
const PUBLISHED: Record<string, { ordinary?: object; credentials?: string[] }> = {
  "@atlassian-dc-mcp/jira 0.34.0": {
    ordinary: { issueKey: "OPS-1", inwardIssueKey: "OPS-2", outwardIssueKey: "OPS-3" },
  },
  "aashari/mcp-server-atlassian-jira 791bd1a": { ordinary: { issueIdOrKey: "OPS-1", projectKeyOrId: "OPS" } },
  "mcpdotdirect/evm-mcp-server 1e1d879": { ordinary: { tokenAddress: `0x${"a1".repeat(20)}` } },
  "@auth0/auth0-mcp-server 0.1.0-beta.19": {
    ordinary: {
      token_lifetime: 86_400,
      idle_token_lifetime: 3600,
      token_dialect: "rfc9068_profile",
      token_endpoint_auth_method: "none",
      jwt_configuration: { alg: "RS256" },
    },
    credentials: ["signing_secret", "secrets"],
  },
  "@azure-devops/mcp 2.10.0": { ordinary: { continuationToken: GENERATED, authorEmail: "a@corp.example" } },
  "@cloudflare/mcp-server-cloudflare 0.2.0": {
    ordinary: { key: "backups/2026.sql", secretName: "DB_PASSWORD" },
    credentials: ["secretValue"],
  },
  "@executeautomation/playwright-mcp-server 1.0.12": { ordinary: { key: "Enter" }, credentials: ["token"] },
  "@f4ww4z/mcp-mysql-server 0.1.0": { credentials: ["password"] },
  "@heroku/mcp-server 1.2.8": { ordinary: { max_tokens_per_inference_request: 1024 } },
  "@modelcontextprotocol/server-redis 2025.4.25": { ordinary: { key: `cart:${GENERATED}` } },
  "@shinzolabs/gmail-mcp 1.7.4": { ordinary: { pageToken: GENERATED }, credentials: ["encryptedKeyPassword"] },
  "@twilio-alpha/mcp 0.7.0": {
    ordinary: {
      CredentialSid: `CR${"a1".repeat(16)}`,
      EncryptionKeySid: `CR${"a1".repeat(16)}`,
      IdempotencyKey: GENERATED,
      PublicKey: GENERATED,
      PageToken: GENERATED,
      Key: "settings",
      KeyType: "restricted",
      TokenType: "one-time",
      SipAuthUsername: "desk",
      HelpKeywords: ["HELP"],
      AuthorizeRedirectUrl: "https://corp.example/back",
    },
    credentials: [
      "ApiKey",
      "AuthPayload",
      "ClientSecret",
      "Credentials",
      "PrivateKey",
      "RefreshToken",
      "SipAuthPassword",
    ],
  },
  "@zereight/mcp-gitlab 3.5.3": {
    ordinary: { key: "DEPLOY_TARGET", page_token: GENERATED, deploy_key_id: 7, author_username: "ann" },
    credentials: ["approval_password", "signing_token", "token"],
  },
  "mcp-server-kubernetes 4.1.7": { ordinary: { key: "app.yaml", secretType: "generic" } },
};

test("of published servers' arguments, the credentials are hidden and the others shown", () => {
  for (const [source, { ordinary = {}, credentials = [] }] of Object.entries(PUBLISHED)) {
    const all = (value: string) => ({ ...ordinary, ...Object.fromEntries(credentials.map((name) => [name, value])) });
    assert.deepEqual(copyOf(all("hunter2")), all("[REDACTED]"), source);
  }
});

test("a name that can mean either is judged by its value", () => {
  for (const [name, ordinary, credential] of [
    ["key", "3f2b8c1e-7a40-4d5b-9c61-0e8f4a2d7b93", GENERATED],
    ["keys", ["a", "b"], ["a", GENERATED]],
    ["token", "USDC", "hunter2"],
    ["tokens", 512, ["hunter2"]],
    ["ssh_key", `ssh-ed25519 AAAA${GENERATED} ann`, "hunter2"],
    ["pwd", "/srv/app", "hunter2"],
    ["pin", 13, "1234"],
    ["card_pin", "13", 1234],
    ["max_output_tokens", "4096", "hunter2"],
    ["tokens", ["ETH", "USDC"], ["ETH", GENERATED]],
    ["secret_id", "prod/db", "3f2b8c1e-7a40-4d5b-9c61-0e8f4a2d7b93"],
  ] as [string, unknown, unknown][]) {
    assert.deepEqual(copyOf([{ [name]: ordinary }, { [name]: credential }]), [
      { [name]: ordinary },
      { [name]: "[REDACTED]" },
    ]);
  }
  const plain = { sortKey: "created", max_tokens: 4096, token_amount: "250.5", private_key_path: "~/.ssh/id" };
  assert.deepEqual(copyOf(plain), plain);
  for (const name of ["STRIPE_KEY", "PGPASSWORD", "password_confirmation", "api_key_prod", "page_access_token", "otp"])
    assert.deepEqual(copyOf({ [name]: "hunter2" }), { [name]: "[REDACTED]" });
});

test("in a pair, the name is shown and a credential's value is not", () => {
  const pairs = (value: string) => [
    { key: "DB_PASSWORD", value },
    { name: "Authorization", value },
    { Key: "team", Value: "sre" },
  ];
  assert.deepEqual(copyOf(pairs("hunter2")), pairs("[REDACTED]"));
});

test("in a text, a credential is known by its format or its name, and ordinary values stay", () => {
  const texts = (secret: (text: string) => string) => [
    `use ${secret(["sk", "proj", GENERATED].join("-"))} or ${secret(["glpat", GENERATED].join("-"))}`,
    `curl -H 'Authorization: Basic ${secret("YTpodW50ZXIy")}'`,
    `/list?pageToken=${GENERATED}&key=backups/2026.sql&access_token=${secret("hunter2")}`,
    `AccountName=a;AccountKey=${secret("aHVudGVyMg==")};`,
    "git checkout sk-rework-the-billing-export-job",
  ];
  assert.deepEqual(
    copyOf(texts(String)),
    texts(() => "[REDACTED:credential]"),
  );
});
