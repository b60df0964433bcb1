import { flag, integer, list, object, oneOf, optional, section, text } from "../fields.ts";

/** Those of Pod Security `baseline`. Others, such as NET_RAW, would let the server read the sidecar's traffic. */
const CAPABILITIES = [
  "AUDIT_WRITE",
  "CHOWN",
  "DAC_OVERRIDE",
  "FOWNER",
  "FSETID",
  "KILL",
  "MKNOD",
  "NET_BIND_SERVICE",
  "SETFCAP",
  "SETGID",
  "SETPCAP",
  "SETUID",
  "SYS_CHROOT",
] as const;

const MAX_ID = 2 ** 31 - 1;

const profile = {
  type: oneOf(["RuntimeDefault", "Localhost", "Unconfined"], "The kind of profile."),
  localhostProfile: optional(text("For Localhost, the profile on the node.", 1024)),
};

/** A pod or a container may state these. Either way they reach the server's container alone. */
const processFields = {
  runAsUser: optional(integer("The server's UID. Needed if its image's user is root or a name.", 0, MAX_ID)),
  runAsGroup: optional(integer("The server's GID.", 0, MAX_ID)),
  runAsNonRoot: optional(flag("Whether the server is kept from running as root. Unset: true.")),
  seccompProfile: section("The server's seccomp profile. Unset: RuntimeDefault.", profile),
  appArmorProfile: section("The server's AppArmor profile.", profile),
  seLinuxOptions: section("The server's SELinux context.", {
    user: optional(text("The user.", 253)),
    role: optional(text("The role.", 253)),
    type: optional(text("The type.", 253)),
    level: optional(text("The level.", 253)),
  }),
};

const sysctl = object({ name: text("The parameter.", 253), value: text("Its value.", 253) });

export const securityFields = {
  podSecurityContext: section("As in a pod, but the sidecar keeps its own user and profiles.", {
    ...processFields,
    fsGroup: optional(integer("The group that owns the volumes.", 0, MAX_ID)),
    fsGroupChangePolicy: optional(oneOf(["OnRootMismatch", "Always"], "When a volume's files are given to it.")),
    supplementalGroups: optional(list(integer("A GID.", 0, MAX_ID), "Further groups.", 64)),
    supplementalGroupsPolicy: optional(oneOf(["Merge", "Strict"], "Whether the image's groups count too.")),
    seLinuxChangePolicy: optional(oneOf(["MountOption", "Recursive"], "How volumes are labelled.")),
    sysctls: optional(list(sysctl, "Kernel parameters of the pod.", 32)),
  }),
  containerSecurityContext: section(
    "For the server's container. A field left unset keeps its safe default: non-root, a read-only root file system, no privilege escalation, RuntimeDefault seccomp and no capabilities.",
    {
      ...processFields,
      readOnlyRootFilesystem: optional(flag("Whether the image's files are read-only. Unset: true.")),
      allowPrivilegeEscalation: optional(flag("Whether a process may gain privileges. Unset: false.")),
      privileged: optional(
        flag("Only false is accepted.", {
          "x-kubernetes-validations": [{ rule: "!self", message: "a privileged server could read the sidecar's keys" }],
        }),
      ),
      procMount: optional(oneOf(["Default"], "How /proc is masked.")),
      capabilities: section("Linux capabilities.", {
        add: optional(list(oneOf(CAPABILITIES, "A capability."), "Those that the server gets.", 16)),
        drop: optional(list(text("A capability.", 32), "ALL is dropped whatever this says.", 64)),
      }),
    },
  ),
};
