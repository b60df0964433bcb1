// Every reason that a condition or an Event can have. docs/reference/conditions.md is made from these tables.

type Meanings = Record<string, string>;

export interface ConditionDescription {
  /** Which kinds have it, and when. */
  about: string;
  True?: Meanings;
  False?: Meanings;
  Unknown?: Meanings;
}

const UNDELIVERED = {
  NoGateways: "No sidecar is running. Look at the server's pods.",
  AwaitingAcknowledgement:
    "A sidecar is not connected to the operator, or has not reported the snapshot yet. If it lasts, read `kubectl logs POD -c gateway`, and let the pod reach the operator's port 9443.",
  SnapshotRejected: "A sidecar is too old for the snapshot. Let the upgrade reach this server.",
};

const NOT_APPLIED = {
  NameTaken:
    "An object that the operator did not make has a name that is needed. Delete the object, or rename the resource. It is Stalled, unless the object is left from a deleted resource.",
  InvalidSpec:
    "The API server refuses an object made from the spec. Change the field that the message names. It is Stalled.",
  ApplyFailed: "An object could not be written; the message has the API server's answer. The operator tries again.",
};

const NAME_PREFIX_REQUIRED =
  "Two issuers could give the same name, so their tokens are refused. Give each a `namePrefix`.";
const SIGN_IN_UNAVAILABLE =
  "No replica of the broker has acknowledged the settings and reached its database. Look at its pods, and at whether its claim is bound.";

