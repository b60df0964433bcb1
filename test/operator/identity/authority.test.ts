import assert from "node:assert/strict";
import { X509Certificate } from "node:crypto";
import { test } from "node:test";
import { issueServerCertificate, type KeyPair, rotated, signerAmong } from "../../../operator/identity/authority.ts";

test("over three years, a pod whose trust is four weeks old always accepts the certificate", async () => {
  const history: KeyPair[][] = [];
  for (let week = 0; week < 156; week++) {
    const now = Date.UTC(2030, 0, 1 + 7 * week);
    history.push(await rotated(history.at(-1) ?? [], now));
    const leaf = new X509Certificate(
      (await issueServerCertificate(signerAmong(history[week], now), "operator.example")).cert,
    );
    assert.ok(history[Math.max(0, week - 4)].some(({ cert }) => leaf.verify(new X509Certificate(cert).publicKey)));
    assert.ok(leaf.validToDate.getTime() > now && leaf.checkHost("operator.example") && history[week].length <= 2);
  }
});
