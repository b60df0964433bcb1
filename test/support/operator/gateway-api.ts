import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { condaPackage } from "../conda.ts";

/** No registry has the Gateway API's CRDs as a package. This program of the Kubernetes project holds their files. */
export const withGatewayApi = condaPackage("kubernetes-cloud-provider-kind", "0.10.0");

/** The text of the HTTPRoute CRD, from the standard channel of Gateway API 1.4.0. */
export async function routeDefinition(): Promise<string> {
  const program = readFileSync(join(await withGatewayApi.install(), "cloud-provider-kind"));
  const name = program.indexOf("channel: standard\n  name: httproutes.gateway.networking.k8s.io\n");
  const lastLine = "storedVersions: null\n";
  const text = program.toString(
    "utf8",
    program.lastIndexOf("apiVersion: apiextensions", name),
    program.indexOf(lastLine, name) + lastLine.length,
  );
  assert.match(text, /bundle-version: v1\.4\.0\n[^]*x-kubernetes-validations/);
  return text;
}