export const CONDITIONS = {
  Ready: {
    about:
      "On every kind but MCPApproval. While it is False, `Reconciling` or `Stalled` is True with the same reason. A block, a quarantine or a failure to join leaves a server's `Ready` True, so that no sync waits for them.",
    True: {
      ProviderReady: "Every pod of the server is ready, has acknowledged its snapshot and has listed the tools.",
      NotVerified: "The server exits without its callers' secrets, so its tools could not be listed.",
      GatewayReady: "Every pod of the MCPGateway is ready and has acknowledged its snapshot.",
      Enforcing: "Every sidecar of its targets has acknowledged the policy or guardrail, in Enforce.",
      Auditing: "Every sidecar of its targets has acknowledged the policy or guardrail, in Audit.",
      Blocking: "Every sidecar in reach has acknowledged the block.",
      Expired: "The block stops nothing and can be deleted.",
      HealthyThresholdMet: "Enough of the group's members are Ready. One that refuses calls counts too.",
      Cold: "The resource, or every target or member, has `replicas: 0`, so nothing is served.",
      Sleeping: "The server sleeps, or no target is awake. One that wakes starts with the current rules.",
      NoServers: "The guardrail or block selects no server.",
    },
    False: {
      RollingOut: "The Deployment is rolling out. Wait.",
      PodsNotReady: "Pods are starting. Wait.",
      ServerStarting: "The sidecar has not listed the server's tools yet. Wait.",
      ToolsFetchFailed:
        "The server is still starting, or does not speak MCP where the sidecar looks. Most published servers need `transport.type: Stdio`; an HTTP server needs the right `port` and `path`. For a remote one, check `endpoint` and `upstream`.",
      Locking: "The package's dependencies are being locked. Running pods are left as they are.",
      LockFailed: "The package could not be locked; the message has what npm or uv said. The operator tries again.",
      LockDamaged:
        "The package's stored lock cannot be read. Restore the Secret that the message names, or delete it to lock again. It is Stalled.",
      InstallFailed:
        "A pod could not install the package from its lock; the message has the cause. The kubelet tries again.",
      ImagePullFailed:
        "The image's name is wrong, or the registry wants credentials; `kubectl describe pod` has its answer. For the sidecar's image, the chart's pull Secret must be in this namespace too. It is Stalled if the name is invalid, or the image is absent and may not be pulled.",
      ImageRunsAsRoot:
        "The image's user is root, or a name and not a number. Set `podSecurityContext.runAsUser`, to 1000 for example. It is Stalled.",
      CrashLoop:
        "A container keeps exiting. Read `kubectl logs POD -c server --previous`. The root file system is read-only, so give the server a volume for any path but `/tmp` that it writes to. It is Stalled.",
      ContainerCreateFailed: "The kubelet cannot make a container; the message has its cause.",
      PodCreateFailed: "The API server refuses the pod; the message has its cause.",
      PodSecurityRefused:
        "The spec loosens a setting that the namespace's Pod Security level requires. Remove the setting that the message names. It is Stalled.",
      QuotaExceeded:
        "A ResourceQuota is used up, or requires limits. Raise it, or set `resources` and `gateway.resources`. A rollout needs room for extra pods.",
      Unschedulable: "No node fits. Check requests, `nodeSelector`, `affinity` and `tolerations`, or add a node.",
      ProgressDeadlineExceeded:
        "The rollout outlasted `startupTimeout` for another cause, such as a volume that cannot be mounted. Read the pod's Events. It is Stalled.",
      ReferenceNotFound:
        "A Secret, a ConfigMap or a key is missing. Create it in the resource's namespace. Meanwhile the Deployment keeps its pods and follows only `replicas`.",
      VariableConflict: "A key that `envFrom` brings in has a name that is taken. Rename or remove it. It is Stalled.",
      SpecRefused:
        "The spec asks for what belongs to the sidecar, or for what a guardrail or the installation does not allow. Change the field that the message names. It is Stalled.",
      EndpointRefused:
        "An endpoint, issuer, key or token URL is private or plain HTTP. Use a public HTTPS address, or have the range added to the chart's `trustedNetworks`. It is Stalled.",
      ...NOT_APPLIED,
      NamePrefixRequired: `${NAME_PREFIX_REQUIRED} It is Stalled.`,
      IssuerKeysUnavailable:
        "The operator cannot fetch an issuer's keys, so its tokens are refused. Check `issuer` and `jwksUri`, and the operator's egress.",
      SignInUnavailable: SIGN_IN_UNAVAILABLE,
      Closed: "Every call is denied, as when a required policy is missing. Apply what the message names.",
      SnapshotNotStored:
        "The snapshot's ConfigMap could not be written, or a watch lags. The earlier snapshot stays in force, with any new block. Read the operator's log.",
      ...UNDELIVERED,
      InvalidRule:
        "A rule does not compile, or is an unsafe mistake. Correct the field that the message names. It is Stalled.",
      TargetNotFound: "The policy's `targetRef` names nothing in its namespace. Apply the target, or correct the name.",
      MatchesNothing:
        "A value of the block can match nothing; the message says what to write. The other values still hold. It is Stalled.",
      CallersAnonymous: "The block names callers, and no server in reach has `auth` or `gatewayRefs`. It is Stalled.",
      ServerOutOfReach: "The block names a server of another namespace. It still holds for the others. It is Stalled.",
      ServerNotFound: "The block names a server that does not exist. It still holds for the others.",
      HealthyThresholdNotMet: "Too few of the group's members are Ready.",
      NoProviders: "The group's selector matches no server.",
      InvalidSelector: "The group's selector is an unsafe mistake; the message says what to write. It is Stalled.",
    },
  },
  Reconciling: { about: "Present while the reason of `Ready` may pass by itself." },
  Stalled: {
    about:
      "Present while the reason of `Ready` needs an edit; Flux reads it as failed. Once a rollout passes `startupTimeout`, whatever holds up its pods is Stalled too.",
  },
  Available: {
    about: "On servers, MCPGateways and groups.",
    True: { Available: "At least one pod serves.", ProvidersAvailable: "At least one member of the group is ready." },
    False: {
      Unavailable: "No pod serves.",
      NoReadyProviders: "No member of the group is ready.",
      NoProviders: "The group's selector matches no server.",
    },
  },
  Compiled: {
    about: "On policies and guardrails.",
    True: { Compiled: "The rules compile; the message has the `policy_id`." },
    False: {
      InvalidRule:
        "The message names the field, and says what is in force meanwhile. `status.policyId` is the last good rule set or, with an unsafe mistake, the one as written.",
    },
  },
  L7Delivered: {
    about:
      "On servers, MCPGateways, policies and guardrails. A pod counts only while it is connected and reports the snapshot.",
    True: { Delivered: "Every live sidecar has acknowledged the current rules." },
    False: {
      ...UNDELIVERED,
      NotCompiled: "The last edit does not compile, so it was not sent.",
      TargetNotFound: "The policy's target does not exist.",
    },
  },
  Closed: {
    about: "On servers. Until every sidecar has acknowledged, it is False with the reason of `L7Delivered`.",
    True: { Closed: "Every call is denied; the message says why." },
    False: {
      Governed: "Calls are judged by the policies in `status.policies`.",
      AuditOnly: "Every policy is in Audit, so none refuses a call.",
      NoPolicy: "No policy applies to the server.",
    },
  },
  CallersAuthenticated: {
    about:
      "On servers and MCPGateways. Until every sidecar has acknowledged, it is False with the reason of `L7Delivered`.",
    True: {
      Authenticated: "Every caller needs a credential.",
      GatewaysOnly: "The server refuses direct callers, and its MCPGateways decide who may call.",
    },
    False: {
      NoAuth:
        "There is no `auth`, so any caller that the NetworkPolicy admits is served. A front door then denies them all, since none has a tenant.",
      AnonymousAllowed: "`auth.allowAnonymous` is set, so any caller that the NetworkPolicy admits is served.",
    },
  },
  RefusingCalls: {
    about: "On a server, while it refuses calls. The message says whether all calls or some, and by which rule.",
    True: {
      Blocked: "An MCPBlock stops some or all calls, until it is deleted or expires.",
      Withdrawn: "A tool is withdrawn, by `toolProjection` or through the API.",
      Quarantined:
        "The server has drifted under `enforcementMode: quarantine`. Review the change, then delete the block.",
      CapabilityDrift: "The server lists more tools than `spec.capabilities` declares, under `enforcementMode: block`.",
      ImageNotPinned:
        "A guardrail has `require.pinnedImage`, and the image or base image has no digest, or the guardrail does not list the package.",
      RequirementNotMet: "The server does not meet another of a guardrail's requirements.",
      EditRejected:
        "Every call is denied, since the server or one of its policies or guardrails has an edit that cannot be enforced. Correct what the message names.",
      PolicyMissing:
        "Every call is denied, since a policy in `requiredPolicies` does not apply to the server, or its namespace has the label `mcp-hangar.io/enforce-egress` and no policy in Enforce applies.",
      ToolChanged: "A tool differs from its pin, under `digestEnforcement: Block`.",
      NoToolAllowed: "Policies, guardrails or `toolAccess` deny every tool that the server lists.",
      Closed: "Every call is denied for another reason, such as an incomplete restore or rules that are too large.",
    },
  },
  ToolsChanged: {
    about: "On a server with pins, while one does not match.",
    True: {
      DigestMismatch: "What the message names is not as pinned. Review the change, then pin again or roll back.",
    },
  },
  ViolationDetected: {
    about: "On a server with `spec.capabilities`.",
    True: {
      CapabilityDrift: "A sidecar reports drift; the message says what it is and what follows.",
      Blocked: "A block for drift holds until every replica lists only what is declared.",
      Quarantined: "A block for drift holds until a person deletes it.",
    },
    False: { NoViolations: "No sidecar reports drift." },
    Unknown: { NotListed: "Not every sidecar has listed the server's tools." },
  },
  Full: {
    about: "On a server or an MCPGateway, which stays ready.",
    True: {
      SessionLimitReached:
        "A replica has had no room for a caller in the last minute. Raise `gateway.maxSessions`, add replicas, or choose another `transport.isolation`.",
    },
  },
  GatewaysJoined: {
    about: "On a server with `gatewayRefs`. The message has each cause.",
    True: { Joined: "The server has joined every MCPGateway that it names." },
    False: {
      GatewayNotFound: "`gatewayRefs` names no MCPGateway. Give its `namespace`; the default is the server's own.",
      NotAllowed: "The MCPGateway does not admit the server. Have its owner widen `allowedServers`.",
      NamePrefixRequired: NAME_PREFIX_REQUIRED,
    },
  },
  ServersReady: {
    about: "On MCPGateways. It does not bear on `Ready`.",
    True: { AllReady: "Every server that has joined and is awake is ready." },
    False: {
      NoServers: "No server has joined.",
      ServersNotReady:
        "`status.servers` names a server that is down, full or out of reach. Look at that server, and allow egress to its port 8933. If the detail names a certificate, check that the operator runs.",
    },
  },
  NamesCollide: {
    about: "On an MCPGateway, while several tools would have one flat name. It does not bear on `Ready`.",
    True: { FlatNameTaken: "Another tool had the name first. Set `prefix` in the other server's `gatewayRefs`." },
  },
  TokenExchangeValid: {
    about: "On an MCPGateway with `tokenExchange`. It does not bear on `Ready`.",
    True: { ServersMatch: "Each server that an entry names has joined, and is at the entry's host." },
    False: {
      ServerMismatch:
        "A server that an entry names has not joined, is at another host, speaks stdio or has `userOAuth`.",
    },
  },
  SignInReady: {
    about: "On a resource with `signIn`, and on a server that takes each caller's own credential.",
    True: { BrokerReady: "The broker serves it. The message gives the redirect URIs to register." },
    False: { SignInUnavailable: SIGN_IN_UNAVAILABLE },
  },
  RouteReady: {
    about: "On a server or an MCPGateway with `listener.httpRoute`. It does not bear on `Ready`.",
    True: { Accepted: "Each Gateway has accepted the HTTPRoute and resolved its references." },
    False: {
      Pending: "A Gateway has not answered yet.",
      NotAccepted: "A Gateway refuses the route; check its `allowedRoutes` and host names.",
      NotResolvedRefs: "A Gateway cannot resolve the route's Service.",
      PartiallyInvalid: "A Gateway supports only some of the route's rules.",
      URLTaken: "An older route of another server or MCPGateway has the same URL, and gets its requests.",
      AuthPending: "The route is made once every pod has acknowledged `auth`.",
      GatewayOnly: "The server refuses direct callers, so no route is made.",
      GatewayAPINotInstalled: "The cluster has no HTTPRoute CRD. Install it at any time.",
      ...NOT_APPLIED,
    },
  },
  WebhookSecretsFound: {
    about: "On a server, policy or guardrail whose approval webhooks name Secrets. It does not bear on `Ready`.",
    True: { Found: "Each webhook's Secret has its key." },
    False: { ReferenceNotFound: "A webhook lacks its Secret or key." },
  },
  Blocking: {
    about:
      "On blocks. It is True once every live sidecar in reach has acknowledged the block, and otherwise False with a reason of `Ready`. The message names the pods that lack it.",
  },
  FleetWide: {
    about: "On a block that applies in every namespace.",
    True: { OperatorNamespace: "The block is in the operator's namespace." },
  },
  BackstopApplied: {
    about: "On a contained server, and on each policy that names the network. It does not bear on `Ready`.",
    True: { BackstopApplied: "The API server holds the network policies." },
    False: {
      Pending: "A network policy is not yet as wanted; the server's `Ready` says why.",
      AuditOnly: "In Audit, connections are observed and not restricted.",
      NotApplicable: "A remote server has no pod to contain.",
      TargetNotFound: "The policy applies to no server.",
    },
  },
  Degraded: {
    about: "On groups, and wherever `BackstopApplied` is. It does not bear on `Ready`.",
    True: {
      WidenedByForeignPolicy:
        "Another NetworkPolicy selects the pods, and has an egress rule that the operator's lacks.",
      FQDNUpstreamsUnenforceable: "The flavor cannot enforce a host name, so that host stays closed.",
      CiliumUnavailable: "Cilium's CRD is not installed, so the flavor is Vanilla.",
      ProxyUnavailable: "The egress proxy is not installed.",
      DestinationUnresolved:
        "A Service is missing, has no selector or lacks the port, or an IPv4 range is written as IPv6. It stays closed.",
      GatewayEgressClosed:
        "A receiver or token URL that the sidecar needs may be closed. A rule for its port in the chart's `containment.extraEgress` counts as opening it.",
      RegistryClosed: "The pod has no way to its package's registry, since the egress proxy is not installed.",
      ProxyOverridden: "`spec.env` sets a proxy of its own, so that traffic misses the egress proxy.",
      Closed: "The server denies every call, so no destination is open.",
      UnhealthyProviders: "A member of the group is Degraded or Dead.",
    },
    False: {
      NotDegraded: "Nothing is left out of the network policies or added to them.",
      AllHealthy: "No member of the group is Degraded or Dead.",
      NoProviders: "The group's selector matches no server.",
    },
  },
  KeysRotated: {
    about: "On a server or an MCPGateway, once its own keys have been rotated.",
    True: { Complete: "The old keys are dropped." },
    False: {
      Distributing: "Pods are learning to accept the new keys. The message says what it waits for.",
      Retiring: "Pods use the new keys, and still accept the old ones.",
    },
  },
  GatewayUpgraded: {
    about: "On a server or an MCPGateway, while an upgrade of sidecars concerns it. It does not bear on `Ready`.",
    False: {
      AwaitingTurn: "It keeps its earlier sidecar until its batch.",
      UpgradePaused: "The installer has set `operator.upgradePaused`.",
      AwaitingEarlierNamespaces:
        "The namespaces in `operator.upgradeFirstNamespaces` are not yet upgraded and healthy.",
      Upgrading: "It is in the batch that is rolling.",
      AwaitingNamespace:
        "Its namespace refuses a new pod or another object, as by a quota. That holds up no other server. It rolls at Kubernetes' next attempt after the cause is gone, which can be 17 minutes later.",
      UpgradeFailed:
        "It is in the batch, and its new pod is refused, cannot pull its image, keeps crashing, rejects its snapshot or is overdue. The earlier pods keep serving.",
      UpgradeHalted: "It waits because another server has failed.",
    },
  },
} satisfies Record<string, ConditionDescription>;

