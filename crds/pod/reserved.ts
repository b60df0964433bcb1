import type { ValidationRule } from "../fields.ts";

/** Names that a spec may not use. The pattern means the same to CEL and to JavaScript. */
export interface Reserved {
  pattern: string;
  message: string;
}

export const RESERVED = {
  secret: {
    pattern:
      "^(mcp(gw)?-.+-gateway-key|mcp-.+-(proxy-credential|package-installer)|hangar-gate-(identity|broker-keys|lock-.+|definitions-.+|restore-.+))$",
    message:
      "the key Secret of a sidecar, an MCPGateway, the operator or the broker, a proxy credential, or the operator's stored state is for its owner alone",
  },
  serviceAccount: {
    pattern: "^hangar-gate(-broker)?$",
    message:
      "hangar-gate is the operator's service account, which reads every Secret, and hangar-gate-broker is the broker's; give the server its own",
  },
  claim: {
    pattern: "^hangar-gate-(broker|call-index)$",
    message: "that claim holds the database of the broker or the call index",
  },
  configMap: {
    pattern: "^(mcp(gw)?-.+-snapshot|hangar-gate-(policies-.+|last-enforced-.+|recorded-blocks))$",
    message:
      "a snapshot ConfigMap is for its sidecar or MCPGateway alone, and the operator's stored state for the operator",
  },
  volume: { pattern: "^(gateway|hangar)-", message: "volumes named gateway-* and hangar-* are the operator's" },
  mountPath: {
    // A container runtime resolves `.` and `..` in the path.
    pattern: "^(.*/[.][.])?(/+[.])*/+hangar(/|$)",
    message: "/hangar holds the stdio host; mount the volume elsewhere",
  },
  audience: { pattern: "^mcp-hangar[.]io/gateway$", message: "a token of this audience is for the sidecar alone" },
  label: {
    pattern: "^(mcp-hangar[.]io/|app[.]kubernetes[.]io/managed-by$|pod-template-hash$)",
    message: "pods are found by mcp-hangar.io/*, app.kubernetes.io/managed-by and pod-template-hash; remove that label",
  },
  annotation: {
    pattern: "^(mcp-hangar[.]io/|[^/]*(apparmor|seccomp)[.]security[.])",
    message: "mcp-hangar.io/* is the operator's, and AppArmor and seccomp belong in containerSecurityContext",
  },
} satisfies Record<string, Reserved>;

export const TLS_SECRET_MESSAGE = "the listener's TLS Secret is for the sidecar alone";

export function notReserved({ pattern, message }: Reserved): { "x-kubernetes-validations": ValidationRule[] } {
  return { "x-kubernetes-validations": [{ rule: `!self.matches('${pattern}')`, message }] };
}

export function noReservedKey({ pattern, message }: Reserved): { "x-kubernetes-validations": ValidationRule[] } {
  return { "x-kubernetes-validations": [{ rule: `self.all(key, !key.matches('${pattern}'))`, message }] };
}
