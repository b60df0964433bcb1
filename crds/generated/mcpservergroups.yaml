# Generated from crds/*.ts by `npm run generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: mcpservergroups.mcp-hangar.io
spec:
  group: mcp-hangar.io
  scope: Namespaced
  names:
    kind: MCPServerGroup
    listKind: MCPServerGroupList
    plural: mcpservergroups
    singular: mcpservergroup
    shortNames:
      - mcppg
      - providergroup
    categories:
      - mcp
  versions:
    - name: v1alpha2
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Providers
          type: integer
          jsonPath: .status.providerCount
        - name: Ready
          type: integer
          jsonPath: .status.readyCount
        - name: Degraded
          type: integer
          jsonPath: .status.degradedCount
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: MCPServers chosen by label, which one policy can target together.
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
                selector:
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
                healthPolicy:
                  type: object
                  properties:
                    minHealthyPercentage:
                      type: integer
                      description: The share of members that must be ready.
                      minimum: 0
                      maximum: 100
                      default: 50
                    minHealthyCount:
                      type: integer
                      description: The number of members that must be ready. Wins over the share.
                      minimum: 0
                      maximum: 100000
                  description: "When the group counts as Ready. Unset: when one member is."
              description: Which MCPServers of this namespace are members.
              required:
                - selector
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
                providerCount:
                  type: integer
                  description: Members.
                  minimum: 0
                readyCount:
                  type: integer
                  description: Members that are ready.
                  minimum: 0
                degradedCount:
                  type: integer
                  description: Members that are degraded.
                  minimum: 0
                initializingCount:
                  type: integer
                  description: Members that are starting.
                  minimum: 0
                coldCount:
                  type: integer
                  description: Members scaled to zero.
                  minimum: 0
                deadCount:
                  type: integer
                  description: Members that cannot run.
                  minimum: 0
                providers:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        description: The member's name.
                        minLength: 1
                        maxLength: 253
                      namespace:
                        type: string
                        description: Its namespace.
                        minLength: 1
                        maxLength: 63
                      state:
                        type: string
                        enum:
                          - Cold
                          - Initializing
                          - Ready
                          - Degraded
                          - Dead
                        description: Its state.
                    required:
                      - name
                      - namespace
                      - state
                  description: The first 256 members.
                  maxItems: 256
              description: What the operator has seen.
              default:
                observedGeneration: -1
