import assert from "node:assert/strict";
import { test } from "node:test";
// Generated from the CRDs that Cilium publishes.
import { CiliumNetworkPolicy } from "@kubernetes-models/cilium/cilium.io/v2/CiliumNetworkPolicy";
import { planned, reaching } from "../../support/operator/containment-plans.ts";

const ports = Array.from({ length: 64 }, (_, index) => 8000 + index);
const { ciliumPolicy } = planned(
  [
    reaching("a", [
      { host: "API.example.com." },
      { host: "*.cdn.example", ports: ports.slice(0, 32) },
      { host: "*.cdn.example", ports: ports.slice(32) },
    ]),
  ],
  { hasCilium: true, settings: { dnsAddresses: ["169.254.20.10/32"] } },
);
const anyPort = planned([], {
  hasCilium: true,
  spec: { capabilities: { network: { egress: [{ host: "_x.example", port: 0 }] } } },
}).ciliumPolicy;

function* leaves(node: any): Generator<[any, string]> {
  for (const [key, value] of Object.entries(node)) {
    if (typeof value === "object") yield* leaves(value);
    else yield [node, key];
  }
}

test("the Cilium policies agree with Cilium's schema, and it knows every field of theirs", () => {
  for (const policy of [ciliumPolicy, anyPort]) {
    const validate = () => new CiliumNetworkPolicy(policy).validate();
    validate();
    // The schema passes over a field that it does not know, so each value must be one that it can refuse.
    for (const [node, key] of leaves(policy.spec)) {
      const value = node[key];
      node[key] = { wrong: true };
      assert.throws(validate, /must/, key);
      node[key] = value;
    }
  }
});

test("DNS passes through Cilium, and each name has its own ports", () => {
  const [dns, otherDns, wildcard, exact] = ciliumPolicy.spec.egress;
  for (const { toPorts } of [dns, otherDns]) assert.deepEqual(toPorts[0].rules, { dns: [{ matchPattern: "*" }] });
  const opened = ({ toFQDNs, toPorts }) => [toFQDNs, toPorts.flatMap((part) => part.ports.map(({ port }) => +port))];
  assert.deepEqual(opened(wildcard), [[{ matchPattern: "*.cdn.example" }], ports]);
  assert.deepEqual(opened(exact), [[{ matchName: "api.example.com" }], [80, 443]]);
});
