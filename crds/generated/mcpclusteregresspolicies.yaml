# Generated from crds/*.ts by `npm run generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: mcpclusteregresspolicies.mcp-hangar.io
spec:
  group: mcp-hangar.io
  scope: Cluster
  names:
    kind: MCPClusterEgressPolicy
    listKind: MCPClusterEgressPolicyList
    plural: mcpclusteregresspolicies
    singular: mcpclusteregresspolicy
    shortNames:
      - mcpcep
      - guardrail
    categories:
      - mcp
  versions:
    - name: v1alpha2
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Mode
          type: string
          jsonPath: .spec.mode
        - name: Backstop
          type: string
          jsonPath: .status.backstopEnforcement
        - name: L7
          type: string
          jsonPath: .status.conditions[?(@.type=="L7Delivered")].status
        - name: Servers
          type: integer
          jsonPath: .status.servers
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Status
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
        - name: Policy-Id
          type: string
          jsonPath: .status.policyId
          priority: 1
        - name: Would-Refuse
          type: integer
          jsonPath: .status.audit.wouldRefuse
          priority: 1
      schema:
        openAPIV3Schema:
          type: object
          description: "A guardrail: rules that stack on the policies of servers in any namespace."
          required:
            - spec
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              properties:
                mode:
                  type: string
                  enum:
                    - Audit
                    - Enforce
                  description: Enforce refuses calls. Audit only records what it would have refused.
                defaultAction:
                  type: string
                  enum:
                    - Deny
                    - Allow
                  description: What happens to a tool that no rule matches.
                  default: Allow
                upstreams:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        description: A name for this group of rules.
                        minLength: 1
                        maxLength: 253
                      match:
                        type: object
                        properties:
                          host:
                            type: string
                            description: A host name, *.name for one label below it, * for any host, an IP address or a CIDR.
                            minLength: 1
                            maxLength: 253
                            pattern: ^(\*|(\*\.)?[A-Za-z0-9_]([-A-Za-z0-9_.]*[A-Za-z0-9.])?|[0-9A-Fa-f:.]+(/[0-9]{1,3})?)$
                          service:
                            type: object
                            properties:
                              name:
                                type: string
                                description: The Service's name.
                                minLength: 1
                                maxLength: 63
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                              namespace:
                                type: string
                                description: "Unset: the server's namespace."
                                minLength: 1
                                maxLength: 63
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            description: A Service of this cluster.
                            required:
                              - name
                          ports:
                            type: array
                            items:
                              type: integer
                              description: A port.
                              minimum: 1
                              maximum: 65535
                            description: "TCP ports. Unset: 80 and 443 of a host, or all of a Service."
                            maxItems: 32
                            minItems: 1
                        description: Where the server itself may connect. Naming any contains the server.
                        x-kubernetes-validations:
                          - rule: "(has(self.host) ? 1 : 0) + (has(self.service) ? 1 : 0) == 1"
                            message: set exactly one of host, service
                      tools:
                        type: object
                        properties:
                          allow:
                            type: array
                            items:
                              type: string
                              description: "A glob over the whole name, case-sensitive: *, ?, [a-z] and [!a-z]."
                              minLength: 1
                              maxLength: 256
                            description: Tools that may be called.
                            maxItems: 128
                          deny:
                            type: array
                            items:
                              type: string
                              description: "A glob over the whole name, case-sensitive: *, ?, [a-z] and [!a-z]."
                              minLength: 1
                              maxLength: 256
                            description: Tools that may not be called. A deny wins over everything.
                            maxItems: 128
                          requireApproval:
                            type: array
                            items:
                              type: string
                              description: "A glob over the whole name, case-sensitive: *, ?, [a-z] and [!a-z]."
                              minLength: 1
                              maxLength: 256
                            description: Tools that need an approval.
                            maxItems: 128
                        description: Rules on the tool's name.
                      headers:
                        type: object
                        properties:
                          allow:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                  description: An Mcp-Param-* header, in any case.
                                  minLength: 1
                                  maxLength: 128
                                  pattern: ^[Mm][Cc][Pp]-[Pp][Aa][Rr][Aa][Mm]-[-!#$%&'*+.^_`|~0-9A-Za-z]+$
                                values:
                                  type: array
                                  items:
                                    type: string
                                    description: A glob over the whole value, case-sensitive.
                                    minLength: 1
                                    maxLength: 256
                                  description: The values that match.
                                  maxItems: 64
                                  minItems: 1
                              required:
                                - name
                                - values
                            description: Allows a call whose header was sent and agrees with its body.
                            maxItems: 64
                          deny:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                  description: An Mcp-Param-* header, in any case.
                                  minLength: 1
                                  maxLength: 128
                                  pattern: ^[Mm][Cc][Pp]-[Pp][Aa][Rr][Aa][Mm]-[-!#$%&'*+.^_`|~0-9A-Za-z]+$
                                values:
                                  type: array
                                  items:
                                    type: string
                                    description: A glob over the whole value, case-sensitive.
                                    minLength: 1
                                    maxLength: 256
                                  description: The values that match.
                                  maxItems: 64
                                  minItems: 1
                              required:
                                - name
                                - values
                            description: Denies a call whose argument for this header matches, whether or not the header was sent.
                            maxItems: 64
                          requireApproval:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                  description: An Mcp-Param-* header, in any case.
                                  minLength: 1
                                  maxLength: 128
                                  pattern: ^[Mm][Cc][Pp]-[Pp][Aa][Rr][Aa][Mm]-[-!#$%&'*+.^_`|~0-9A-Za-z]+$
                                values:
                                  type: array
                                  items:
                                    type: string
                                    description: A glob over the whole value, case-sensitive.
                                    minLength: 1
                                    maxLength: 256
                                  description: The values that match.
                                  maxItems: 64
                                  minItems: 1
                              required:
                                - name
                                - values
                            description: As deny, but the call needs an approval.
                            maxItems: 64
                        description: Rules on arguments that a tool mirrors in headers with x-mcp-header.
                      arguments:
                        type: object
                        properties:
                          deny:
                            type: object
                            properties:
                              secretPatterns:
                                type: array
                                items:
                                  type: string
                                  enum:
                                    - jwt
                                    - aws-keys
                                    - pem-blocks
                                    - github-tokens
                                    - stripe-keys
                                    - slack-tokens
                                    - google-api-keys
                                    - bearer-tokens
                                    - npm-tokens
                                    - pypi-tokens
                                  description: A kind of credential.
                                description: Credentials that no call may carry.
                                maxItems: 64
                              maxPayloadBytes:
                                type: integer
                                description: The most bytes that the arguments may take as compact JSON. 0 sets no limit.
                                minimum: 0
                                maximum: 9007199254740991
                            description: What denies a call, whatever its tool.
                        description: Rules on the call's arguments.
                    required:
                      - name
                  description: Groups of rules. Their lists are united, and the smallest limit holds.
                  maxItems: 64
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - name
                rules:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        description: The rule's name, as verdicts give it.
                        minLength: 1
                        maxLength: 253
                      tools:
                        type: array
                        items:
                          type: string
                          description: "A glob over the whole name, case-sensitive: *, ?, [a-z] and [!a-z]."
                          minLength: 1
                          maxLength: 256
                        description: The tools that it applies to.
                        maxItems: 128
                        minItems: 1
                        default:
                          - "*"
                      when:
                        type: string
                        description: A CEL condition over args, tool.{name,annotations} and caller.{id,groups,tenant,issuer}. If it fails, the call is denied.
                        minLength: 1
                        maxLength: 4096
                      action:
                        type: string
                        enum:
                          - Deny
                          - RequireApproval
                        description: What happens when the condition is true.
                        default: Deny
                      message:
                        type: string
                        description: A sentence for the refused caller.
                        minLength: 1
                        maxLength: 512
                    required:
                      - name
                      - when
                  description: Conditions on a call's arguments and caller.
                  maxItems: 64
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - name
                results:
                  type: object
                  properties:
                    secretPatterns:
                      type: array
                      items:
                        type: string
                        enum:
                          - jwt
                          - aws-keys
                          - pem-blocks
                          - github-tokens
                          - stripe-keys
                          - slack-tokens
                          - google-api-keys
                          - bearer-tokens
                          - npm-tokens
                          - pypi-tokens
                        description: A kind of credential.
                      description: Credentials that no result may carry.
                      maxItems: 64
                      minItems: 1
                    action:
                      type: string
                      enum:
                        - Redact
                        - Deny
                      description: Replace each credential, or withhold the whole result.
                      default: Redact
                    exceptTools:
                      type: array
                      items:
                        type: string
                        description: "A glob over the whole name, case-sensitive: *, ?, [a-z] and [!a-z]."
                        minLength: 1
                        maxLength: 256
                      description: Tools whose results are not searched.
                      maxItems: 128
                  description: Rules on what the server sends back.
                  required:
                    - secretPatterns
                approvals:
                  type: object
                  properties:
                    approvers:
                      type: array
                      items:
                        type: string
                        description: user:<id> or group:<name>.
                        minLength: 1
                        maxLength: 260
                        pattern: ^(user|group):.+$
                      description: "Who may decide. Unset: any holder of approval:resolve."
                      maxItems: 64
                      minItems: 1
                    allowSelf:
                      type: boolean
                      description: Whether callers may decide on their own calls.
                      default: false
                    hold:
                      type: string
                      description: How long a request waits for the decision before it is told to come again. A duration such as 30s, 10m or 1h30m.
                      minLength: 1
                      maxLength: 32
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      x-kubernetes-validations:
                        - rule: duration(self) >= duration('1s') && duration(self) <= duration('8760h')
                          message: must be from 1s to 8760h
                      default: 45s
                    timeout:
                      type: string
                      description: How long an approval lasts from when it is asked for. A duration such as 30s, 10m or 1h30m.
                      minLength: 1
                      maxLength: 32
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      x-kubernetes-validations:
                        - rule: duration(self) >= duration('1s') && duration(self) <= duration('8760h')
                          message: must be from 1s to 8760h
                      default: 1h
                    notify:
                      type: array
                      items:
                        type: object
                        properties:
                          webhook:
                            type: object
                            properties:
                              secretRef:
                                type: object
                                properties:
                                  name:
                                    type: string
                                    description: The Secret's name.
                                    minLength: 1
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                  key:
                                    type: string
                                    description: The key that holds the URL.
                                    minLength: 1
                                    maxLength: 253
                                    default: url
                                description: A Secret of this namespace or, for a guardrail, of the operator's.
                                required:
                                  - name
                              format:
                                type: string
                                enum:
                                  - Slack
                                  - JSON
                                description: The form of the message.
                                default: JSON
                            description: A URL to which each new approval is posted.
                            required:
                              - secretRef
                        required:
                          - webhook
                      description: Where to announce a new approval.
                      maxItems: 8
                  description: How the calls that need an approval get one.
                networkBackstop:
                  type: object
                  properties:
                    generate:
                      type: boolean
                      description: Whether this policy contains its servers' own traffic.
                      default: true
                    flavor:
                      type: string
                      enum:
                        - Auto
                        - Cilium
                        - Vanilla
                        - Proxy
                      description: How. Auto is Cilium where its CRD exists, and otherwise Proxy.
                      default: Auto
                  description: Contains the servers' own traffic, even if no upstream has a match.
                namespaceSelector:
                  type: object
                  properties:
                    matchLabels:
                      type: object
                      additionalProperties:
                        type: string
                        description: A label's value.
                        minLength: 0
                        maxLength: 63
                      description: Labels that must all be present with these values.
                      maxProperties: 64
                    matchExpressions:
                      type: array
                      items:
                        type: object
                        properties:
                          key:
                            type: string
                            description: The label's name.
                            minLength: 1
                            maxLength: 317
                          operator:
                            type: string
                            enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                            description: How the label is compared with the values.
                          values:
                            type: array
                            items:
                              type: string
                              description: A label's value.
                              minLength: 0
                              maxLength: 63
                            description: The values, for In and NotIn.
                            maxItems: 64
                        x-kubernetes-validations:
                          - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                            message: In and NotIn need values; Exists and DoesNotExist take none
                        required:
                          - key
                          - operator
                      description: Requirements that must all hold.
                      maxItems: 64
                  description: "The namespaces that it governs. Unset: all."
                  x-kubernetes-map-type: atomic
                serverSelector:
                  type: object
                  properties:
                    matchLabels:
                      type: object
                      additionalProperties:
                        type: string
                        description: A label's value.
                        minLength: 0
                        maxLength: 63
                      description: Labels that must all be present with these values.
                      maxProperties: 64
                    matchExpressions:
                      type: array
                      items:
                        type: object
                        properties:
                          key:
                            type: string
                            description: The label's name.
                            minLength: 1
                            maxLength: 317
                          operator:
                            type: string
                            enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                            description: How the label is compared with the values.
                          values:
                            type: array
                            items:
                              type: string
                              description: A label's value.
                              minLength: 0
                              maxLength: 63
                            description: The values, for In and NotIn.
                            maxItems: 64
                        x-kubernetes-validations:
                          - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                            message: In and NotIn need values; Exists and DoesNotExist take none
                        required:
                          - key
                          - operator
                      description: Requirements that must all hold.
                      maxItems: 64
                  description: "The servers in them, by labels that their teams set. Unset: all."
                  x-kubernetes-map-type: atomic
                require:
                  type: object
                  properties:
                    gatewayOnly:
                      type: boolean
                      description: Refuse every caller that does not come through an MCPGateway.
                    pinnedImage:
                      type: boolean
                      description: "Deny every call to a container server whose image has no @sha256: digest."
                  description: What each server must be.
              description: The rules, and the servers that they govern.
              required:
                - mode
            status:
              type: object
              properties:
                observedGeneration:
                  type: integer
                  description: The generation that this status describes.
                  minimum: -1
                  maximum: 9007199254740991
                  default: -1
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        description: What the condition is about.
                        minLength: 1
                        maxLength: 316
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                        description: Whether it holds.
                      reason:
                        type: string
                        description: Why, as one CamelCase word.
                        minLength: 1
                        maxLength: 1024
                      message:
                        type: string
                        description: Why, as a sentence.
                        minLength: 0
                        maxLength: 32768
                      observedGeneration:
                        type: integer
                        description: The generation that this was found for.
                        minimum: 0
                      lastTransitionTime:
                        type: string
                        description: When the status last changed.
                        minLength: 1
                        maxLength: 64
                        format: date-time
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
                  description: Ready, Reconciling and Stalled as in kstatus, and others.
                  maxItems: 32
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                backstopEnforcement:
                  type: string
                  enum:
                    - Enforcing
                    - Unenforced
                    - Unverified
                    - Disabled
                    - Pending
                    - NotApplicable
                  description: Whether probes show that the network contains the pods.
                backstopEnforcementChangedAt:
                  type: string
                  description: When backstopEnforcement last changed.
                  minLength: 1
                  maxLength: 64
                  format: date-time
                policyId:
                  type: string
                  description: "The content hash of the rule set in force: the last one that compiled."
                  minLength: 1
                  maxLength: 71
                servers:
                  type: integer
                  description: Servers that the policy applies to.
                  minimum: 0
                replicas:
                  type: integer
                  description: Live gateways of those servers.
                  minimum: 0
                acknowledgedReplicas:
                  type: integer
                  description: Those that have acknowledged policyId.
                  minimum: 0
                audit:
                  type: object
                  properties:
                    since:
                      type: string
                      description: When the count began.
                      minLength: 1
                      maxLength: 64
                      format: date-time
                    wouldRefuse:
                      type: integer
                      description: Calls that it would have refused.
                      minimum: 0
                      maximum: 9007199254740991
                    wouldHold:
                      type: integer
                      description: Calls that it would have held for an approval.
                      minimum: 0
                      maximum: 9007199254740991
                    commonest:
                      type: array
                      items:
                        type: object
                        properties:
                          tool:
                            type: string
                            description: The tool, or the method if the call had no tool.
                            minLength: 1
                            maxLength: 256
                          field:
                            type: string
                            description: The deciding field.
                            minLength: 1
                            maxLength: 256
                          pattern:
                            type: string
                            description: The deciding glob, secret group or rule.
                            minLength: 1
                            maxLength: 256
                          count:
                            type: integer
                            description: At least this many calls.
                            minimum: 0
                            maximum: 9007199254740991
                        required:
                          - tool
                          - count
                      description: The commonest of the refusals, most first.
                      maxItems: 10
                  description: "In Audit: what the rule set of policyId would have done in Enforce, as gateways have reported."
                  required:
                    - since
                    - wouldRefuse
                    - wouldHold
              description: What the operator has seen.
              default:
                observedGeneration: -1
