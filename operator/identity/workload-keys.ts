import type { PeerCredentials } from "../../lib/auth/peer-identity.ts";
import type { VersionedKeys } from "../../lib/channel/keys.ts";
import { ArgumentsKey } from "../../lib/record/arguments-key.ts";
import type { Workload } from "../../policy/compile/resources.ts";
import type { Caches } from "../caches/caches.ts";
import { gatewaysNamedBy, serversNaming } from "../caches/joining.ts";
import { acceptedVersions, type KeyVersion, type KeyVersions, readableVersions } from "./key-versions.ts";
import { type KeyName, keyNameOf, uidIn } from "./key-names.ts";
import type { Keyring } from "./keyring.ts";

/** Those that a workload's pods are given something of. */
const FLEET_KEYS_IN_PODS: KeyName[] = ["ca", "snapshots", "arguments", "shared"];

/** The other ends of a workload's links. */
export function peersOf(caches: Caches, workload: Workload): Workload[] {
  return workload.kind === "MCPServer" ? gatewaysNamedBy(caches, [workload]) : serversNaming(caches, [workload]);
}

/** A workload's key depends on one of the fleet and on one of its own, so that rotating either replaces it. */
function* derivedFor(
  keyring: Keyring,
  name: "shared" | "arguments",
  uid: string,
  choose: (versions: KeyVersions) => KeyVersion[],
): Generator<Buffer> {
  for (const ofFleet of choose(keyring.versionsOf(name)))
    for (const own of choose(keyring.versionsOf(keyNameOf(uid))))
      yield keyring.derive("gateway key", uid, ofFleet, own);
}

/** The key of `arguments_hash`: the earlier one that has this id if it is still known, and otherwise the present one. */
export function argumentsKeyOf(keyring: Keyring, uid: string, id?: string): ArgumentsKey {
  const known = (versions: KeyVersions): KeyVersion[] => [...readableVersions(versions), ...(versions.dropped ?? [])];
  for (const bytes of id === undefined ? [] : derivedFor(keyring, "arguments", uid, known)) {
    const key = ArgumentsKey.derivedFrom(bytes);
    if (key.id === id) return key;
  }
  const [ofFleet, own] = [keyring.versionsOf("arguments").current, keyring.versionsOf(keyNameOf(uid)).current];
  return ArgumentsKey.derivedFrom(keyring.derive("gateway key", uid, ofFleet, own));
}

/**
 * The password for the egress proxy, and then those that it only accepts. It is in a pod's environment, so it changes
 * with the snapshot key, whose rotation replaces the pods.
 */
export function proxyPasswordsOf(keyring: Keyring, uid: string): string[] {
  const versions = readableVersions(keyring.versionsOf("snapshots"));
  return versions.map((version) => keyring.derive("proxy credential", uid, version).toString("hex"));
}

function revocationsOf(
  keyring: Keyring,
  names: KeyName[],
): Pick<VersionedKeys["keys"], "minGenerations" | "immediateRotations"> {
  const minGenerations: Record<string, number> = {};
  for (const name of names) {
    const uid = uidIn(name);
    const lowest = Math.min(...acceptedVersions(keyring.versionsOf(name)).map(({ generation }) => generation));
    if (uid && lowest > 0) minGenerations[uid] = lowest;
  }
  const immediateRotations = Math.max(0, ...names.map((name) => keyring.versionsOf(name).immediateAt ?? 0));
  return { minGenerations, immediateRotations };
}

/** For the broker and the call index, which any workload may call. */
export async function serviceCredentials(keyring: Keyring, uid: string): Promise<PeerCredentials> {
  const pem = await keyring.peerCertificate(uid, "");
  return { pem, authorities: keyring.trust.authorities, ...revocationsOf(keyring, keyring.rotatedNames) };
}

/** All that a workload's pods need. The revision is that of the last step that concerned them. */
export async function podKeysOf(
  keyring: Keyring,
  caches: Caches,
  workload: Workload,
  storedCertificate: string,
): Promise<VersionedKeys> {
  const { uid } = workload.metadata;
  const before = keyring.epoch;
  const peer = await keyring.peerCertificate(uid, storedCertificate);
  if (keyring.epoch !== before) return podKeysOf(keyring, caches, workload, storedCertificate);
  const linked = [workload, ...peersOf(caches, workload)].map(({ metadata }) => keyNameOf(metadata.uid));
  const names = [...FLEET_KEYS_IN_PODS, ...linked];
  return {
    revision: Math.max(...names.map((name) => keyring.versionsOf(name).revision)),
    keys: {
      shared: [...derivedFor(keyring, "shared", uid, acceptedVersions)].map((key) => key.toString("base64")),
      arguments: argumentsKeyOf(keyring, uid).toText(),
      peer,
      authorities: keyring.trust.authorities,
      snapshots: keyring.snapshotKeys.accepted,
      ...revocationsOf(keyring, names),
    },
  };
}
