import assert from "node:assert/strict";
import { HTTPRoute } from "@kubernetes-models/gateway-api/gateway.networking.k8s.io/v1/HTTPRoute";
import { TYPES } from "../../../operator/kube/objects.ts";

const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };

/** It has no schema, so pass what is stored under it to `assertValidRoute`. */
export const ROUTE_DEFINITION = {
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  metadata: {
    name: "httproutes.gateway.networking.k8s.io",
    annotations: { "api-approved.kubernetes.io": "unapproved, for tests" },
  },
  spec: {
    group: "gateway.networking.k8s.io",
    scope: "Namespaced",
    names: { kind: TYPES.httpRoute.kind, plural: TYPES.httpRoute.plural },
    versions: [{ name: "v1", served: true, storage: true, schema, subresources: { status: {} } }],
  },
};

/** By the Gateway API's published schema, which lacks its CEL rules. */
export function assertValidRoute({ metadata: { name }, spec }: any): void {
  assert.doesNotThrow(() => new HTTPRoute({ metadata: { name }, spec: structuredClone(spec) }).validate());
}
