import { generateKeyPairSync, hash, randomUUID } from "node:crypto";
import { createServer } from "node:http";
import type { TestContext } from "node:test";
import { SignJWT } from "jose";
import { pino } from "pino";
import { controlPlaneOver } from "./control-plane.ts";
import { IssuerKeys } from "../../control/issuer-keys/issuer-keys.ts";
import { guardedMock } from "./gateway.ts";
import { listenOnLoopback } from "./listen.ts";
import { compiled, server } from "./manifests.ts";

export const ISSUER = "https://id.example";
export const LOOPBACK = ["127.0.0.0/8"];
export const logger = pino({ level: "silent" });

export const inSeconds = (seconds: number) => Math.floor(Date.now() / 1000) + seconds;
export const bearer = (token: string) => ({ headers: { authorization: `Bearer ${token}` } });

export function newSigner(issuer = ISSUER) {
  const { publicKey, privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const kid = randomUUID();
  const jwk = { ...publicKey.export({ format: "jwk" }), kid };
  return {
    jwk,
    publicKey,
    privateJwk: { ...privateKey.export({ format: "jwk" }), kid },
    keySet: { issuer, keys: [jwk] },
    sign: (claims: object = {}, header: object = {}) =>
      new SignJWT({ iss: issuer, aud: "mcp", sub: "user-1", exp: inSeconds(3600), ...claims })
        .setProtectedHeader({ alg: "ES256", kid, ...header })
        .sign(privateKey),
  };
}

/** A signer whose keys are served on loopback, and its entry for `auth.issuers`. */
export async function servedIssuer(t: TestContext) {
  const listening = await listenOnLoopback(
    createServer((_request, response) => response.end(JSON.stringify({ keys: [signer.jwk] }))),
  );
  t.after(() => listening.close());
  const issuer = new URL(listening.url).origin;
  const signer = newSigner(issuer);
  return { ...signer, entry: { issuer, audiences: ["mcp"], jwksUri: `${issuer}/keys` } };
}

export function newApiKey(entry: object = {}) {
  const key = ["mcp", randomUUID()].join("_");
  return {
    key,
    sent: { headers: { "x-api-key": key } },
    entry: { principal: "ci", sha256: hash("sha256", key), ...entry },
  };
}

/** A sidecar before a recording server, given its spec and keys directly. */
export async function withAuth(t: TestContext, spec: object, tokenKeys?: any, options: object = {}) {
  const scene = await guardedMock(t, { bare: true, ...options });
  let revision = 0;
  const apply = (nextSpec: object, keys = tokenKeys) => {
    const [hashed] = compiled({ servers: [server("files", nextSpec)], tokenKeys: keys }).snapshots.values();
    scene.sidecar.push({ ...hashed, revision: ++revision });
  };
  apply(spec);
  return { ...scene, apply };
}

/** A control plane over resources that the test can change. */
export function controlOver(t: TestContext, given: object, keyOptions: object = {}) {
  const published: any[] = [];
  const state: any = { servers: [], policies: [], groups: [], namespaces: [], ...given };
  const store = {
    namespaces: () => state.servers.map(({ metadata }) => metadata.namespace),
    resources: (namespace) => ({
      ...state,
      servers: state.servers.filter(({ metadata }) => metadata.namespace === namespace),
    }),
    isCurrent: async () => true,
    published: async () => undefined,
    publish: async (_server, versioned) => void published.push(versioned),
  };
  const timing = { refreshMs: 3_600_000, minGapMs: 20 };
  const control = controlPlaneOver(
    store as any,
    logger,
    new IssuerKeys({ trustedNetworks: LOOPBACK, logger, timing, ...keyOptions }),
  );
  t.after(() => control.stop());
  return { control, state, store, published };
}
