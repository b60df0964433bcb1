# Generated from crds/*.ts by `npm run generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: mcpgateways.mcp-hangar.io
spec:
  group: mcp-hangar.io
  scope: Namespaced
  names:
    kind: MCPGateway
    listKind: MCPGatewayList
    plural: mcpgateways
    singular: mcpgateway
    shortNames:
      - mcpgw
    categories:
      - mcp
  versions:
    - name: v1alpha2
      served: true
      storage: true
      subresources:
        status: {}
        scale:
          specReplicasPath: .spec.replicas
          statusReplicasPath: .status.replicas
          labelSelectorPath: .status.selector
      additionalPrinterColumns:
        - name: Mode
          type: string
          jsonPath: .spec.toolAccess.mode
        - name: Servers
          type: integer
          jsonPath: .status.serverCount
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Status
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
        - name: Endpoint
          type: string
          jsonPath: .status.endpoint
          priority: 1
      schema:
        openAPIV3Schema:
          type: object
          description: One endpoint for the MCP servers that join it.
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
                allowedServers:
                  type: object
                  properties:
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
                            x-kubernetes-validations:
                              - rule: '!self.matches("[^\\w./-]")'
                                message: is no label, and a selector takes no glob; write one exact label, or list several under matchExpressions
                            nullable: true
                          description: Labels that must all be present with these values.
                          maxProperties: 64
                          x-kubernetes-validations:
                            - rule: self.all(k, dyn(self[k]) != null)
                              message: an entry has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                          nullable: true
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
                                x-kubernetes-validations:
                                  - rule: '!self.matches("[^\\w./-]")'
                                    message: is no label, and a selector takes no glob; write one exact label, or list several under matchExpressions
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
                                  x-kubernetes-validations:
                                    - rule: '!self.matches("[^\\w./-]")'
                                      message: is no label, and a selector takes no glob; write one exact label, or list several under matchExpressions
                                description: The values, for In and NotIn.
                                maxItems: 64
                                nullable: true
                            x-kubernetes-validations:
                              - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                                message: In and NotIn need values; Exists and DoesNotExist take none
                              - rule: has(self.values) || !dyn(self).exists(k, k == 'values')
                                message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                                fieldPath: .values
                            required:
                              - key
                              - operator
                          description: Requirements that must all hold.
                          maxItems: 64
                          nullable: true
                      description: Selects by label. An empty selector selects everything.
                      x-kubernetes-map-type: atomic
                      x-kubernetes-validations:
                        - rule: has(self.matchLabels) || !dyn(self).exists(k, k == 'matchLabels')
                          message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                          fieldPath: .matchLabels
                        - rule: has(self.matchExpressions) || !dyn(self).exists(k, k == 'matchExpressions')
                          message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                          fieldPath: .matchExpressions
                  description: "The namespaces whose servers may join. With a selector, its own must match too. Unset: its own."
                  required:
                    - namespaceSelector
                toolAccess:
                  type: object
                  properties:
                    mode:
                      type: string
                      enum:
                        - egress
                        - front_door
                      description: egress serves callers that have no tenant. front_door denies them every upstream tool.
                      default: egress
                      nullable: true
                    allow:
                      type: array
                      items:
                        type: string
                        description: <server>/<tool>, each part a glob. A bare server name means this namespace.
                        minLength: 1
                        maxLength: 512
                        pattern: ^(\*|[^/]+/.+)$
                        x-kubernetes-validations:
                          - rule: '!self.matches("\\[\\^[^\\]]")'
                            message: is read as a glob, not a regular expression; write [!a-z] for [^a-z]
                      description: If present, only these are allowed. An empty list allows nothing.
                      maxItems: 256
                      nullable: true
                    deny:
                      type: array
                      items:
                        type: string
                        description: <server>/<tool>, each part a glob. A bare server name means this namespace.
                        minLength: 1
                        maxLength: 512
                        pattern: ^(\*|[^/]+/.+)$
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
                      description: These are refused, whatever else allows them.
                      maxItems: 256
                      nullable: true
                    tenants:
                      type: object
                      additionalProperties:
                        type: object
                        properties:
                          allow:
                            type: array
                            items:
                              type: string
                              description: <server>/<tool>, each part a glob. A bare server name means this namespace.
                              minLength: 1
                              maxLength: 512
                              pattern: ^(\*|[^/]+/.+)$
                            description: If present, only these are allowed. An empty list allows nothing.
                            maxItems: 256
                            nullable: true
                          deny:
                            type: array
                            items:
                              type: string
                              description: <server>/<tool>, each part a glob. A bare server name means this namespace.
                              minLength: 1
                              maxLength: 512
                              pattern: ^(\*|[^/]+/.+)$
                            description: These are refused, whatever else allows them.
                            maxItems: 256
                            nullable: true
                        x-kubernetes-validations:
                          - rule: has(self.allow) || !dyn(self).exists(k, k == 'allow')
                            message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                            fieldPath: .allow
                          - rule: has(self.deny) || !dyn(self).exists(k, k == 'deny')
                            message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                            fieldPath: .deny
                        nullable: true
                      description: A further scope for the callers of each tenant.
                      maxProperties: 256
                      x-kubernetes-validations:
                        - rule: self.all(k, dyn(self[k]) != null)
                          message: an entry has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                      nullable: true
                    grants:
                      type: array
                      items:
                        type: object
                        properties:
                          subjects:
                            type: array
                            items:
                              type: string
                              description: user:<id> or group:<name>.
                              minLength: 1
                              maxLength: 260
                              pattern: ^(user|group):.+$
                            description: Who gets the grant.
                            maxItems: 64
                            minItems: 1
                          allow:
                            type: array
                            items:
                              type: string
                              description: <server>/<tool>, each part a glob. A bare server name means this namespace.
                              minLength: 1
                              maxLength: 512
                              pattern: ^(\*|[^/]+/.+)$
                            description: What they get.
                            maxItems: 256
                        required:
                          - subjects
                          - allow
                      description: Once present, a caller gets only what a grant gives it.
                      maxItems: 128
                      nullable: true
                  description: The trust mode, and who may call what. Each server still judges each call.
                  default:
                    mode: egress
                  x-kubernetes-validations:
                    - rule: has(self.mode) || !dyn(self).exists(k, k == 'mode')
                      message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                      fieldPath: .mode
                    - rule: has(self.allow) || !dyn(self).exists(k, k == 'allow')
                      message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                      fieldPath: .allow
                    - rule: has(self.deny) || !dyn(self).exists(k, k == 'deny')
                      message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                      fieldPath: .deny
                    - rule: has(self.tenants) || !dyn(self).exists(k, k == 'tenants')
                      message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                      fieldPath: .tenants
                    - rule: has(self.grants) || !dyn(self).exists(k, k == 'grants')
                      message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                      fieldPath: .grants
                  nullable: true
                toolProjection:
                  type: object
                  properties:
                    flat:
                      type: array
                      items:
                        type: string
                        description: <server>/<tool>, each part a glob. A bare server name means this namespace.
                        minLength: 1
                        maxLength: 512
                        pattern: ^(\*|[^/]+/.+)$
                      description: The tools that a front door lists under their own names. It may be empty.
                      maxItems: 256
                  description: What a front door lists besides hangar_find and hangar_call.
                replicas:
                  type: integer
                  description: How many pods run.
                  minimum: 0
                  maximum: 100
                  default: 1
                nodeSelector:
                  type: object
                  additionalProperties:
                    type: string
                    description: A value.
                    minLength: 0
                    maxLength: 65536
                  description: Labels that the node must have.
                  maxProperties: 64
                tolerations:
                  type: array
                  items:
                    type: object
                    properties:
                      key:
                        type: string
                        description: "The taint's key. Unset: any."
                        minLength: 0
                        maxLength: 317
                      operator:
                        type: string
                        enum:
                          - Equal
                          - Exists
                        description: "How its value is compared. Unset: Equal."
                      value:
                        type: string
                        description: Its value.
                        minLength: 0
                        maxLength: 63
                      effect:
                        type: string
                        enum:
                          - ""
                          - NoSchedule
                          - PreferNoSchedule
                          - NoExecute
                        description: "Its effect. Unset: any."
                      tolerationSeconds:
                        type: integer
                        description: For NoExecute, how long the pod stays.
                        minimum: 0
                        maximum: 9007199254740991
                  description: Taints that the pods tolerate.
                  maxItems: 64
                affinity:
                  type: object
                  properties:
                    nodeAffinity:
                      type: object
                      properties:
                        requiredDuringSchedulingIgnoredDuringExecution:
                          type: object
                          properties:
                            nodeSelectorTerms:
                              type: array
                              items:
                                type: object
                                properties:
                                  matchExpressions:
                                    type: array
                                    items:
                                      type: object
                                      properties:
                                        key:
                                          type: string
                                          description: A label's name.
                                          minLength: 1
                                          maxLength: 317
                                        operator:
                                          type: string
                                          enum:
                                            - In
                                            - NotIn
                                            - Exists
                                            - DoesNotExist
                                            - Gt
                                            - Lt
                                          description: How it is compared with the values.
                                        values:
                                          type: array
                                          items:
                                            type: string
                                            description: A value.
                                            minLength: 0
                                            maxLength: 253
                                          description: The values.
                                          maxItems: 256
                                      required:
                                        - key
                                        - operator
                                    description: Requirements on the node's labels.
                                    maxItems: 32
                                  matchFields:
                                    type: array
                                    items:
                                      type: object
                                      properties:
                                        key:
                                          type: string
                                          description: A label's name.
                                          minLength: 1
                                          maxLength: 317
                                        operator:
                                          type: string
                                          enum:
                                            - In
                                            - NotIn
                                            - Exists
                                            - DoesNotExist
                                            - Gt
                                            - Lt
                                          description: How it is compared with the values.
                                        values:
                                          type: array
                                          items:
                                            type: string
                                            description: A value.
                                            minLength: 0
                                            maxLength: 253
                                          description: The values.
                                          maxItems: 256
                                      required:
                                        - key
                                        - operator
                                    description: Requirements on its fields.
                                    maxItems: 32
                                description: Nodes that meet every requirement.
                              description: Terms of which one must hold.
                              maxItems: 16
                              minItems: 1
                          description: What the node must meet.
                          required:
                            - nodeSelectorTerms
                        preferredDuringSchedulingIgnoredDuringExecution:
                          type: array
                          items:
                            type: object
                            properties:
                              weight:
                                type: integer
                                description: How much this counts.
                                minimum: 1
                                maximum: 100
                              preference:
                                type: object
                                properties:
                                  matchExpressions:
                                    type: array
                                    items:
                                      type: object
                                      properties:
                                        key:
                                          type: string
                                          description: A label's name.
                                          minLength: 1
                                          maxLength: 317
                                        operator:
                                          type: string
                                          enum:
                                            - In
                                            - NotIn
                                            - Exists
                                            - DoesNotExist
                                            - Gt
                                            - Lt
                                          description: How it is compared with the values.
                                        values:
                                          type: array
                                          items:
                                            type: string
                                            description: A value.
                                            minLength: 0
                                            maxLength: 253
                                          description: The values.
                                          maxItems: 256
                                      required:
                                        - key
                                        - operator
                                    description: Requirements on the node's labels.
                                    maxItems: 32
                                  matchFields:
                                    type: array
                                    items:
                                      type: object
                                      properties:
                                        key:
                                          type: string
                                          description: A label's name.
                                          minLength: 1
                                          maxLength: 317
                                        operator:
                                          type: string
                                          enum:
                                            - In
                                            - NotIn
                                            - Exists
                                            - DoesNotExist
                                            - Gt
                                            - Lt
                                          description: How it is compared with the values.
                                        values:
                                          type: array
                                          items:
                                            type: string
                                            description: A value.
                                            minLength: 0
                                            maxLength: 253
                                          description: The values.
                                          maxItems: 256
                                      required:
                                        - key
                                        - operator
                                    description: Requirements on its fields.
                                    maxItems: 32
                                description: Nodes that meet every requirement.
                            required:
                              - weight
                              - preference
                          description: What it should meet.
                          maxItems: 16
                      description: Which nodes to run on.
                    podAffinity:
                      type: object
                      properties:
                        requiredDuringSchedulingIgnoredDuringExecution:
                          type: array
                          items:
                            type: object
                            properties:
                              topologyKey:
                                type: string
                                description: The node label whose value makes two places the same.
                                minLength: 1
                                maxLength: 317
                              labelSelector:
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
                                description: Selects by label. An empty selector selects everything.
                                x-kubernetes-map-type: atomic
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
                                description: Selects by label. An empty selector selects everything.
                                x-kubernetes-map-type: atomic
                              namespaces:
                                type: array
                                items:
                                  type: string
                                  description: A namespace.
                                  minLength: 1
                                  maxLength: 63
                                description: "Where those pods are. Unset: this namespace."
                                maxItems: 64
                              matchLabelKeys:
                                type: array
                                items:
                                  type: string
                                  description: A label's name.
                                  minLength: 1
                                  maxLength: 317
                                description: Labels that they share with this pod.
                                maxItems: 16
                              mismatchLabelKeys:
                                type: array
                                items:
                                  type: string
                                  description: A label's name.
                                  minLength: 1
                                  maxLength: 317
                                description: Labels in which they differ from it.
                                maxItems: 16
                            description: A set of pods.
                            required:
                              - topologyKey
                          description: Terms that must all hold.
                          maxItems: 16
                        preferredDuringSchedulingIgnoredDuringExecution:
                          type: array
                          items:
                            type: object
                            properties:
                              weight:
                                type: integer
                                description: How much this counts.
                                minimum: 1
                                maximum: 100
                              podAffinityTerm:
                                type: object
                                properties:
                                  topologyKey:
                                    type: string
                                    description: The node label whose value makes two places the same.
                                    minLength: 1
                                    maxLength: 317
                                  labelSelector:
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
                                    description: Selects by label. An empty selector selects everything.
                                    x-kubernetes-map-type: atomic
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
                                    description: Selects by label. An empty selector selects everything.
                                    x-kubernetes-map-type: atomic
                                  namespaces:
                                    type: array
                                    items:
                                      type: string
                                      description: A namespace.
                                      minLength: 1
                                      maxLength: 63
                                    description: "Where those pods are. Unset: this namespace."
                                    maxItems: 64
                                  matchLabelKeys:
                                    type: array
                                    items:
                                      type: string
                                      description: A label's name.
                                      minLength: 1
                                      maxLength: 317
                                    description: Labels that they share with this pod.
                                    maxItems: 16
                                  mismatchLabelKeys:
                                    type: array
                                    items:
                                      type: string
                                      description: A label's name.
                                      minLength: 1
                                      maxLength: 317
                                    description: Labels in which they differ from it.
                                    maxItems: 16
                                description: A set of pods.
                                required:
                                  - topologyKey
                            required:
                              - weight
                              - podAffinityTerm
                          description: Terms that should hold.
                          maxItems: 16
                      description: Which pods to run near.
                    podAntiAffinity:
                      type: object
                      properties:
                        requiredDuringSchedulingIgnoredDuringExecution:
                          type: array
                          items:
                            type: object
                            properties:
                              topologyKey:
                                type: string
                                description: The node label whose value makes two places the same.
                                minLength: 1
                                maxLength: 317
                              labelSelector:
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
                                description: Selects by label. An empty selector selects everything.
                                x-kubernetes-map-type: atomic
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
                                description: Selects by label. An empty selector selects everything.
                                x-kubernetes-map-type: atomic
                              namespaces:
                                type: array
                                items:
                                  type: string
                                  description: A namespace.
                                  minLength: 1
                                  maxLength: 63
                                description: "Where those pods are. Unset: this namespace."
                                maxItems: 64
                              matchLabelKeys:
                                type: array
                                items:
                                  type: string
                                  description: A label's name.
                                  minLength: 1
                                  maxLength: 317
                                description: Labels that they share with this pod.
                                maxItems: 16
                              mismatchLabelKeys:
                                type: array
                                items:
                                  type: string
                                  description: A label's name.
                                  minLength: 1
                                  maxLength: 317
                                description: Labels in which they differ from it.
                                maxItems: 16
                            description: A set of pods.
                            required:
                              - topologyKey
                          description: Terms that must all hold.
                          maxItems: 16
                        preferredDuringSchedulingIgnoredDuringExecution:
                          type: array
                          items:
                            type: object
                            properties:
                              weight:
                                type: integer
                                description: How much this counts.
                                minimum: 1
                                maximum: 100
                              podAffinityTerm:
                                type: object
                                properties:
                                  topologyKey:
                                    type: string
                                    description: The node label whose value makes two places the same.
                                    minLength: 1
                                    maxLength: 317
                                  labelSelector:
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
                                    description: Selects by label. An empty selector selects everything.
                                    x-kubernetes-map-type: atomic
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
                                    description: Selects by label. An empty selector selects everything.
                                    x-kubernetes-map-type: atomic
                                  namespaces:
                                    type: array
                                    items:
                                      type: string
                                      description: A namespace.
                                      minLength: 1
                                      maxLength: 63
                                    description: "Where those pods are. Unset: this namespace."
                                    maxItems: 64
                                  matchLabelKeys:
                                    type: array
                                    items:
                                      type: string
                                      description: A label's name.
                                      minLength: 1
                                      maxLength: 317
                                    description: Labels that they share with this pod.
                                    maxItems: 16
                                  mismatchLabelKeys:
                                    type: array
                                    items:
                                      type: string
                                      description: A label's name.
                                      minLength: 1
                                      maxLength: 317
                                    description: Labels in which they differ from it.
                                    maxItems: 16
                                description: A set of pods.
                                required:
                                  - topologyKey
                            required:
                              - weight
                              - podAffinityTerm
                          description: Terms that should hold.
                          maxItems: 16
                      description: Which pods to keep away from.
                  description: As in a pod.
                priorityClassName:
                  type: string
                  description: The pods' PriorityClass.
                  minLength: 1
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                podMetadata:
                  type: object
                  properties:
                    labels:
                      type: object
                      additionalProperties:
                        type: string
                        description: A value.
                        minLength: 0
                        maxLength: 65536
                      description: Labels.
                      maxProperties: 64
                      x-kubernetes-validations:
                        - rule: self.all(key, !key.matches('^(mcp-hangar[.]io/|app[.]kubernetes[.]io/managed-by$|pod-template-hash$)'))
                          message: pods are found by mcp-hangar.io/*, app.kubernetes.io/managed-by and pod-template-hash; remove that label
                    annotations:
                      type: object
                      additionalProperties:
                        type: string
                        description: A value.
                        minLength: 0
                        maxLength: 65536
                      description: Annotations.
                      maxProperties: 64
                      x-kubernetes-validations:
                        - rule: self.all(key, !key.matches('^(mcp-hangar[.]io/|[^/]*(apparmor|seccomp)[.]security[.])'))
                          message: mcp-hangar.io/* is the operator's, and AppArmor and seccomp belong in containerSecurityContext
                  description: Added to each pod. The resource's own labels are not copied.
                gateway:
                  type: object
                  properties:
                    maxRequestBytes:
                      type: integer
                      description: The largest request body that is read.
                      minimum: 1024
                      maximum: 67108864
                      default: 4194304
                      nullable: true
                    callTimeout:
                      type: string
                      description: How long a request may go unanswered before it is cancelled. A duration such as 30s, 10m or 1h30m.
                      minLength: 1
                      maxLength: 32
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      x-kubernetes-validations:
                        - rule: duration(self) >= duration('1s') && duration(self) <= duration('8760h')
                          message: must be from 1s to 8760h
                      default: 10m
                    maxStaleness:
                      type: string
                      description: "How long a replica that is cut off from the operator may go on allowing calls. Unset: for ever. A duration such as 30s, 10m or 1h30m."
                      minLength: 1
                      maxLength: 32
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      x-kubernetes-validations:
                        - rule: duration(self) >= duration('1s') && duration(self) <= duration('8760h')
                          message: must be from 1s to 8760h
                      nullable: true
                    maxSessions:
                      type: integer
                      description: "Sessions per replica, or a stdio server's processes. Unset: 64 over stdio, 10000 over HTTP."
                      minimum: 1
                      maximum: 100000
                      nullable: true
                    resources:
                      type: object
                      properties:
                        requests:
                          type: object
                          additionalProperties:
                            description: An amount. A quantity such as 2, 500m or 128Mi.
                            x-kubernetes-int-or-string: true
                            anyOf:
                              - type: integer
                              - type: string
                            pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                          description: What is set aside for the container.
                          maxProperties: 16
                          x-kubernetes-validations:
                            - rule: self.all(key, key.matches('^(cpu|memory|ephemeral-storage|hugepages-.+|.+/.+)$'))
                              message: a resource is cpu, memory, ephemeral-storage, hugepages-<size> or <domain>/<name>
                        limits:
                          type: object
                          additionalProperties:
                            description: An amount. A quantity such as 2, 500m or 128Mi.
                            x-kubernetes-int-or-string: true
                            anyOf:
                              - type: integer
                              - type: string
                            pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                          description: The most that it may use.
                          maxProperties: 16
                          x-kubernetes-validations:
                            - rule: self.all(key, key.matches('^(cpu|memory|ephemeral-storage|hugepages-.+|.+/.+)$'))
                              message: a resource is cpu, memory, ephemeral-storage, hugepages-<size> or <domain>/<name>
                      description: Its compute resources, in place of the installation's, which by default request 20m and 96Mi.
                  description: Limits of the sidecar, or of an MCPGateway's pods.
                  default: {}
                  x-kubernetes-validations:
                    - rule: has(self.maxRequestBytes) || !dyn(self).exists(k, k == 'maxRequestBytes')
                      message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                      fieldPath: .maxRequestBytes
                    - rule: has(self.maxStaleness) || !dyn(self).exists(k, k == 'maxStaleness')
                      message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                      fieldPath: .maxStaleness
                    - rule: has(self.maxSessions) || !dyn(self).exists(k, k == 'maxSessions')
                      message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                      fieldPath: .maxSessions
                  nullable: true
                listener:
                  type: object
                  properties:
                    allowedOrigins:
                      type: array
                      items:
                        type: string
                        description: A scheme, a host and any port, as a browser or an editor sends them.
                        minLength: 1
                        maxLength: 300
                        pattern: ^(null|file://|[a-z][a-z0-9+.-]*://[A-Za-z0-9._:\[\]-]+)$
                      description: Web origins that may call. Requests with no Origin always may.
                      maxItems: 64
                    publicURL:
                      type: string
                      description: The URL that clients use, through a Gateway, an Ingress or a load balancer. Its host is in lower case.
                      minLength: 1
                      maxLength: 2048
                      pattern: ^https?://([a-z0-9]([-a-z0-9.]*[a-z0-9])?|\[[0-9a-f:]+\])(:[0-9]{1,5})?(/[^?#\s]*)?$
                    httpRoute:
                      type: object
                      properties:
                        parentRefs:
                          type: array
                          items:
                            type: object
                            properties:
                              name:
                                type: string
                                description: A Gateway.
                                minLength: 1
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              namespace:
                                type: string
                                description: "Its namespace. Unset: this one."
                                minLength: 1
                                maxLength: 63
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                              sectionName:
                                type: string
                                description: "One of its listeners. Unset: each whose allowedRoutes admits the route."
                                minLength: 1
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              port:
                                type: integer
                                description: Only its listeners on this port.
                                minimum: 1
                                maximum: 65535
                            required:
                              - name
                          description: The Gateways that serve it.
                          maxItems: 16
                          minItems: 1
                        allowAnonymous:
                          type: boolean
                          description: "Must be true if auth.allowAnonymous is, since all who reach a Gateway may then call. Unset: false."
                      description: Publishes publicURL, with its discovery and sign-in paths, by a Gateway API HTTPRoute. It needs spec.auth. The condition RouteReady says how it fares.
                      required:
                        - parentRefs
                    tls:
                      type: object
                      properties:
                        secretName:
                          type: string
                          description: A Secret in this resource's namespace.
                          minLength: 1
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          x-kubernetes-validations:
                            - rule: "!self.matches('^(mcp(gw)?-.+-gateway-key|mcp-.+-(proxy-credential|package-installer)|hangar-gate-(identity|broker-keys|lock-.+|definitions-.+|restore-.+))$')"
                              message: the key Secret of a sidecar, an MCPGateway, the operator or the broker, a proxy credential, or the operator's stored state is for its owner alone
                      description: Serves HTTPS with the tls.crt and tls.key of a Secret.
                      required:
                        - secretName
                      nullable: true
                    service:
                      type: object
                      properties:
                        type:
                          type: string
                          enum:
                            - ClusterIP
                            - NodePort
                            - LoadBalancer
                          description: "Its type. Unset: ClusterIP."
                        annotations:
                          type: object
                          additionalProperties:
                            type: string
                            description: A value.
                            minLength: 0
                            maxLength: 65536
                          description: Its annotations.
                          maxProperties: 64
                      description: The Service in front of the pods.
                  description: How clients reach the sidecar or MCPGateway.
                  x-kubernetes-validations:
                    - rule: has(self.tls) || !dyn(self).exists(k, k == 'tls')
                      message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                      fieldPath: .tls
                  nullable: true
                auth:
                  type: object
                  properties:
                    issuers:
                      type: array
                      items:
                        type: object
                        properties:
                          issuer:
                            type: string
                            description: The `iss` of its tokens, any final slash included. An http or https URL with no credentials in it.
                            minLength: 1
                            maxLength: 2048
                            pattern: ^https?://[^/?#@\s]+([/?][^#\s]*)?$
                          audiences:
                            type: array
                            items:
                              type: string
                              description: An audience.
                              minLength: 1
                              maxLength: 2048
                            description: A token's aud must hold one of these. MCP clients ask for the server's URL.
                            maxItems: 16
                            minItems: 1
                          jwksUri:
                            type: string
                            description: "Where its keys are. Unset: found by OpenID discovery. An http or https URL with no credentials in it."
                            minLength: 1
                            maxLength: 2048
                            pattern: ^https?://[^/?#@\s]+([/?][^#\s]*)?$
                            nullable: true
                          scopes:
                            type: array
                            items:
                              type: string
                              description: An OAuth scope.
                              minLength: 1
                              maxLength: 256
                              pattern: ^[!#-\[\]-~]+$
                            description: Scopes that a token must all have, in its scope or scp claim.
                            maxItems: 32
                            nullable: true
                          requestScopes:
                            type: array
                            items:
                              type: string
                              description: An OAuth scope.
                              minLength: 1
                              maxLength: 256
                              pattern: ^[!#-\[\]-~]+$
                            description: "Scopes that clients are told to ask for. Unset: `scopes`."
                            maxItems: 32
                            nullable: true
                          namePrefix:
                            type: string
                            description: Put before its ids and groups. Required, if only as "", with two issuers.
                            minLength: 0
                            maxLength: 64
                            x-kubernetes-validations:
                              - rule: "!self.matches('^(system|user|group):')"
                                message: 'must not begin with system:, user: or group:; write a prefix such as "partner:"'
                            nullable: true
                          subjectClaim:
                            type: string
                            description: The claim that names the caller. A key, or else a path with dots.
                            minLength: 1
                            maxLength: 256
                            default: sub
                            nullable: true
                          groupsClaim:
                            type: string
                            description: The claim that lists the caller's groups. A key, or else a path with dots.
                            minLength: 1
                            maxLength: 256
                            default: groups
                            nullable: true
                          tenantClaim:
                            type: string
                            description: "The claim that names the caller's tenant. Unset: tenant_id. A key, or else a path with dots."
                            minLength: 1
                            maxLength: 256
                            nullable: true
                          tenant:
                            type: string
                            description: The tenant of all this issuer's callers, whatever their claims.
                            minLength: 1
                            maxLength: 253
                            x-kubernetes-validations:
                              - rule: '!self.matches("^[‘“„  -​ ⁠　﻿]|[  -​ ⁠　﻿]$")'
                                message: has a curly quote or an unseen space as part of its text; type it again, with straight quotes
                            nullable: true
                          signIn:
                            type: object
                            properties:
                              secretRef:
                                type: object
                                properties:
                                  name:
                                    type: string
                                    description: A Secret in this resource's namespace.
                                    minLength: 1
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                    x-kubernetes-validations:
                                      - rule: "!self.matches('^(mcp(gw)?-.+-gateway-key|mcp-.+-(proxy-credential|package-installer)|hangar-gate-(identity|broker-keys|lock-.+|definitions-.+|restore-.+))$')"
                                        message: the key Secret of a sidecar, an MCPGateway, the operator or the broker, a proxy credential, or the operator's stored state is for its owner alone
                                description: A Secret with client_id and, unless it is public, client_secret.
                                required:
                                  - name
                              parameters:
                                type: object
                                additionalProperties:
                                  type: string
                                  description: Its value.
                                  minLength: 1
                                  maxLength: 2048
                                  nullable: true
                                description: More parameters of the authorization request, such as Google's access_type.
                                maxProperties: 8
                                x-kubernetes-validations:
                                  - rule: "!('client_id' in self) && !('code_challenge' in self) && !('code_challenge_method' in self) && !('nonce' in self) && !('redirect_uri' in self) && !('response_mode' in self) && !('response_type' in self) && !('scope' in self) && !('state' in self)"
                                    message: "the broker sets these itself: client_id, code_challenge, code_challenge_method, nonce, redirect_uri, response_mode, response_type, scope, state"
                                  - rule: self.all(k, dyn(self[k]) != null)
                                    message: an entry has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                                nullable: true
                              clients:
                                type: array
                                items:
                                  type: object
                                  properties:
                                    id:
                                      type: string
                                      description: Its client_id.
                                      minLength: 1
                                      maxLength: 256
                                      pattern: ^[!-~]+$
                                    name:
                                      type: string
                                      description: "What people are shown. Unset: its id."
                                      minLength: 1
                                      maxLength: 120
                                      nullable: true
                                    redirectURIs:
                                      type: array
                                      items:
                                        type: string
                                        description: An https URL, an http URL on loopback with any port, or a URI of the client's own scheme.
                                        minLength: 1
                                        maxLength: 2048
                                        pattern: ^(https://[^/#\s]+|http://(localhost|127\.0\.0\.1|\[::1\])(:[0-9]+)?|([a-gi-z][a-z0-9+.-]*|h[a-z0-9+.-]{5,}):[^#\s]+)([/?][^#\s]*)?$
                                      description: Where it takes its codes.
                                      maxItems: 16
                                      minItems: 1
                                  required:
                                    - id
                                    - redirectURIs
                                  x-kubernetes-validations:
                                    - rule: has(self.name) || !dyn(self).exists(k, k == 'name')
                                      message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                                      fieldPath: .name
                                description: Public MCP clients that are set up with a fixed id.
                                maxItems: 32
                                x-kubernetes-list-type: map
                                x-kubernetes-list-map-keys:
                                  - id
                                nullable: true
                              accessTokenTTL:
                                type: string
                                description: "How long a client's token works before the issuer is asked again. Unset: 10m. A duration such as 30s, 10m or 1h30m."
                                minLength: 1
                                maxLength: 32
                                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                                x-kubernetes-validations:
                                  - rule: duration(self) >= duration('5s') && duration(self) <= duration('1h')
                                    message: must be from 5s to 1h
                                nullable: true
                            description: Signs MCP clients in, as one client of this issuer.
                            required:
                              - secretRef
                            x-kubernetes-validations:
                              - rule: has(self.parameters) || !dyn(self).exists(k, k == 'parameters')
                                message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                                fieldPath: .parameters
                              - rule: has(self.clients) || !dyn(self).exists(k, k == 'clients')
                                message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                                fieldPath: .clients
                              - rule: has(self.accessTokenTTL) || !dyn(self).exists(k, k == 'accessTokenTTL')
                                message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                                fieldPath: .accessTokenTTL
                            nullable: true
                        x-kubernetes-validations:
                          - rule: "!(has(self.tenant) && has(self.tenantClaim))"
                            message: set tenant or tenantClaim, not both
                          - rule: has(self.jwksUri) || !dyn(self).exists(k, k == 'jwksUri')
                            message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                            fieldPath: .jwksUri
                          - rule: has(self.scopes) || !dyn(self).exists(k, k == 'scopes')
                            message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                            fieldPath: .scopes
                          - rule: has(self.requestScopes) || !dyn(self).exists(k, k == 'requestScopes')
                            message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                            fieldPath: .requestScopes
                          - rule: has(self.namePrefix) || !dyn(self).exists(k, k == 'namePrefix')
                            message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                            fieldPath: .namePrefix
                          - rule: has(self.subjectClaim) || !dyn(self).exists(k, k == 'subjectClaim')
                            message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                            fieldPath: .subjectClaim
                          - rule: has(self.groupsClaim) || !dyn(self).exists(k, k == 'groupsClaim')
                            message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                            fieldPath: .groupsClaim
                          - rule: has(self.tenantClaim) || !dyn(self).exists(k, k == 'tenantClaim')
                            message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                            fieldPath: .tenantClaim
                          - rule: has(self.tenant) || !dyn(self).exists(k, k == 'tenant')
                            message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                            fieldPath: .tenant
                          - rule: has(self.signIn) || !dyn(self).exists(k, k == 'signIn')
                            message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                            fieldPath: .signIn
                        required:
                          - issuer
                          - audiences
                      description: OpenID Connect issuers whose JWTs are taken as Bearer tokens.
                      maxItems: 16
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys:
                        - issuer
                      x-kubernetes-validations:
                        - rule: size(self) < 2 || self.all(a, has(a.namePrefix))
                          message: 'with two or more issuers, each needs a namePrefix; write namePrefix: "" on the one whose names stay as they are, and one such as "partner:" on each other'
                        - rule: self.all(a, !has(a.namePrefix) || self.exists_one(b, has(b.namePrefix) && b.namePrefix == a.namePrefix))
                          message: two issuers have the same namePrefix; give each its own
                    serviceAccounts:
                      type: object
                      properties:
                        namespaces:
                          type: array
                          items:
                            type: string
                            description: A namespace.
                            minLength: 1
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          description: Whose ServiceAccounts may call. The tenant is the namespace.
                          maxItems: 256
                          minItems: 1
                        audiences:
                          type: array
                          items:
                            type: string
                            description: An audience.
                            minLength: 1
                            maxLength: 2048
                          description: "A token must be meant for one of these. Unset: the server's id or its URL."
                          maxItems: 16
                          minItems: 1
                          nullable: true
                      description: Projected tokens of this cluster's ServiceAccounts.
                      required:
                        - namespaces
                      x-kubernetes-validations:
                        - rule: has(self.audiences) || !dyn(self).exists(k, k == 'audiences')
                          message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                          fieldPath: .audiences
                    apiKeys:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            description: "What records and MCPBlocks call the key. A new name closes its streams and lifts a block on the old one. Unset: the first 12 digits of sha256."
                            minLength: 1
                            maxLength: 63
                            pattern: ^[A-Za-z0-9][-A-Za-z0-9_.:@]*$
                            nullable: true
                          principal:
                            type: string
                            description: The caller's id.
                            minLength: 1
                            maxLength: 253
                            x-kubernetes-validations:
                              - rule: '!self.matches("^[‘“„  -​ ⁠　﻿]|[  -​ ⁠　﻿]$")'
                                message: has a curly quote or an unseen space as part of its text; type it again, with straight quotes
                          tenant:
                            type: string
                            description: A tenant.
                            minLength: 1
                            maxLength: 253
                            x-kubernetes-validations:
                              - rule: '!self.matches("^[‘“„  -​ ⁠　﻿]|[  -​ ⁠　﻿]$")'
                                message: has a curly quote or an unseen space as part of its text; type it again, with straight quotes
                            nullable: true
                          groups:
                            type: array
                            items:
                              type: string
                              description: A group.
                              minLength: 1
                              maxLength: 253
                            description: The caller's groups.
                            maxItems: 64
                            nullable: true
                          sha256:
                            type: string
                            description: The SHA-256 of the key, as 64 lower-case hex digits.
                            minLength: 1
                            maxLength: 64
                            pattern: ^[0-9a-f]{64}$
                          expiresAt:
                            type: string
                            description: When the key stops working. A time with its zone, such as 2027-01-31T18:00:00Z.
                            minLength: 1
                            maxLength: 64
                            pattern: ^[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])T([01][0-9]|2[0-3])(:[0-5][0-9]){2}(\.[0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                            nullable: true
                        required:
                          - principal
                          - sha256
                        x-kubernetes-validations:
                          - rule: has(self.name) || !dyn(self).exists(k, k == 'name')
                            message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                            fieldPath: .name
                          - rule: has(self.tenant) || !dyn(self).exists(k, k == 'tenant')
                            message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                            fieldPath: .tenant
                          - rule: has(self.groups) || !dyn(self).exists(k, k == 'groups')
                            message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                            fieldPath: .groups
                          - rule: has(self.expiresAt) || !dyn(self).exists(k, k == 'expiresAt')
                            message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                            fieldPath: .expiresAt
                      description: Keys, sent in X-API-Key.
                      maxItems: 256
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys:
                        - sha256
                      x-kubernetes-validations:
                        - rule: self.all(a, !has(a.name) || self.exists_one(b, has(b.name) && b.name == a.name))
                          message: two keys have the same name; give each its own
                    roleAssignments:
                      type: array
                      items:
                        type: object
                        properties:
                          principal:
                            type: string
                            description: A caller's id, user:<id> or group:<name>.
                            minLength: 1
                            maxLength: 260
                            x-kubernetes-validations:
                              - rule: '!self.matches("^[‘“„  -​ ⁠　﻿]|[  -​ ⁠　﻿]$")'
                                message: has a curly quote or an unseen space as part of its text; type it again, with straight quotes
                          role:
                            type: string
                            enum:
                              - admin
                              - provider-admin
                              - developer
                              - viewer
                              - auditor
                              - approver
                              - service-account
                            description: The role.
                        required:
                          - principal
                          - role
                      description: What these callers may do to this server over the REST API, or with this MCPGateway's own tools.
                      maxItems: 256
                    allowAnonymous:
                      type: boolean
                      description: Whether a request with no credential is served, as a caller with no identity.
                      default: false
                  description: Who may call.
                  x-kubernetes-validations:
                    - rule: has(self.issuers) || has(self.serviceAccounts) || has(self.apiKeys) || self.allowAnonymous
                      message: nobody could call; add issuers, serviceAccounts or apiKeys
                  nullable: true
                tokenExchange:
                  type: array
                  items:
                    type: object
                    properties:
                      servers:
                        type: array
                        items:
                          type: string
                          description: A server's id. A bare name means this namespace.
                          minLength: 1
                          maxLength: 127
                          pattern: ^[a-z0-9][-a-z0-9]*(\.[a-z0-9][-a-z0-9]*)?$
                        description: The servers that get the token.
                        maxItems: 64
                        minItems: 1
                      host:
                        type: string
                        description: "The host of their endpoint, in lower case with no port. For a container: mcp-<name>.<namespace>.svc."
                        minLength: 1
                        maxLength: 253
                        pattern: ^([a-z0-9_][-a-z0-9_.]*|\[[0-9a-f:]+\])$
                      grant:
                        type: string
                        enum:
                          - TokenExchange
                          - OnBehalfOf
                        description: TokenExchange is RFC 8693. OnBehalfOf is Entra's.
                        default: TokenExchange
                      audience:
                        type: string
                        description: The audience to ask for.
                        minLength: 1
                        maxLength: 2048
                      scopes:
                        type: array
                        items:
                          type: string
                          description: An OAuth scope.
                          minLength: 1
                          maxLength: 256
                          pattern: ^[!#-\[\]-~]+$
                        description: The scopes to ask for.
                        maxItems: 32
                      issuer:
                        type: string
                        description: The issuer whose callers it is for. Required if auth has several. An http or https URL with no credentials in it.
                        minLength: 1
                        maxLength: 2048
                        pattern: ^https?://[^/?#@\s]+([/?][^#\s]*)?$
                      secretRef:
                        type: object
                        properties:
                          name:
                            type: string
                            description: A Secret in this resource's namespace.
                            minLength: 1
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            x-kubernetes-validations:
                              - rule: "!self.matches('^(mcp(gw)?-.+-gateway-key|mcp-.+-(proxy-credential|package-installer)|hangar-gate-(identity|broker-keys|lock-.+|definitions-.+|restore-.+))$')"
                                message: the key Secret of a sidecar, an MCPGateway, the operator or the broker, a proxy credential, or the operator's stored state is for its owner alone
                        description: A Secret with the keys client_id and client_secret.
                        required:
                          - name
                    x-kubernetes-validations:
                      - rule: has(self.audience) || has(self.scopes) && size(self.scopes) > 0
                        message: nothing says what the token is for; add audience or scopes
                      - rule: self.grant != 'OnBehalfOf' || !has(self.audience)
                        message: OnBehalfOf takes no audience; name the target in scopes, as in api://crm/.default
                    required:
                      - servers
                      - host
                      - secretRef
                  description: Exchanges each caller's token at its issuer for one that a server takes.
                  maxItems: 64
              description: One endpoint for many servers.
              x-kubernetes-validations:
                - rule: "!has(self.listener) || !has(self.listener.publicURL) || !has(self.auth) || !has(self.auth.issuers) || self.listener.publicURL.matches('^(https://|http://(localhost|127[.]0[.]0[.]1|.::1.)(:|/|$))') || !self.auth.issuers.exists(a, has(a.signIn))"
                  message: with signIn, codes and tokens pass through this URL; use https, or a loopback address
                  fieldPath: .listener.publicURL
                - rule: "!has(self.listener) || !has(self.listener.httpRoute) || has(self.listener.publicURL) && size(self.listener.publicURL) <= 512 && self.listener.publicURL.matches('^https?://([a-z0-9]([-a-z0-9]*[a-z0-9])?[.])*[a-z]([-a-z0-9]*[a-z0-9])?(:[0-9]+)?(/[-A-Za-z0-9_~][-A-Za-z0-9_~.]*)*/?$')"
                  message: httpRoute needs a publicURL of up to 512 characters, with a DNS name as its host, and a path of letters, digits and -_~. in which no part starts with a dot
                  fieldPath: .listener.publicURL
                - rule: "!has(self.listener) || !has(self.listener.httpRoute) || has(self.auth)"
                  message: with no auth, all who reach the Gateway could call; add spec.auth
                  fieldPath: .listener.httpRoute
                - rule: "!has(self.listener) || !has(self.listener.httpRoute) || !has(self.auth) || !self.auth.allowAnonymous || has(self.listener.httpRoute.allowAnonymous) && self.listener.httpRoute.allowAnonymous"
                  message: "with auth.allowAnonymous, all who reach the Gateway could call; remove it, or set httpRoute.allowAnonymous: true"
                  fieldPath: .listener.httpRoute
                - rule: "!(!has(self.listener) || !has(self.listener.httpRoute)) || !has(oldSelf.listener) || !has(oldSelf.listener.httpRoute) || has(self.auth) && (!self.auth.allowAnonymous || oldSelf.auth.allowAnonymous)"
                  message: the route outlasts this edit for a moment; remove httpRoute first, and let anonymous callers in with a later edit
                  fieldPath: .auth
                - rule: "!has(self.listener) || !has(self.listener.httpRoute) || !has(self.listener.tls)"
                  message: the Gateway would send plain HTTP to a port that serves TLS; remove listener.tls, or write your own HTTPRoute and BackendTLSPolicy
                  fieldPath: .listener.httpRoute
                - rule: self.toolAccess.mode != 'egress' || !has(self.toolProjection) || !has(self.toolProjection.flat)
                  message: flat has no effect in egress mode; remove it, or set toolAccess.mode to front_door
                  fieldPath: .toolProjection.flat
                - rule: self.toolAccess.mode != 'front_door' || has(self.toolProjection) && has(self.toolProjection.flat)
                  message: "a front door needs toolProjection.flat; flat: [] lists no upstream tool by its own name"
                  fieldPath: .toolProjection
                - rule: "!has(self.tokenExchange) || self.tokenExchange.all(e, has(self.auth) && has(self.auth.issuers) && (has(e.issuer) ? self.auth.issuers.exists(i, i.issuer == e.issuer) : size(self.auth.issuers) == 1))"
                  message: each entry is for one of auth.issuers; add that issuer, and if there are several, name it in the entry
                  fieldPath: .tokenExchange
                - rule: has(self.toolAccess) || !dyn(self).exists(k, k == 'toolAccess')
                  message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                  fieldPath: .toolAccess
                - rule: has(self.gateway) || !dyn(self).exists(k, k == 'gateway')
                  message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                  fieldPath: .gateway
                - rule: has(self.listener) || !dyn(self).exists(k, k == 'listener')
                  message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                  fieldPath: .listener
                - rule: has(self.auth) || !dyn(self).exists(k, k == 'auth')
                  message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                  fieldPath: .auth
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
                endpoint:
                  type: string
                  description: The URL at which clients reach it.
                  minLength: 1
                  maxLength: 2048
                replicas:
                  type: integer
                  description: Pods that exist.
                  minimum: 0
                selector:
                  type: string
                  description: The label selector of those pods, for an autoscaler.
                  minLength: 1
                  maxLength: 512
                readyReplicas:
                  type: integer
                  description: Pods that are ready.
                  minimum: 0
                acknowledgedReplicas:
                  type: integer
                  description: Pods that have acknowledged snapshotId.
                  minimum: 0
                snapshotId:
                  type: string
                  description: The content hash of all that its pods should judge by.
                  minLength: 1
                  maxLength: 71
                serverCount:
                  type: integer
                  description: Servers that have joined.
                  minimum: 0
                servers:
                  type: array
                  items:
                    type: object
                    properties:
                      id:
                        type: string
                        description: The server's id.
                        minLength: 1
                        maxLength: 127
                      state:
                        type: string
                        enum:
                          - Cold
                          - Initializing
                          - Ready
                          - Degraded
                          - Dead
                        description: Its state.
                      message:
                        type: string
                        description: Why it is not ready, or why the MCPGateway cannot reach it.
                        minLength: 1
                        maxLength: 2048
                    required:
                      - id
                      - state
                  description: The first 256 of them, those in trouble first.
                  maxItems: 256
                collisions:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        description: The flat name.
                        minLength: 1
                        maxLength: 64
                      owner:
                        type: string
                        description: The <server>/<tool> that has it, or the MCPGateway itself.
                        minLength: 1
                        maxLength: 640
                      losers:
                        type: array
                        items:
                          type: string
                          description: A <server>/<tool>.
                          minLength: 1
                          maxLength: 640
                        description: Those that would have it too, and are reached only by hangar_call.
                        maxItems: 16
                    required:
                      - name
                      - owner
                      - losers
                  description: The first 64 flat names that several tools would have.
                  maxItems: 64
              description: What the operator has seen.
              default:
                observedGeneration: -1
          x-kubernetes-validations:
            - rule: self.metadata.name.matches('^[a-z0-9]([-a-z0-9]{0,55}[a-z0-9])?$')
              message: "the name becomes the Service mcpgw-<name>: use at most 57 lower-case letters, digits and dashes"
