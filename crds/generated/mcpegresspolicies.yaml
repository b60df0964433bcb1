# Generated from crds/*.ts by `npm run generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: mcpegresspolicies.mcp-hangar.io
spec:
  group: mcp-hangar.io
  scope: Namespaced
  names:
    kind: MCPEgressPolicy
    listKind: MCPEgressPolicyList
    plural: mcpegresspolicies
    singular: mcpegresspolicy
    shortNames:
      - mcpep
      - egresspolicy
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
        - name: Target
          type: string
          jsonPath: .spec.targetRef.name
        - name: Default
          type: string
          jsonPath: .spec.defaultAction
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
          description: Rules for the calls that an MCP server may receive.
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
                  default: Deny
                  nullable: true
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
                            nullable: true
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
                            nullable: true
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
                            nullable: true
                        description: Where the server itself may connect. Naming any contains the server.
                        x-kubernetes-validations:
                          - rule: "(has(self.host) ? 1 : 0) + (has(self.service) ? 1 : 0) == 1"
                            message: set exactly one of host, service
                          - rule: has(self.host) || !dyn(self).exists(k, k == 'host')
                            message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                            fieldPath: .host
                          - rule: has(self.service) || !dyn(self).exists(k, k == 'service')
                            message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                            fieldPath: .service
                          - rule: has(self.ports) || !dyn(self).exists(k, k == 'ports')
                            message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                            fieldPath: .ports
                        nullable: true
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
                              x-kubernetes-validations:
                                - rule: '!self.matches("\\[\\^[^\\]]")'
                                  message: is read as a glob, not a regular expression; write [!a-z] for [^a-z]
                            description: Tools that may be called.
                            maxItems: 128
                          deny:
                            type: array
                            items:
                              type: string
                              description: "A glob over the whole name, case-sensitive: *, ?, [a-z] and [!a-z]."
                              minLength: 1
                              maxLength: 256
                              x-kubernetes-validations:
                                - rule: '!self.matches("^[‘“„  -​ ⁠　﻿]|[  -​ ⁠　﻿]$")'
                                  message: has a curly quote or an unseen space as part of its text; type it again, with straight quotes
                                - rule: '!self.matches("[, \\n]([^\\]]|$)")'
                                  message: is one item; give each name its own item, at the same indent, or in a glob write [,] or [ ] if the name has that character
                                - rule: '!self.matches("\\[\\^[^\\]]")'
                                  message: is read as a glob, not a regular expression; write [!a-z] for [^a-z]
                                - rule: '!self.matches("(^|\\/)(\\^|\\.\\*)|\\$$|[_-]\\.\\*|[.\\]]\\+")'
                                  message: is read as a glob, not a regular expression; write * for any text, and give each choice its own item
                                - rule: '!self.matches("[|\\\\(){}]([^\\]]|$)")'
                                  message: is read as a glob, not a regular expression; write * for any text, and give each choice its own item
                            description: Tools that may not be called. A deny wins over everything.
                            maxItems: 128
                            nullable: true
                          requireApproval:
                            type: array
                            items:
                              type: string
                              description: "A glob over the whole name, case-sensitive: *, ?, [a-z] and [!a-z]."
                              minLength: 1
                              maxLength: 256
                              x-kubernetes-validations:
                                - rule: '!self.matches("^[‘“„  -​ ⁠　﻿]|[  -​ ⁠　﻿]$")'
                                  message: has a curly quote or an unseen space as part of its text; type it again, with straight quotes
                                - rule: '!self.matches("[, \\n]([^\\]]|$)")'
                                  message: is one item; give each name its own item, at the same indent, or in a glob write [,] or [ ] if the name has that character
                                - rule: '!self.matches("\\[\\^[^\\]]")'
                                  message: is read as a glob, not a regular expression; write [!a-z] for [^a-z]
                                - rule: '!self.matches("(^|\\/)(\\^|\\.\\*)|\\$$|[_-]\\.\\*|[.\\]]\\+")'
                                  message: is read as a glob, not a regular expression; write * for any text, and give each choice its own item
                                - rule: '!self.matches("[|\\\\(){}]([^\\]]|$)")'
                                  message: is read as a glob, not a regular expression; write * for any text, and give each choice its own item
                            description: Tools that need an approval.
                            maxItems: 128
                            nullable: true
                        description: Rules on the tool's name.
                        x-kubernetes-validations:
                          - rule: has(self.deny) || !dyn(self).exists(k, k == 'deny')
                            message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                            fieldPath: .deny
                          - rule: has(self.requireApproval) || !dyn(self).exists(k, k == 'requireApproval')
                            message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                            fieldPath: .requireApproval
                        nullable: true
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
                            description: Allows a call whose header was sent and agrees with its body. Clients before MCP 2026-07-28, and stdio clients, never match.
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
                            description: Denies a call whose argument for this header matches, whether or not the header was sent, or whose tool has no valid definition.
                            maxItems: 64
                            nullable: true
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
                            nullable: true
                        description: Rules on arguments that a tool mirrors in headers with x-mcp-header.
                        x-kubernetes-validations:
                          - rule: has(self.deny) || !dyn(self).exists(k, k == 'deny')
                            message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                            fieldPath: .deny
                          - rule: has(self.requireApproval) || !dyn(self).exists(k, k == 'requireApproval')
                            message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                            fieldPath: .requireApproval
                        nullable: true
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
                                    - card-numbers
                                    - ibans
                                  description: "A kind of secret. aws-keys finds key ids (AKIA, ASIA), pem-blocks the opening line of a PEM or PGP private key, stripe-keys secret and restricted keys, and bearer-tokens the word Bearer before 20 or more token characters. card-numbers and ibans check the prefix, length and check digits. The rest go by prefix: eyJ for jwt; ghp_, gho_, ghu_, ghs_, ghr_ and github_pat_; xoxb, xoxa, xoxp, xoxr, xoxs, xoxc, xoxe, xapp and xwfp for Slack; AIza and AQ. for Google; npm_; and pypi-."
                                description: Built-in kinds of secret that no call may carry.
                                maxItems: 64
                                nullable: true
                              patterns:
                                type: array
                                items:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                      description: What verdicts, records and redaction marks give in place of the text that matched.
                                      minLength: 1
                                      maxLength: 63
                                      pattern: ^[a-z0-9][a-z0-9-]*$
                                    regex:
                                      type: string
                                      description: An RE2 expression, sought in each decoded key, string and number. It may not match the empty text, or compile to over 1,000 steps.
                                      minLength: 1
                                      maxLength: 1024
                                  required:
                                    - name
                                    - regex
                                description: Your own patterns that no call may carry; at most 32 in all upstreams together.
                                maxItems: 32
                                x-kubernetes-list-type: map
                                x-kubernetes-list-map-keys:
                                  - name
                                nullable: true
                              maxPayloadBytes:
                                type: integer
                                description: The most bytes that the arguments may take as compact JSON (RFC 8785), with any inputResponses. 0 sets no limit.
                                minimum: 0
                                maximum: 9007199254740991
                                nullable: true
                            description: What denies a call, whatever its tool.
                            x-kubernetes-validations:
                              - rule: has(self.secretPatterns) || !dyn(self).exists(k, k == 'secretPatterns')
                                message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                                fieldPath: .secretPatterns
                              - rule: has(self.patterns) || !dyn(self).exists(k, k == 'patterns')
                                message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                                fieldPath: .patterns
                              - rule: has(self.maxPayloadBytes) || !dyn(self).exists(k, k == 'maxPayloadBytes')
                                message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                                fieldPath: .maxPayloadBytes
                            nullable: true
                        description: Rules on the call's arguments.
                        x-kubernetes-validations:
                          - rule: has(self.deny) || !dyn(self).exists(k, k == 'deny')
                            message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                            fieldPath: .deny
                        nullable: true
                    required:
                      - name
                    x-kubernetes-validations:
                      - rule: has(self.match) || !dyn(self).exists(k, k == 'match')
                        message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                        fieldPath: .match
                      - rule: has(self.tools) || !dyn(self).exists(k, k == 'tools')
                        message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                        fieldPath: .tools
                      - rule: has(self.headers) || !dyn(self).exists(k, k == 'headers')
                        message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                        fieldPath: .headers
                      - rule: has(self.arguments) || !dyn(self).exists(k, k == 'arguments')
                        message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                        fieldPath: .arguments
                  description: Groups of rules. Their lists are united, and the smallest limit holds.
                  maxItems: 64
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - name
                  nullable: true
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
                          x-kubernetes-validations:
                            - rule: '!self.matches("^[‘“„  -​ ⁠　﻿]|[  -​ ⁠　﻿]$")'
                              message: has a curly quote or an unseen space as part of its text; type it again, with straight quotes
                            - rule: '!self.matches("[, \\n]([^\\]]|$)")'
                              message: is one item; give each name its own item, at the same indent, or in a glob write [,] or [ ] if the name has that character
                            - rule: '!self.matches("\\[\\^[^\\]]")'
                              message: is read as a glob, not a regular expression; write [!a-z] for [^a-z]
                            - rule: '!self.matches("(^|\\/)(\\^|\\.\\*)|\\$$|[_-]\\.\\*|[.\\]]\\+")'
                              message: is read as a glob, not a regular expression; write * for any text, and give each choice its own item
                            - rule: '!self.matches("[|\\\\(){}]([^\\]]|$)")'
                              message: is read as a glob, not a regular expression; write * for any text, and give each choice its own item
                        description: The tools that it applies to.
                        maxItems: 128
                        minItems: 1
                        default:
                          - "*"
                        nullable: true
                      require:
                        type: string
                        description: A CEL condition over args, tool.{name,annotations} and caller.{id,groups,tenant,issuer} that must hold. If it cannot be evaluated, the call is denied.
                        minLength: 1
                        maxLength: 4096
                        x-kubernetes-validations:
                          - rule: '!self.matches("^\\s*!")'
                            message: begins with !, which YAML drops unless it is quoted; write when with what must not hold, or use == false
                        nullable: true
                      when:
                        type: string
                        description: A CEL condition over args, tool.{name,annotations} and caller.{id,groups,tenant,issuer} that must not hold. If it cannot be evaluated, the call is denied.
                        minLength: 1
                        maxLength: 4096
                        x-kubernetes-validations:
                          - rule: "!self.matches(\"^[\\\\s(]*(path|relativePath|host)Within\\\\s*\\\\(\") || self.matches(\"^[\\\\s(]*(path|relativePath|host)Within\\\\s*\\\\(('[^']*'|\\\"[^\\\"]*\\\"|[^()'\\\"]|\\\\(('[^']*'|\\\"[^\\\"]*\\\"|[^()'\\\"]|\\\\([^()]*\\\\))*\\\\))*\\\\)[\\\\s)]*[=!]=\")"
                            message: begins with a bare pathWithin or hostWithin, or relativePathWithin, which is what YAML leaves of a negation with an unquoted !; to allow only what is within, write require in place of when, and to stop what is within, put == true after that call
                        nullable: true
                      action:
                        type: string
                        enum:
                          - Deny
                          - RequireApproval
                        description: What happens when require is false, or when is true.
                        default: Deny
                        nullable: true
                      message:
                        type: string
                        description: A sentence for the refused caller.
                        minLength: 1
                        maxLength: 512
                    x-kubernetes-validations:
                      - rule: "(has(self.require) ? 1 : 0) + (has(self.when) ? 1 : 0) == 1"
                        message: set exactly one of require, when
                      - rule: has(self.tools) || !dyn(self).exists(k, k == 'tools')
                        message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                        fieldPath: .tools
                      - rule: has(self.require) || !dyn(self).exists(k, k == 'require')
                        message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                        fieldPath: .require
                      - rule: has(self.when) || !dyn(self).exists(k, k == 'when')
                        message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                        fieldPath: .when
                      - rule: has(self.action) || !dyn(self).exists(k, k == 'action')
                        message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                        fieldPath: .action
                    required:
                      - name
                  description: Conditions on a call's arguments and caller.
                  maxItems: 64
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - name
                  nullable: true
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
                          - card-numbers
                          - ibans
                        description: "A kind of secret. aws-keys finds key ids (AKIA, ASIA), pem-blocks the opening line of a PEM or PGP private key, stripe-keys secret and restricted keys, and bearer-tokens the word Bearer before 20 or more token characters. card-numbers and ibans check the prefix, length and check digits. The rest go by prefix: eyJ for jwt; ghp_, gho_, ghu_, ghs_, ghr_ and github_pat_; xoxb, xoxa, xoxp, xoxr, xoxs, xoxc, xoxe, xapp and xwfp for Slack; AIza and AQ. for Google; npm_; and pypi-."
                      description: Built-in kinds of secret that no result may carry.
                      maxItems: 64
                      minItems: 1
                      nullable: true
                    patterns:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            description: What verdicts, records and redaction marks give in place of the text that matched.
                            minLength: 1
                            maxLength: 63
                            pattern: ^[a-z0-9][a-z0-9-]*$
                          regex:
                            type: string
                            description: An RE2 expression, sought in each decoded key, string and number. It may not match the empty text, or compile to over 1,000 steps.
                            minLength: 1
                            maxLength: 1024
                        required:
                          - name
                          - regex
                      description: Your own patterns that no result may carry.
                      maxItems: 32
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys:
                        - name
                      minItems: 1
                      nullable: true
                    action:
                      type: string
                      enum:
                        - Redact
                        - Deny
                      description: Replace each match, or withhold the whole result.
                      default: Redact
                      nullable: true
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
                  x-kubernetes-validations:
                    - rule: has(self.secretPatterns) || has(self.patterns)
                      message: set secretPatterns, patterns or both
                    - rule: has(self.secretPatterns) || !dyn(self).exists(k, k == 'secretPatterns')
                      message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                      fieldPath: .secretPatterns
                    - rule: has(self.patterns) || !dyn(self).exists(k, k == 'patterns')
                      message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                      fieldPath: .patterns
                    - rule: has(self.action) || !dyn(self).exists(k, k == 'action')
                      message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                      fieldPath: .action
                  nullable: true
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
                      nullable: true
                    allowSelf:
                      type: boolean
                      description: Whether callers may decide on their own calls.
                      default: false
                      nullable: true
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
                      nullable: true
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
                                    x-kubernetes-validations:
                                      - rule: "!self.matches('^(mcp(gw)?-.+-gateway-key|mcp-.+-(proxy-credential|package-installer)|hangar-gate-(identity|broker-keys|lock-.+|definitions-.+|restore-.+))$')"
                                        message: the key Secret of a sidecar, an MCPGateway, the operator or the broker, a proxy credential, or the operator's stored state is for its owner alone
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
                  x-kubernetes-validations:
                    - rule: has(self.approvers) || !dyn(self).exists(k, k == 'approvers')
                      message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                      fieldPath: .approvers
                    - rule: has(self.allowSelf) || !dyn(self).exists(k, k == 'allowSelf')
                      message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                      fieldPath: .allowSelf
                    - rule: has(self.timeout) || !dyn(self).exists(k, k == 'timeout')
                      message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                      fieldPath: .timeout
                  nullable: true
                networkBackstop:
                  type: object
                  properties:
                    generate:
                      type: boolean
                      description: Whether this policy contains its servers' own traffic.
                      default: true
                      nullable: true
                    flavor:
                      type: string
                      enum:
                        - Auto
                        - Cilium
                        - Vanilla
                        - Proxy
                      description: How host names are enforced. Auto is Cilium where the cluster accepts its DNS rules and the chart has no outboundProxy, and otherwise Proxy.
                      default: Auto
                      nullable: true
                  description: Contains the servers' own traffic, even if no upstream has a match.
                  x-kubernetes-validations:
                    - rule: has(self.generate) || !dyn(self).exists(k, k == 'generate')
                      message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                      fieldPath: .generate
                    - rule: has(self.flavor) || !dyn(self).exists(k, k == 'flavor')
                      message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                      fieldPath: .flavor
                  nullable: true
                targetRef:
                  type: object
                  properties:
                    kind:
                      type: string
                      enum:
                        - MCPServer
                        - MCPServerGroup
                      description: The target's kind.
                    name:
                      type: string
                      description: The target's name, in the policy's namespace.
                      minLength: 1
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                  description: The server, or group of servers, that the policy governs.
                  x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: targetRef cannot be changed; delete the resource and apply it again
                  required:
                    - kind
                    - name
              description: The rules and their target.
              x-kubernetes-validations:
                - rule: self.defaultAction != 'Allow' || !has(self.networkBackstop) || !self.networkBackstop.generate
                  message: 'with defaultAction: Allow the policy contains nothing; write defaultAction: Deny and allow the tools with "*", or write networkBackstop: {generate: false}'
                  fieldPath: .networkBackstop
                - rule: self.defaultAction != 'Allow' || has(self.networkBackstop) || !has(self.upstreams) || self.upstreams.all(u, !has(u.match))
                  message: 'an upstream has a match, but with defaultAction: Allow the policy contains nothing; write defaultAction: Deny and allow the tools with "*", or write networkBackstop: {generate: false}'
                  fieldPath: .upstreams
                - rule: has(self.defaultAction) || !dyn(self).exists(k, k == 'defaultAction')
                  message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                  fieldPath: .defaultAction
                - rule: has(self.upstreams) || !dyn(self).exists(k, k == 'upstreams')
                  message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                  fieldPath: .upstreams
                - rule: has(self.rules) || !dyn(self).exists(k, k == 'rules')
                  message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                  fieldPath: .rules
                - rule: has(self.results) || !dyn(self).exists(k, k == 'results')
                  message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                  fieldPath: .results
                - rule: has(self.approvals) || !dyn(self).exists(k, k == 'approvals')
                  message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                  fieldPath: .approvals
                - rule: has(self.networkBackstop) || !dyn(self).exists(k, k == 'networkBackstop')
                  message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                  fieldPath: .networkBackstop
              required:
                - mode
                - targetRef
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
                  description: Live sidecars of those servers.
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
                  description: "In Audit: what the rule set of policyId would have done in Enforce, as sidecars have reported."
                  required:
                    - since
                    - wouldRefuse
                    - wouldHold
              description: What the operator has seen.
              default:
                observedGeneration: -1