export type ConditionType = keyof typeof CONDITIONS;
type KeysOf<T> = T extends Meanings ? keyof T : never;
export type Reason = {
  [Type in ConditionType]: KeysOf<(typeof CONDITIONS)[Type][keyof (typeof CONDITIONS)[Type]]>;
}[ConditionType];

/** What each Event is on, and when it is made. */
export const EVENTS = {
  EgressPolicySet: ["server and policy", "A stored snapshot gains or changes a rule set."],
  EgressPolicyCleared: ["server and policy", "A stored snapshot loses a rule set."],
  CompileFailed: ["policy or guardrail", "An edit does not compile."],
  EnforcementLost: [
    "server",
    "It lost its last policy in Enforce, or its `enforcement` fell to `None` or `AuditOnly`.",
  ],
  EgressPolicyEnforced: ["server and policy", "A policy denied a call."],
  EgressPolicyViolationObserved: ["server and policy", "A policy in Audit would have denied a call or a connection."],
  BlockSet: ["server and block", "A stored snapshot gains or changes a block."],
  BlockLifted: ["server and block", "A stored snapshot loses a block."],
  ToolCallRefused: ["server or MCPGateway, and the block if it was one", "A gate other than policy refused a call."],
  DigestMismatchEvent: ["server", "A tool departs from its pin."],
  CapabilityViolationDetected: ["server", "The server departs from `spec.capabilities`."],
  SchemaViolationObserved: ["server", "A value departs from its schema."],
  ToolResultFiltered: ["server and policy", "A result rule found something in a result."],
  EgressConnectionRefused: ["server and policy", "The egress proxy refused a connection."],
  EgressConnectionClosed: ["server and policy", "The egress proxy closed an open connection."],
  LockFailed: ["server", "Its package could not be locked."],
  UpgradePaused: ["server or MCPGateway", "It keeps its sidecar because upgrades are paused."],
  AwaitingEarlierNamespaces: ["server or MCPGateway", "It keeps its sidecar until earlier namespaces are upgraded."],
  UpgradeHalted: ["server or MCPGateway", "It failed in its batch, so no other batch starts."],
  KeyRotationStarted: ["the key's owner", "A rotation has started."],
  KeyRotated: ["the key's owner", "The old key is dropped."],
} satisfies Record<string, [on: string, when: string]>;

export type EventReason = keyof typeof EVENTS;
