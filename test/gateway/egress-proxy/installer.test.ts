import assert from "node:assert/strict";
import { test } from "node:test";
import { installerAccountOf } from "../../../control/egress/installer-route.ts";
import { sha256 } from "../../../policy/hash.ts";
import { hosts, scene } from "../../support/egress-proxy.ts";
import { server } from "../../support/manifests.ts";

test("an installer reaches its registry at a private address, and nothing that its server may reach", async (t) => {
  const files = server("files", { image: undefined, package: { npm: "sample@1.0.0" } });
  const registries = [{ url: "https://inside.example.com/npm/", downloadHosts: ["link-local.example.com"] }];
  const policies = [hosts("files", ["api.example.com", "inside.example.com"])];
  const { tunnel, dialled } = await scene(t, policies, { servers: [files], registries });
  const { name, uid } = installerAccountOf(files);
  const asInstaller = [`Proxy-Authorization: Basic ${btoa(`${name}:${sha256(uid)}`)}`];
  for (const target of ["api.example.com:443", "inside.example.com:22", "link-local.example.com:443"])
    assert.equal((await tunnel(target, asInstaller)).status, 403, target);
  assert.equal((await tunnel("inside.example.com:443")).status, 403);
  assert.deepEqual(dialled, []);
  assert.equal((await tunnel("inside.example.com:443", asInstaller)).status, 200);
});
