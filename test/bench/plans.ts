import { generateKeyPairSync } from "node:crypto";
import { SignJWT } from "jose";
import { SECRET_GROUPS } from "../../crds/egress-policy.ts";
import { userCredentialOf } from "../../policy/compile/broker.ts";
import type { Resources } from "../../policy/compile/resources.ts";
import { digestOf } from "../../policy/match/digest.ts";
import { KEYED_AUTH, keyOf } from "../support/callers.ts";
import { compiled, mcpGateway, policy, server } from "../support/manifests.ts";
import { newSigner } from "../support/tokens.ts";
import type { SidecarPlan } from "./sidecar.ts";
import { TOOL_COUNT, toolDefinition, toolName } from "./workload.ts";

export const GLOBS = 200;
const ISSUER = "https://id.example";
const SHAPES = [(word: string) => `${word}_*`, (word: string) => `*_${word}`, (word: string) => `get_*_${word}_v?`];

const globs = (word: string) => Array.from({ length: 99 }, (_, index) => SHAPES[index % 3](`${word}x${index}`));
export const urlOf = (port: number) => `http://127.0.0.1:${port}/mcp`;
export const local = (port: number) => ({ type: "local", url: urlOf(port) }) as const;

/** Half of the globs allow and half deny. Only the last that allows matches the calls. */
function fullPolicy(globCount = GLOBS, spec: object = {}) {
  const count = globCount / 200;
  const upstreams = Array.from({ length: count }, (_, index) => ({
    name: `part-${index}`,
    tools: {
      allow: [...globs(`may${index}`), index === count - 1 ? "read_item_*" : `list${index}_*`],
      deny: [...globs(`not${index}`), `drop${index}_*`],
    },
    arguments: { deny: { secretPatterns: [...SECRET_GROUPS], maxPayloadBytes: 65_536 } },
  }));
  return policy("full", { upstreams, ...spec });
}

function plansOf(resources: Partial<Resources>, upstreams: SidecarPlan["upstream"][]): SidecarPlan[] {
  return [...compiled(resources).snapshots.values()].map((hashed, index) => ({
    server: { id: hashed.snapshot.server.id, uid: hashed.snapshot.server.uid },
    versioned: { ...hashed, revision: 1 },
    upstream: upstreams[index],
  }));
}

export function fullPlan(upstream: SidecarPlan["upstream"], globCount = GLOBS): SidecarPlan {
  return plansOf({ policies: [fullPolicy(globCount)] }, [upstream])[0];
}

function pinsOnEachTool() {
  const pins = Array.from({ length: TOOL_COUNT }, (_, index) => [toolName(index), digestOf(toolDefinition(index))]);
  return { pins: Object.fromEntries(pins), digestEnforcement: "Block", unpinned: "Block" };
}

/** The full policy, and a pin on each tool that is called. */
export function pinnedPlan(upstream: SidecarPlan["upstream"]): SidecarPlan {
  const servers = [server("files", { toolProjection: pinsOnEachTool() })];
  return plansOf({ servers, policies: [fullPolicy()] }, [upstream])[0];
}

/** The full policy, and also a JWT on each call, a pin on each tool and a CEL rule. */
export async function extrasPlan(upstream: SidecarPlan["upstream"]) {
  const { publicKey, privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const token = await new SignJWT({ sub: "agent", iss: ISSUER, aud: "mcp", tenant_id: "acme", groups: ["bots"] })
    .setProtectedHeader({ alg: "RS256" })
    .setExpirationTime("2h")
    .sign(privateKey);
  const spec = {
    auth: { issuers: [{ issuer: ISSUER, audiences: ["mcp"] }] },
    toolProjection: pinsOnEachTool(),
  };
  const when = "!pathWithin(args.path, '/workspace') || caller.tenant != 'acme'";
  const resources = {
    servers: [server("files", spec)],
    policies: [fullPolicy(GLOBS, { rules: [{ name: "stay-inside", tools: ["read_*"], when, action: "Deny" }] })],
    tokenKeys: { issuers: [{ issuer: ISSUER, keys: [publicKey.export({ format: "jwk" })] }] },
  };
  return { plan: plansOf(resources, [upstream])[0], headers: { authorization: `Bearer ${token}` } };
}

/** The full policy and a JWT on each call. With `brokerUrl`, the server is called with the caller's own token. */
export async function signedInPlan(upstream: SidecarPlan["upstream"], brokerUrl?: string) {
  const signer = newSigner(ISSUER);
  const auth = { issuers: [{ issuer: ISSUER, audiences: ["mcp"], signIn: { secretRef: { name: "idp" } } }] };
  const files = server("files", { auth, upstream: brokerUrl ? { userOAuth: {} } : undefined });
  const broker = { url: brokerUrl ?? "https://127.0.0.1:1", publicKeysOf: () => [], defaultUrlOf: () => undefined };
  const resources = { servers: [files], policies: [fullPolicy()], tokenKeys: { issuers: [signer.keySet] }, broker };
  const plan = { ...plansOf(resources, [upstream])[0], userCredential: userCredentialOf(files) };
  return { plan, headers: { authorization: `Bearer ${await signer.sign()}` } };
}

/** A server under the full policy, which is to have the peer port `port`, and an MCPGateway that lists its tools flat. */
export function aggregatorPlans(upstream: SidecarPlan["upstream"], port: number) {
  const servers = [server("files", { gatewayRefs: [{ name: "door", namespace: "team-a" }] })];
  const gateways = [
    mcpGateway("door", { auth: KEYED_AUTH, toolAccess: { mode: "front_door" }, toolProjection: { flat: ["files/*"] } }),
  ];
  const joining = {
    servers,
    gateways,
    groups: [],
    namespaces: [],
    addressOf: () => ({ url: `https://127.0.0.1:${port}/mcp` }),
  };
  const reportedTools = new Map([
    [servers[0].metadata.uid, Array.from({ length: TOOL_COUNT }, (_, at) => toolName(at))],
  ]);
  const [member, front] = plansOf({ servers, gateways, joining, reportedTools, policies: [fullPolicy()] }, [
    upstream,
    { type: "aggregate" },
  ]);
  return { member: { ...member, peerPort: port }, front, headers: keyOf("ci") };
}
