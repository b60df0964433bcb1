# Generated from crds/*.ts by `npm run generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: mcpservers.mcp-hangar.io
spec:
  group: mcp-hangar.io
  scope: Namespaced
  names:
    kind: MCPServer
    listKind: MCPServerList
    plural: mcpservers
    singular: mcpserver
    shortNames:
      - mcpp
      - provider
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
          jsonPath: .spec.mode
        - name: State
          type: string
          jsonPath: .status.state
        - name: Enforcement
          type: string
          jsonPath: .status.enforcement
        - name: Tools
          type: integer
          jsonPath: .status.toolsCount
        - name: Ready
          type: string
          jsonPath: .status.ready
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
          description: An MCP server, run or reached through a sidecar that ends every call in a verdict.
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
                    - container
                    - remote
                  description: Run the server from an image or a package, or guard one that runs elsewhere.
                  x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: mode cannot be changed; delete the resource and apply it again
                  default: container
                image:
                  type: string
                  description: The server's image. In a cluster, a container server needs this or package.
                  minLength: 1
                  maxLength: 1024
                package:
                  type: object
                  properties:
                    npm:
                      type: string
                      description: An npm package at an exact version, such as @scope/server@1.2.3.
                      minLength: 1
                      maxLength: 256
                      x-kubernetes-validations:
                        - rule: self.matches('^(@[a-z0-9][a-z0-9._-]*/)?[A-Za-z0-9][A-Za-z0-9._-]*@[0-9]+[.][0-9]+[.][0-9]+(-[0-9A-Za-z.-]+)?$')
                          message: write a name and an exact version, such as @scope/server@1.2.3
                    pypi:
                      type: string
                      description: A PyPI package at an exact version, with any extras, such as server==1.2.3.
                      minLength: 1
                      maxLength: 256
                      x-kubernetes-validations:
                        - rule: self.matches('^[A-Za-z0-9][A-Za-z0-9._-]*([[][A-Za-z0-9._,-]+])?==[0-9][0-9A-Za-z.!+]*$')
                          message: write a name and an exact version, such as server==1.2.3
                    bin:
                      type: string
                      description: "Which of the package's programs to start. Unset: its only one, or the one with its name."
                      minLength: 1
                      maxLength: 128
                      pattern: ^[A-Za-z0-9_][A-Za-z0-9._-]*$
                    allowScripts:
                      type: boolean
                      description: "Runs the install scripts of an npm package and its dependencies. Unset: false."
                  description: A package to run in place of an image.
                  x-kubernetes-validations:
                    - rule: "(has(self.npm) ? 1 : 0) + (has(self.pypi) ? 1 : 0) == 1"
                      message: set exactly one of npm, pypi
                    - rule: "!has(self.allowScripts) || has(self.npm)"
                      message: a PyPI package is installed from wheels, which have no scripts; remove allowScripts
                      fieldPath: .allowScripts
                command:
                  type: array
                  items:
                    type: string
                    description: One word of the command line.
                    minLength: 0
                    maxLength: 65536
                  description: Replaces the image's entrypoint. An image needs it for the Stdio transport.
                  maxItems: 256
                  minItems: 1
                args:
                  type: array
                  items:
                    type: string
                    description: One word of the command line.
                    minLength: 0
                    maxLength: 65536
                  description: Arguments after the command.
                  maxItems: 256
                workingDir:
                  type: string
                  description: The directory in which the server starts.
                  minLength: 1
                  maxLength: 4096
                env:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        description: The variable's name.
                        minLength: 1
                        maxLength: 253
                        pattern: ^[^=]+$
                      value:
                        type: string
                        description: Its value.
                        minLength: 0
                        maxLength: 65536
                      valueFrom:
                        type: object
                        properties:
                          secretKeyRef:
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
                              key:
                                type: string
                                description: A key in it.
                                minLength: 1
                                maxLength: 253
                                pattern: ^[-._a-zA-Z0-9]+$
                              optional:
                                type: boolean
                                description: Whether the object or the key may be missing.
                            description: A key of a Secret.
                            required:
                              - name
                              - key
                          configMapKeyRef:
                            type: object
                            properties:
                              name:
                                type: string
                                description: A ConfigMap in the server's namespace.
                                minLength: 1
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                x-kubernetes-validations:
                                  - rule: "!self.matches('^(mcp(gw)?-.+-snapshot|hangar-gate-(policies-.+|last-enforced-.+|recorded-blocks))$')"
                                    message: a snapshot ConfigMap is for its sidecar or MCPGateway alone, and the operator's stored state for the operator
                              key:
                                type: string
                                description: A key in it.
                                minLength: 1
                                maxLength: 253
                                pattern: ^[-._a-zA-Z0-9]+$
                              optional:
                                type: boolean
                                description: Whether the object or the key may be missing.
                            description: A key of a ConfigMap.
                            required:
                              - name
                              - key
                          fieldRef:
                            type: object
                            properties:
                              apiVersion:
                                type: string
                                description: "The version in which the path is written: v1."
                                minLength: 1
                                maxLength: 16
                              fieldPath:
                                type: string
                                description: Its path, such as metadata.name.
                                minLength: 1
                                maxLength: 512
                            description: A field of the pod.
                            required:
                              - fieldPath
                          resourceFieldRef:
                            type: object
                            properties:
                              containerName:
                                type: string
                                description: The container. The server's is named server.
                                minLength: 1
                                maxLength: 63
                              resource:
                                type: string
                                description: Which one, such as limits.memory.
                                minLength: 1
                                maxLength: 128
                              divisor:
                                description: The unit of the result. A quantity such as 2, 500m or 128Mi.
                                x-kubernetes-int-or-string: true
                                anyOf:
                                  - type: integer
                                  - type: string
                                pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                            description: A request or a limit of a container.
                            required:
                              - resource
                        description: Where its value comes from.
                        x-kubernetes-validations:
                          - rule: "(has(self.secretKeyRef) ? 1 : 0) + (has(self.configMapKeyRef) ? 1 : 0) + (has(self.fieldRef) ? 1 : 0) + (has(self.resourceFieldRef) ? 1 : 0) == 1"
                            message: set exactly one of secretKeyRef, configMapKeyRef, fieldRef, resourceFieldRef
                    x-kubernetes-validations:
                      - rule: "!(has(self.value) && has(self.valueFrom))"
                        message: set value or valueFrom, not both
                    required:
                      - name
                  description: The server's environment. The sidecar sees none of it. A pod also sets MCP_PROVIDER_NAME, MCP_PROVIDER_NAMESPACE, MCP_POD_NAME and MCP_POD_IP, which an entry can replace, or use as $(NAME).
                  maxItems: 256
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - name
                envFrom:
                  type: array
                  items:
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
                          optional:
                            type: boolean
                            description: Whether the object or the key may be missing.
                        description: Every key of a Secret.
                        required:
                          - name
                      configMapRef:
                        type: object
                        properties:
                          name:
                            type: string
                            description: A ConfigMap in the server's namespace.
                            minLength: 1
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            x-kubernetes-validations:
                              - rule: "!self.matches('^(mcp(gw)?-.+-snapshot|hangar-gate-(policies-.+|last-enforced-.+|recorded-blocks))$')"
                                message: a snapshot ConfigMap is for its sidecar or MCPGateway alone, and the operator's stored state for the operator
                          optional:
                            type: boolean
                            description: Whether the object or the key may be missing.
                        description: Every key of a ConfigMap.
                        required:
                          - name
                      prefix:
                        type: string
                        description: Put before the name of each variable.
                        minLength: 1
                        maxLength: 253
                        pattern: ^[ -<>-~]+$
                    x-kubernetes-validations:
                      - rule: "(has(self.secretRef) ? 1 : 0) + (has(self.configMapRef) ? 1 : 0) == 1"
                        message: set exactly one of secretRef, configMapRef
                  description: Secrets and ConfigMaps whose keys become variables. A later source wins over an earlier one, and env and a contained pod's proxy variables win over all. A key that userSecrets also names is refused.
                  maxItems: 32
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
                  description: Compute resources, as in a pod's container.
                volumes:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        description: The volume's name.
                        minLength: 1
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        x-kubernetes-validations:
                          - rule: "!self.matches('^(gateway|hangar)-')"
                            message: volumes named gateway-* and hangar-* are the operator's
                      secret:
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
                          defaultMode:
                            type: integer
                            description: Permission bits. 0644 is 420.
                            minimum: 0
                            maximum: 511
                          items:
                            type: array
                            items:
                              type: object
                              properties:
                                key:
                                  type: string
                                  description: A key in it.
                                  minLength: 1
                                  maxLength: 253
                                  pattern: ^[-._a-zA-Z0-9]+$
                                path:
                                  type: string
                                  description: The file's path in the volume.
                                  minLength: 1
                                  maxLength: 1024
                                mode:
                                  type: integer
                                  description: Permission bits. 0644 is 420.
                                  minimum: 0
                                  maximum: 511
                              required:
                                - key
                                - path
                            description: "The keys to mount. Unset: all."
                            maxItems: 128
                          optional:
                            type: boolean
                            description: Whether the object or the key may be missing.
                        description: A Secret as files.
                        required:
                          - secretName
                      configMap:
                        type: object
                        properties:
                          name:
                            type: string
                            description: A ConfigMap in the server's namespace.
                            minLength: 1
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            x-kubernetes-validations:
                              - rule: "!self.matches('^(mcp(gw)?-.+-snapshot|hangar-gate-(policies-.+|last-enforced-.+|recorded-blocks))$')"
                                message: a snapshot ConfigMap is for its sidecar or MCPGateway alone, and the operator's stored state for the operator
                          defaultMode:
                            type: integer
                            description: Permission bits. 0644 is 420.
                            minimum: 0
                            maximum: 511
                          items:
                            type: array
                            items:
                              type: object
                              properties:
                                key:
                                  type: string
                                  description: A key in it.
                                  minLength: 1
                                  maxLength: 253
                                  pattern: ^[-._a-zA-Z0-9]+$
                                path:
                                  type: string
                                  description: The file's path in the volume.
                                  minLength: 1
                                  maxLength: 1024
                                mode:
                                  type: integer
                                  description: Permission bits. 0644 is 420.
                                  minimum: 0
                                  maximum: 511
                              required:
                                - key
                                - path
                            description: "The keys to mount. Unset: all."
                            maxItems: 128
                          optional:
                            type: boolean
                            description: Whether the object or the key may be missing.
                        description: A ConfigMap as files.
                        required:
                          - name
                      emptyDir:
                        type: object
                        properties:
                          medium:
                            type: string
                            enum:
                              - ""
                              - Memory
                            description: Memory makes it a tmpfs.
                          sizeLimit:
                            description: The most that it may hold. A quantity such as 2, 500m or 128Mi.
                            x-kubernetes-int-or-string: true
                            anyOf:
                              - type: integer
                              - type: string
                            pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                        description: A directory that lasts as long as the pod.
                      persistentVolumeClaim:
                        type: object
                        properties:
                          claimName:
                            type: string
                            description: Its name.
                            minLength: 1
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          readOnly:
                            type: boolean
                            description: Whether writing is refused.
                        description: An existing claim.
                        required:
                          - claimName
                      projected:
                        type: object
                        properties:
                          defaultMode:
                            type: integer
                            description: Permission bits. 0644 is 420.
                            minimum: 0
                            maximum: 511
                          sources:
                            type: array
                            items:
                              type: object
                              properties:
                                secret:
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
                                    items:
                                      type: array
                                      items:
                                        type: object
                                        properties:
                                          key:
                                            type: string
                                            description: A key in it.
                                            minLength: 1
                                            maxLength: 253
                                            pattern: ^[-._a-zA-Z0-9]+$
                                          path:
                                            type: string
                                            description: The file's path in the volume.
                                            minLength: 1
                                            maxLength: 1024
                                          mode:
                                            type: integer
                                            description: Permission bits. 0644 is 420.
                                            minimum: 0
                                            maximum: 511
                                        required:
                                          - key
                                          - path
                                      description: "The keys to mount. Unset: all."
                                      maxItems: 128
                                    optional:
                                      type: boolean
                                      description: Whether the object or the key may be missing.
                                  description: Keys of a Secret.
                                  required:
                                    - name
                                configMap:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                      description: A ConfigMap in the server's namespace.
                                      minLength: 1
                                      maxLength: 253
                                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                      x-kubernetes-validations:
                                        - rule: "!self.matches('^(mcp(gw)?-.+-snapshot|hangar-gate-(policies-.+|last-enforced-.+|recorded-blocks))$')"
                                          message: a snapshot ConfigMap is for its sidecar or MCPGateway alone, and the operator's stored state for the operator
                                    items:
                                      type: array
                                      items:
                                        type: object
                                        properties:
                                          key:
                                            type: string
                                            description: A key in it.
                                            minLength: 1
                                            maxLength: 253
                                            pattern: ^[-._a-zA-Z0-9]+$
                                          path:
                                            type: string
                                            description: The file's path in the volume.
                                            minLength: 1
                                            maxLength: 1024
                                          mode:
                                            type: integer
                                            description: Permission bits. 0644 is 420.
                                            minimum: 0
                                            maximum: 511
                                        required:
                                          - key
                                          - path
                                      description: "The keys to mount. Unset: all."
                                      maxItems: 128
                                    optional:
                                      type: boolean
                                      description: Whether the object or the key may be missing.
                                  description: Keys of a ConfigMap.
                                  required:
                                    - name
                                downwardAPI:
                                  type: object
                                  properties:
                                    items:
                                      type: array
                                      items:
                                        type: object
                                        properties:
                                          path:
                                            type: string
                                            description: The file's path in the volume.
                                            minLength: 1
                                            maxLength: 1024
                                          mode:
                                            type: integer
                                            description: Permission bits. 0644 is 420.
                                            minimum: 0
                                            maximum: 511
                                          fieldRef:
                                            type: object
                                            properties:
                                              apiVersion:
                                                type: string
                                                description: "The version in which the path is written: v1."
                                                minLength: 1
                                                maxLength: 16
                                              fieldPath:
                                                type: string
                                                description: Its path, such as metadata.name.
                                                minLength: 1
                                                maxLength: 512
                                            description: A field of the pod.
                                            required:
                                              - fieldPath
                                          resourceFieldRef:
                                            type: object
                                            properties:
                                              containerName:
                                                type: string
                                                description: The container. The server's is named server.
                                                minLength: 1
                                                maxLength: 63
                                              resource:
                                                type: string
                                                description: Which one, such as limits.memory.
                                                minLength: 1
                                                maxLength: 128
                                              divisor:
                                                description: The unit of the result. A quantity such as 2, 500m or 128Mi.
                                                x-kubernetes-int-or-string: true
                                                anyOf:
                                                  - type: integer
                                                  - type: string
                                                pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                            description: A request or a limit of a container.
                                            required:
                                              - resource
                                        required:
                                          - path
                                      description: The files.
                                      maxItems: 64
                                  description: Facts about the pod.
                                serviceAccountToken:
                                  type: object
                                  properties:
                                    audience:
                                      type: string
                                      description: "Whom it is for. Unset: the API server."
                                      minLength: 1
                                      maxLength: 253
                                      x-kubernetes-validations:
                                        - rule: "!self.matches('^mcp-hangar[.]io/gateway$')"
                                          message: a token of this audience is for the sidecar alone
                                    expirationSeconds:
                                      type: integer
                                      description: How long it lasts.
                                      minimum: 600
                                      maximum: 4294967296
                                    path:
                                      type: string
                                      description: The file's path in the volume.
                                      minLength: 1
                                      maxLength: 1024
                                  description: A token of the pod's service account.
                                  required:
                                    - path
                              x-kubernetes-validations:
                                - rule: "(has(self.secret) ? 1 : 0) + (has(self.configMap) ? 1 : 0) + (has(self.downwardAPI) ? 1 : 0) + (has(self.serviceAccountToken) ? 1 : 0) == 1"
                                  message: set exactly one of secret, configMap, downwardAPI, serviceAccountToken
                            description: The sources.
                            maxItems: 16
                        description: Several sources in one directory.
                        required:
                          - sources
                      downwardAPI:
                        type: object
                        properties:
                          defaultMode:
                            type: integer
                            description: Permission bits. 0644 is 420.
                            minimum: 0
                            maximum: 511
                          items:
                            type: array
                            items:
                              type: object
                              properties:
                                path:
                                  type: string
                                  description: The file's path in the volume.
                                  minLength: 1
                                  maxLength: 1024
                                mode:
                                  type: integer
                                  description: Permission bits. 0644 is 420.
                                  minimum: 0
                                  maximum: 511
                                fieldRef:
                                  type: object
                                  properties:
                                    apiVersion:
                                      type: string
                                      description: "The version in which the path is written: v1."
                                      minLength: 1
                                      maxLength: 16
                                    fieldPath:
                                      type: string
                                      description: Its path, such as metadata.name.
                                      minLength: 1
                                      maxLength: 512
                                  description: A field of the pod.
                                  required:
                                    - fieldPath
                                resourceFieldRef:
                                  type: object
                                  properties:
                                    containerName:
                                      type: string
                                      description: The container. The server's is named server.
                                      minLength: 1
                                      maxLength: 63
                                    resource:
                                      type: string
                                      description: Which one, such as limits.memory.
                                      minLength: 1
                                      maxLength: 128
                                    divisor:
                                      description: The unit of the result. A quantity such as 2, 500m or 128Mi.
                                      x-kubernetes-int-or-string: true
                                      anyOf:
                                        - type: integer
                                        - type: string
                                      pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                  description: A request or a limit of a container.
                                  required:
                                    - resource
                              required:
                                - path
                            description: The files.
                            maxItems: 64
                        description: Facts about the pod as files.
                      csi:
                        type: object
                        properties:
                          driver:
                            type: string
                            description: The driver's name.
                            minLength: 1
                            maxLength: 63
                          fsType:
                            type: string
                            description: The file system's type.
                            minLength: 1
                            maxLength: 63
                          readOnly:
                            type: boolean
                            description: Whether writing is refused.
                          volumeAttributes:
                            type: object
                            additionalProperties:
                              type: string
                              description: A value.
                              minLength: 0
                              maxLength: 65536
                            description: Settings of the driver.
                            maxProperties: 64
                          nodePublishSecretRef:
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
                            description: A Secret that the driver is given.
                            required:
                              - name
                        description: A volume that a CSI driver makes for the pod.
                        required:
                          - driver
                      ephemeral:
                        type: object
                        properties:
                          volumeClaimTemplate:
                            type: object
                            properties:
                              metadata:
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
                                  annotations:
                                    type: object
                                    additionalProperties:
                                      type: string
                                      description: A value.
                                      minLength: 0
                                      maxLength: 65536
                                    description: Annotations.
                                    maxProperties: 64
                                description: The claim's metadata.
                              spec:
                                type: object
                                properties:
                                  accessModes:
                                    type: array
                                    items:
                                      type: string
                                      enum:
                                        - ReadWriteOnce
                                        - ReadOnlyMany
                                        - ReadWriteMany
                                        - ReadWriteOncePod
                                      description: An access mode.
                                    description: How it may be mounted.
                                    maxItems: 4
                                  resources:
                                    type: object
                                    properties:
                                      requests:
                                        type: object
                                        properties:
                                          storage:
                                            description: The size. A quantity such as 2, 500m or 128Mi.
                                            x-kubernetes-int-or-string: true
                                            anyOf:
                                              - type: integer
                                              - type: string
                                            pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                        description: What is asked for.
                                        required:
                                          - storage
                                    description: The claim's size.
                                    required:
                                      - requests
                                  storageClassName:
                                    type: string
                                    description: The storage class.
                                    minLength: 0
                                    maxLength: 253
                                  volumeAttributesClassName:
                                    type: string
                                    description: The attributes class.
                                    minLength: 1
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                  volumeMode:
                                    type: string
                                    enum:
                                      - Filesystem
                                    description: Only a file system can be mounted.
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
                                  dataSource:
                                    type: object
                                    properties:
                                      apiGroup:
                                        type: string
                                        description: Its API group.
                                        minLength: 1
                                        maxLength: 253
                                      kind:
                                        type: string
                                        description: Its kind.
                                        minLength: 1
                                        maxLength: 63
                                      name:
                                        type: string
                                        description: Its name.
                                        minLength: 1
                                        maxLength: 253
                                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                    description: What the volume is filled from.
                                    required:
                                      - kind
                                      - name
                                  dataSourceRef:
                                    type: object
                                    properties:
                                      apiGroup:
                                        type: string
                                        description: Its API group.
                                        minLength: 1
                                        maxLength: 253
                                      kind:
                                        type: string
                                        description: Its kind.
                                        minLength: 1
                                        maxLength: 63
                                      name:
                                        type: string
                                        description: Its name.
                                        minLength: 1
                                        maxLength: 253
                                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                    description: What the volume is filled from.
                                    required:
                                      - kind
                                      - name
                                description: As in a PersistentVolumeClaim.
                                required:
                                  - accessModes
                                  - resources
                            description: The claim to make.
                            required:
                              - spec
                        description: A claim that lasts as long as the pod.
                        required:
                          - volumeClaimTemplate
                    x-kubernetes-validations:
                      - rule: "(has(self.secret) ? 1 : 0) + (has(self.configMap) ? 1 : 0) + (has(self.emptyDir) ? 1 : 0) + (has(self.persistentVolumeClaim) ? 1 : 0) + (has(self.projected) ? 1 : 0) + (has(self.downwardAPI) ? 1 : 0) + (has(self.csi) ? 1 : 0) + (has(self.ephemeral) ? 1 : 0) == 1"
                        message: set exactly one of secret, configMap, emptyDir, persistentVolumeClaim, projected, downwardAPI, csi, ephemeral
                    required:
                      - name
                  description: Volumes for the server's container. There is no hostPath.
                  maxItems: 64
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - name
                volumeMounts:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        description: The volume's name.
                        minLength: 1
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        x-kubernetes-validations:
                          - rule: "!self.matches('^(gateway|hangar)-')"
                            message: volumes named gateway-* and hangar-* are the operator's
                      mountPath:
                        type: string
                        description: Where it appears.
                        minLength: 1
                        maxLength: 1024
                        pattern: ^/
                        x-kubernetes-validations:
                          - rule: "!self.matches('^(.*/[.][.])?(/+[.])*/+hangar(/|$)')"
                            message: /hangar holds the stdio host; mount the volume elsewhere
                      readOnly:
                        type: boolean
                        description: Whether writing is refused.
                      recursiveReadOnly:
                        type: string
                        enum:
                          - Disabled
                          - IfPossible
                          - Enabled
                        description: Whether readOnly covers mounts below.
                      mountPropagation:
                        type: string
                        enum:
                          - None
                          - HostToContainer
                        description: Whether later mounts below it are seen.
                      subPath:
                        type: string
                        description: The part of the volume to mount.
                        minLength: 1
                        maxLength: 1024
                      subPathExpr:
                        type: string
                        description: The same, with $(NAME) expanded.
                        minLength: 1
                        maxLength: 1024
                    required:
                      - name
                      - mountPath
                  description: Where the server's container sees the volumes. /tmp is a writable emptyDir unless one is mounted there.
                  maxItems: 64
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - mountPath
                podSecurityContext:
                  type: object
                  properties:
                    runAsUser:
                      type: integer
                      description: The server's UID. Needed if its image's user is root or a name.
                      minimum: 0
                      maximum: 2147483647
                    runAsGroup:
                      type: integer
                      description: The server's GID.
                      minimum: 0
                      maximum: 2147483647
                    runAsNonRoot:
                      type: boolean
                      description: "Whether the server is kept from running as root. Unset: true."
                    seccompProfile:
                      type: object
                      properties:
                        type:
                          type: string
                          enum:
                            - RuntimeDefault
                            - Localhost
                            - Unconfined
                          description: The kind of profile.
                        localhostProfile:
                          type: string
                          description: For Localhost, the profile on the node.
                          minLength: 1
                          maxLength: 1024
                      description: "The server's seccomp profile. Unset: RuntimeDefault."
                      required:
                        - type
                    appArmorProfile:
                      type: object
                      properties:
                        type:
                          type: string
                          enum:
                            - RuntimeDefault
                            - Localhost
                            - Unconfined
                          description: The kind of profile.
                        localhostProfile:
                          type: string
                          description: For Localhost, the profile on the node.
                          minLength: 1
                          maxLength: 1024
                      description: The server's AppArmor profile.
                      required:
                        - type
                    seLinuxOptions:
                      type: object
                      properties:
                        user:
                          type: string
                          description: The user.
                          minLength: 1
                          maxLength: 253
                        role:
                          type: string
                          description: The role.
                          minLength: 1
                          maxLength: 253
                        type:
                          type: string
                          description: The type.
                          minLength: 1
                          maxLength: 253
                        level:
                          type: string
                          description: The level.
                          minLength: 1
                          maxLength: 253
                      description: The server's SELinux context.
                    fsGroup:
                      type: integer
                      description: The group that owns the volumes.
                      minimum: 0
                      maximum: 2147483647
                    fsGroupChangePolicy:
                      type: string
                      enum:
                        - OnRootMismatch
                        - Always
                      description: When a volume's files are given to it.
                    supplementalGroups:
                      type: array
                      items:
                        type: integer
                        description: A GID.
                        minimum: 0
                        maximum: 2147483647
                      description: Further groups.
                      maxItems: 64
                    supplementalGroupsPolicy:
                      type: string
                      enum:
                        - Merge
                        - Strict
                      description: Whether the image's groups count too.
                    seLinuxChangePolicy:
                      type: string
                      enum:
                        - MountOption
                        - Recursive
                      description: How volumes are labelled.
                    sysctls:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            description: The parameter.
                            minLength: 1
                            maxLength: 253
                          value:
                            type: string
                            description: Its value.
                            minLength: 1
                            maxLength: 253
                        required:
                          - name
                          - value
                      description: Kernel parameters of the pod.
                      maxItems: 32
                  description: As in a pod, but the sidecar keeps its own user and profiles.
                containerSecurityContext:
                  type: object
                  properties:
                    runAsUser:
                      type: integer
                      description: The server's UID. Needed if its image's user is root or a name.
                      minimum: 0
                      maximum: 2147483647
                    runAsGroup:
                      type: integer
                      description: The server's GID.
                      minimum: 0
                      maximum: 2147483647
                    runAsNonRoot:
                      type: boolean
                      description: "Whether the server is kept from running as root. Unset: true."
                    seccompProfile:
                      type: object
                      properties:
                        type:
                          type: string
                          enum:
                            - RuntimeDefault
                            - Localhost
                            - Unconfined
                          description: The kind of profile.
                        localhostProfile:
                          type: string
                          description: For Localhost, the profile on the node.
                          minLength: 1
                          maxLength: 1024
                      description: "The server's seccomp profile. Unset: RuntimeDefault."
                      required:
                        - type
                    appArmorProfile:
                      type: object
                      properties:
                        type:
                          type: string
                          enum:
                            - RuntimeDefault
                            - Localhost
                            - Unconfined
                          description: The kind of profile.
                        localhostProfile:
                          type: string
                          description: For Localhost, the profile on the node.
                          minLength: 1
                          maxLength: 1024
                      description: The server's AppArmor profile.
                      required:
                        - type
                    seLinuxOptions:
                      type: object
                      properties:
                        user:
                          type: string
                          description: The user.
                          minLength: 1
                          maxLength: 253
                        role:
                          type: string
                          description: The role.
                          minLength: 1
                          maxLength: 253
                        type:
                          type: string
                          description: The type.
                          minLength: 1
                          maxLength: 253
                        level:
                          type: string
                          description: The level.
                          minLength: 1
                          maxLength: 253
                      description: The server's SELinux context.
                    readOnlyRootFilesystem:
                      type: boolean
                      description: "Whether the image's files are read-only. Unset: true."
                    allowPrivilegeEscalation:
                      type: boolean
                      description: "Whether a process may gain privileges. Unset: false."
                    privileged:
                      type: boolean
                      description: Only false is accepted.
                      x-kubernetes-validations:
                        - rule: "!self"
                          message: a privileged server could read the sidecar's keys
                    procMount:
                      type: string
                      enum:
                        - Default
                      description: How /proc is masked.
                    capabilities:
                      type: object
                      properties:
                        add:
                          type: array
                          items:
                            type: string
                            enum:
                              - AUDIT_WRITE
                              - CHOWN
                              - DAC_OVERRIDE
                              - FOWNER
                              - FSETID
                              - KILL
                              - MKNOD
                              - NET_BIND_SERVICE
                              - SETFCAP
                              - SETGID
                              - SETPCAP
                              - SETUID
                              - SYS_CHROOT
                            description: A capability.
                          description: Those that the server gets.
                          maxItems: 16
                        drop:
                          type: array
                          items:
                            type: string
                            description: A capability.
                            minLength: 1
                            maxLength: 32
                          description: ALL is dropped whatever this says.
                          maxItems: 64
                      description: Linux capabilities.
                  description: "For the server's container. A field left unset keeps its safe default: non-root, a read-only root file system, no privilege escalation, RuntimeDefault seccomp and no capabilities."
                automountServiceAccountToken:
                  type: boolean
                  description: "Gives the server's container a Kubernetes API token. Unset: false."
                serviceAccountName:
                  type: string
                  description: The pods' service account.
                  minLength: 1
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                  x-kubernetes-validations:
                    - rule: "!self.matches('^hangar-gate(-broker)?$')"
                      message: hangar-gate is the operator's service account, which reads every Secret, and hangar-gate-broker is the broker's; give the server its own
                imagePullSecrets:
                  type: array
                  items:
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
                    required:
                      - name
                  description: Registry credentials, beside the installation's.
                  maxItems: 16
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
                startupTimeout:
                  type: string
                  description: "How long a rollout may make no progress before it has failed. It also limits a wake. Unset: 10m, and 2m for a wake. A duration such as 30s, 10m or 1h30m."
                  minLength: 1
                  maxLength: 32
                  pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                  x-kubernetes-validations:
                    - rule: duration(self) >= duration('1s') && duration(self) <= duration('8760h')
                      message: must be from 1s to 8760h
                shutdownGracePeriod:
                  type: string
                  description: "How long a stopping pod's calls in flight may go on. The containers then have 10s to exit. Unset: 30s. A duration such as 30s, 10m or 1h30m."
                  minLength: 1
                  maxLength: 32
                  pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                  x-kubernetes-validations:
                    - rule: duration(self) >= duration('1s') && duration(self) <= duration('8760h')
                      message: must be from 1s to 8760h
                endpoint:
                  type: string
                  description: The MCP URL of a remote server, with no credentials in it. Required in remote mode.
                  minLength: 1
                  maxLength: 2048
                  pattern: ^https?://[^/?#@\s]+([/?][^#\s]*)?$
                transport:
                  type: object
                  properties:
                    type:
                      type: string
                      enum:
                        - HTTP
                        - Stdio
                      description: "Streamable HTTP, or standard input and output. Unset: Stdio for a package, else HTTP."
                    port:
                      type: integer
                      description: For HTTP, the port on which the server listens.
                      minimum: 1
                      maximum: 65535
                      default: 8080
                    path:
                      type: string
                      description: For HTTP, the path of its MCP endpoint.
                      minLength: 1
                      maxLength: 1024
                      pattern: ^/[!-~]*$
                      default: /mcp
                    isolation:
                      type: string
                      enum:
                        - Session
                        - Caller
                        - Shared
                      description: "For Stdio, whom one process serves: a session, a caller, or all callers if the server keeps no state. Unset: Session."
                  description: How the sidecar reaches the server's container.
                  default:
                    port: 8080
                    path: /mcp
                  x-kubernetes-validations:
                    - rule: "!(self.port in [8931, 8932, 8933])"
                      message: ports 8931, 8932, 8933 belong to the sidecar; choose another
                      fieldPath: .port
                replicas:
                  type: integer
                  description: How many pods run. 0 stops the server.
                  minimum: 0
                  maximum: 100
                  default: 1
                idleTTL:
                  type: string
                  description: "How long it may go unused before it sleeps, with no pod. A call wakes it. Unset: never. A duration such as 30s, 10m or 1h30m."
                  minLength: 1
                  maxLength: 32
                  pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                  x-kubernetes-validations:
                    - rule: duration(self) >= duration('1s') && duration(self) <= duration('8760h')
                      message: must be from 1s to 8760h
                requiredPolicies:
                  type: array
                  items:
                    type: string
                    description: An MCPEgressPolicy.
                    minLength: 1
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                  description: Every call is denied while one of these does not apply to this server.
                  maxItems: 64
                  nullable: true
                gatewayRefs:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        description: An MCPGateway.
                        minLength: 1
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      namespace:
                        type: string
                        description: "Its namespace. Unset: the server's own."
                        minLength: 1
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      prefix:
                        type: string
                        description: Put before the flat names of this server's tools.
                        minLength: 1
                        maxLength: 32
                        pattern: ^[a-zA-Z0-9_-]+$
                    required:
                      - name
                  description: MCPGateways that it asks to join. With no auth, it then serves only those.
                  maxItems: 16
                  nullable: true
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
                upstream:
                  type: object
                  properties:
                    headers:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            description: The header's name.
                            minLength: 1
                            maxLength: 128
                            pattern: ^[A-Za-z0-9_-]+$
                            x-kubernetes-validations:
                              - rule: "!self.matches('(?i)^(host|content-.*|mcp-.*|accept.*|last-event-id|connection|keep-alive|proxy-.*|te|trailer|transfer-encoding|upgrade|expect)$')"
                                message: the sidecar sets Host, Content-*, Mcp-*, Accept*, Last-Event-ID and hop-by-hop headers itself
                          value:
                            type: string
                            description: Its value, in printable ASCII.
                            minLength: 1
                            maxLength: 8192
                            pattern: ^[ -~]+$
                          valueFrom:
                            type: object
                            properties:
                              secretKeyRef:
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
                                  key:
                                    type: string
                                    description: A key in it.
                                    minLength: 1
                                    maxLength: 253
                                    pattern: ^[-._a-zA-Z0-9]+$
                                description: A key of a Secret.
                                required:
                                  - name
                                  - key
                              configMapKeyRef:
                                type: object
                                properties:
                                  name:
                                    type: string
                                    description: A ConfigMap in the server's namespace.
                                    minLength: 1
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                    x-kubernetes-validations:
                                      - rule: "!self.matches('^(mcp(gw)?-.+-snapshot|hangar-gate-(policies-.+|last-enforced-.+|recorded-blocks))$')"
                                        message: a snapshot ConfigMap is for its sidecar or MCPGateway alone, and the operator's stored state for the operator
                                  key:
                                    type: string
                                    description: A key in it.
                                    minLength: 1
                                    maxLength: 253
                                    pattern: ^[-._a-zA-Z0-9]+$
                                description: A key of a ConfigMap.
                                required:
                                  - name
                                  - key
                            description: Where its value comes from.
                            x-kubernetes-validations:
                              - rule: "(has(self.secretKeyRef) ? 1 : 0) + (has(self.configMapKeyRef) ? 1 : 0) == 1"
                                message: set exactly one of secretKeyRef, configMapKeyRef
                        x-kubernetes-validations:
                          - rule: "(has(self.value) ? 1 : 0) + (has(self.valueFrom) ? 1 : 0) == 1"
                            message: set exactly one of value, valueFrom
                        required:
                          - name
                      description: Headers added to each request, such as the server's credential.
                      maxItems: 16
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys:
                        - name
                      x-kubernetes-validations:
                        - rule: self.all(a, self.exists_one(b, b.name.matches('(?i)^' + a.name + '$')))
                          message: two headers have the same name, case aside
                    clientCredentials:
                      type: object
                      properties:
                        tokenURL:
                          type: string
                          description: The token endpoint. An http or https URL with no credentials in it.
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
                        audience:
                          type: string
                          description: The audience to ask for, at a provider that takes one, such as Auth0.
                          minLength: 1
                          maxLength: 2048
                        resource:
                          type: string
                          description: "The resource to ask for (RFC 8707). Unset: a remote server's endpoint, unless `audience` or a `/.default` scope names the target. Empty: none."
                          minLength: 0
                          maxLength: 2048
                      description: Gets the sidecar a Bearer token of its own, by OAuth's client credentials grant.
                      required:
                        - tokenURL
                        - secretRef
                    userOAuth:
                      type: object
                      properties:
                        scopes:
                          type: array
                          items:
                            type: string
                            description: An OAuth scope.
                            minLength: 1
                            maxLength: 256
                            pattern: ^[!#-\[\]-~]+$
                          description: "The scopes to ask for. Unset: those that the server names."
                          maxItems: 32
                        issuer:
                          type: string
                          description: "The authorization server. Unset: the one that the server names. An http or https URL with no credentials in it."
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
                          description: "A Secret with client_id and any client_secret. Unset: a Client ID Metadata Document, which the issuer must be able to fetch, or else dynamic registration."
                          required:
                            - name
                        parameters:
                          type: object
                          additionalProperties:
                            type: string
                            description: Its value.
                            minLength: 1
                            maxLength: 2048
                          description: More parameters of the authorization request, such as Google's access_type.
                          maxProperties: 8
                          x-kubernetes-validations:
                            - rule: "!('client_id' in self) && !('code_challenge' in self) && !('code_challenge_method' in self) && !('nonce' in self) && !('redirect_uri' in self) && !('response_mode' in self) && !('response_type' in self) && !('scope' in self) && !('state' in self)"
                              message: "the broker sets these itself: client_id, code_challenge, code_challenge_method, nonce, redirect_uri, response_mode, response_type, scope, state"
                      description: Each caller connects their own account, and their calls carry its token.
                    forwardIdentity:
                      type: boolean
                      description: Whether to name the caller in X-Hangar-Caller, a JWT that the sidecar signs.
                    caBundleRef:
                      type: object
                      properties:
                        name:
                          type: string
                          description: A ConfigMap in the server's namespace.
                          minLength: 1
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          x-kubernetes-validations:
                            - rule: "!self.matches('^(mcp(gw)?-.+-snapshot|hangar-gate-(policies-.+|last-enforced-.+|recorded-blocks))$')"
                              message: a snapshot ConfigMap is for its sidecar or MCPGateway alone, and the operator's stored state for the operator
                        key:
                          type: string
                          description: A key in it.
                          minLength: 1
                          maxLength: 253
                          pattern: ^[-._a-zA-Z0-9]+$
                      description: PEM certificates in a ConfigMap, trusted for the endpoint in place of the system's.
                      required:
                        - name
                        - key
                      nullable: true
                  description: What the sidecar adds when it calls an HTTP server.
                  x-kubernetes-validations:
                    - rule: has(self.caBundleRef) || !dyn(self).exists(k, k == 'caBundleRef')
                      message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                      fieldPath: .caBundleRef
                userSecrets:
                  type: array
                  items:
                    type: object
                    properties:
                      env:
                        type: string
                        description: The variable that holds it.
                        minLength: 1
                        maxLength: 128
                        pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                        x-kubernetes-validations:
                          - rule: "!self.matches('(?i)^((LD|DYLD|GLIBC|MALLOC|NODE|NPM_CONFIG|YARN|BUN|DENO|UV|PIP|BASH|OPENSSL|SSL|XDG|DOTNET|CORECLR|COMPLUS|GEM|BUNDLE|LUA|MCP_PROVIDER|MCP_POD)_.*)$')"
                            message: this variable controls how a process runs or connects, so callers may not set it
                          - rule: "!self.matches('(?i)^((PYTHON|PERL|RUBY|GIT_(CONFIG|SSH|SSL|EXEC|EXTERNAL|PROXY|TEMPLATE)).*)$')"
                            message: this variable controls how a process runs or connects, so callers may not set it
                          - rule: "!self.matches('(?i)^(.*(_PROXY|_CA_BUNDLE|_ASKPASS|JAVA_OPTIONS|JAVA_OPTS|JAVA_TOOL_OPTIONS))$')"
                            message: this variable controls how a process runs or connects, so callers may not set it
                          - rule: "!self.matches('(?i)^((CLASS|GCONV_|LOC|NLS|CD)?PATH|(JAVA_)?HOME|TMPDIR|SHELL|SHELLOPTS|BASHOPTS|ENV|IFS|PS4|ZDOTDIR|PAGER|EDITOR|PHPRC|GODEBUG|HOSTALIASES|SSLKEYLOGFILE)$')"
                            message: this variable controls how a process runs or connects, so callers may not set it
                      description:
                        type: string
                        description: What the person is asked for.
                        minLength: 1
                        maxLength: 512
                    required:
                      - env
                  description: For Stdio, what each caller types in, and only their processes get.
                  maxItems: 16
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - env
                  minItems: 1
                noFileOrCommandTools:
                  type: boolean
                  description: Declares that no tool reads files or runs commands, which allows userSecrets where processes are not apart.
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
                toolAccess:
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
                      description: If present, only these are allowed. An empty list allows nothing.
                      maxItems: 256
                      nullable: true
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
                      description: These are refused, whatever else allows them.
                      maxItems: 256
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
                      description: These need an approval. With one they pass, even if the allow list beside this omits them.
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
                              description: "A glob over the whole name, case-sensitive: *, ?, [a-z] and [!a-z]."
                              minLength: 1
                              maxLength: 256
                            description: If present, only these are allowed. An empty list allows nothing.
                            maxItems: 256
                            nullable: true
                          deny:
                            type: array
                            items:
                              type: string
                              description: "A glob over the whole name, case-sensitive: *, ?, [a-z] and [!a-z]."
                              minLength: 1
                              maxLength: 256
                            description: These are refused, whatever else allows them.
                            maxItems: 256
                            nullable: true
                          requireApproval:
                            type: array
                            items:
                              type: string
                              description: "A glob over the whole name, case-sensitive: *, ?, [a-z] and [!a-z]."
                              minLength: 1
                              maxLength: 256
                            description: These need an approval. With one they pass, even if the allow list beside this omits them.
                            maxItems: 256
                            nullable: true
                        x-kubernetes-validations:
                          - rule: has(self.allow) || !dyn(self).exists(k, k == 'allow')
                            message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                            fieldPath: .allow
                          - rule: has(self.deny) || !dyn(self).exists(k, k == 'deny')
                            message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                            fieldPath: .deny
                          - rule: has(self.requireApproval) || !dyn(self).exists(k, k == 'requireApproval')
                            message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                            fieldPath: .requireApproval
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
                              description: A glob over the whole name or URI, case-sensitive.
                              minLength: 1
                              maxLength: 1024
                            description: What they get.
                            maxItems: 256
                        required:
                          - subjects
                          - allow
                      description: Once present, a caller gets only what a grant gives it.
                      maxItems: 128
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
                  description: Who may call which tools. The server's lists, the tenant's and the grants must each allow a call.
                  x-kubernetes-validations:
                    - rule: has(self.allow) || !dyn(self).exists(k, k == 'allow')
                      message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                      fieldPath: .allow
                    - rule: has(self.deny) || !dyn(self).exists(k, k == 'deny')
                      message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                      fieldPath: .deny
                    - rule: has(self.requireApproval) || !dyn(self).exists(k, k == 'requireApproval')
                      message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                      fieldPath: .requireApproval
                    - rule: has(self.tenants) || !dyn(self).exists(k, k == 'tenants')
                      message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                      fieldPath: .tenants
                    - rule: has(self.grants) || !dyn(self).exists(k, k == 'grants')
                      message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                      fieldPath: .grants
                    - rule: has(self.approvals) || !dyn(self).exists(k, k == 'approvals')
                      message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                      fieldPath: .approvals
                  nullable: true
                promptAccess:
                  type: object
                  properties:
                    allow:
                      type: array
                      items:
                        type: string
                        description: A glob over the whole name or URI, case-sensitive.
                        minLength: 1
                        maxLength: 1024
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
                        description: A glob over the whole name or URI, case-sensitive.
                        minLength: 1
                        maxLength: 1024
                        x-kubernetes-validations:
                          - rule: '!self.matches("^[‘“„  -​ ⁠　﻿]|[  -​ ⁠　﻿]$")'
                            message: has a curly quote or an unseen space as part of its text; type it again, with straight quotes
                          - rule: '!self.matches(", | - ")'
                            message: is one item; give each name its own item, at the same indent, or in a glob write [,] or [ ] if the name has that character
                          - rule: '!self.matches("\\[\\^[^\\]]")'
                            message: is read as a glob, not a regular expression; write [!a-z] for [^a-z]
                          - rule: '!self.matches("^(\\^|\\.\\*)|\\$$|[_-]\\.\\*|\\.\\+|\\\\\\.|\\([^)]*\\|")'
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
                              description: A glob over the whole name or URI, case-sensitive.
                              minLength: 1
                              maxLength: 1024
                            description: If present, only these are allowed. An empty list allows nothing.
                            maxItems: 256
                            nullable: true
                          deny:
                            type: array
                            items:
                              type: string
                              description: A glob over the whole name or URI, case-sensitive.
                              minLength: 1
                              maxLength: 1024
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
                              description: A glob over the whole name or URI, case-sensitive.
                              minLength: 1
                              maxLength: 1024
                            description: What they get.
                            maxItems: 256
                        required:
                          - subjects
                          - allow
                      description: Once present, a caller gets only what a grant gives it.
                      maxItems: 128
                      nullable: true
                  description: Who may get which prompts, by name.
                  x-kubernetes-validations:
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
                resourceAccess:
                  type: object
                  properties:
                    allow:
                      type: array
                      items:
                        type: string
                        description: A glob over the whole name or URI, case-sensitive.
                        minLength: 1
                        maxLength: 1024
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
                        description: A glob over the whole name or URI, case-sensitive.
                        minLength: 1
                        maxLength: 1024
                        x-kubernetes-validations:
                          - rule: '!self.matches("^[‘“„  -​ ⁠　﻿]|[  -​ ⁠　﻿]$")'
                            message: has a curly quote or an unseen space as part of its text; type it again, with straight quotes
                          - rule: '!self.matches(", | - ")'
                            message: is one item; give each name its own item, at the same indent, or in a glob write [,] or [ ] if the name has that character
                          - rule: '!self.matches("\\[\\^[^\\]]")'
                            message: is read as a glob, not a regular expression; write [!a-z] for [^a-z]
                          - rule: '!self.matches("^(\\^|\\.\\*)|\\$$|[_-]\\.\\*|\\.\\+|\\\\\\.|\\([^)]*\\|")'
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
                              description: A glob over the whole name or URI, case-sensitive.
                              minLength: 1
                              maxLength: 1024
                            description: If present, only these are allowed. An empty list allows nothing.
                            maxItems: 256
                            nullable: true
                          deny:
                            type: array
                            items:
                              type: string
                              description: A glob over the whole name or URI, case-sensitive.
                              minLength: 1
                              maxLength: 1024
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
                              description: A glob over the whole name or URI, case-sensitive.
                              minLength: 1
                              maxLength: 1024
                            description: What they get.
                            maxItems: 256
                        required:
                          - subjects
                          - allow
                      description: Once present, a caller gets only what a grant gives it.
                      maxItems: 128
                      nullable: true
                  description: Who may read which resources, by URI. A template is listed if its own text passes. One in deny also denies its URIs, with each {name} read as *; in allow, write the glob.
                  x-kubernetes-validations:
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
                    withdrawn:
                      type: array
                      items:
                        type: string
                        description: A tool's exact name.
                        minLength: 1
                        maxLength: 512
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
                          - rule: '!self.matches("[*?[]")'
                            message: is an exact name here, not a glob; put a glob in toolAccess.deny
                      description: Tools that are taken away.
                      maxItems: 1024
                      nullable: true
                    withdrawnPrompts:
                      type: array
                      items:
                        type: string
                        description: A prompt's exact name.
                        minLength: 1
                        maxLength: 512
                        x-kubernetes-validations:
                          - rule: '!self.matches("^[‘“„  -​ ⁠　﻿]|[  -​ ⁠　﻿]$")'
                            message: has a curly quote or an unseen space as part of its text; type it again, with straight quotes
                          - rule: '!self.matches(", | - ")'
                            message: is one item; give each name its own item, at the same indent, or in a glob write [,] or [ ] if the name has that character
                          - rule: '!self.matches("\\[\\^[^\\]]")'
                            message: is read as a glob, not a regular expression; write [!a-z] for [^a-z]
                          - rule: '!self.matches("^(\\^|\\.\\*)|\\$$|[_-]\\.\\*|\\.\\+|\\\\\\.|\\([^)]*\\|")'
                            message: is read as a glob, not a regular expression; write * for any text, and give each choice its own item
                          - rule: '!self.matches("[*?]")'
                            message: is an exact name here, not a glob; put a glob in promptAccess.deny
                      description: Prompts that are taken away.
                      maxItems: 1024
                      nullable: true
                    withdrawnResources:
                      type: array
                      items:
                        type: string
                        description: A resource's exact URI, or a URI template.
                        minLength: 1
                        maxLength: 2048
                        x-kubernetes-validations:
                          - rule: '!self.matches("^[‘“„  -​ ⁠　﻿]|[  -​ ⁠　﻿]$")'
                            message: has a curly quote or an unseen space as part of its text; type it again, with straight quotes
                          - rule: '!self.matches(", | - ")'
                            message: is one item; give each name its own item, at the same indent, or in a glob write [,] or [ ] if the name has that character
                          - rule: '!self.matches("\\[\\^[^\\]]")'
                            message: is read as a glob, not a regular expression; write [!a-z] for [^a-z]
                          - rule: '!self.matches("^(\\^|\\.\\*)|\\$$|[_-]\\.\\*|\\.\\+|\\\\\\.|\\([^)]*\\|")'
                            message: is read as a glob, not a regular expression; write * for any text, and give each choice its own item
                          - rule: '!self.matches("\\*([^,}]|$)")'
                            message: is an exact name here, not a glob; put a glob in resourceAccess.deny
                      description: Resources that are taken away.
                      maxItems: 1024
                      nullable: true
                    pins:
                      type: object
                      additionalProperties:
                        type: string
                        description: "A digest from `hangar pin`: 64 hex digits, or full: and 64 hex digits."
                        minLength: 1
                        maxLength: 69
                        pattern: ^(full:)?[0-9a-f]{64}$
                        x-kubernetes-validations:
                          - rule: '!self.matches("^[‘“„  -​ ⁠　﻿]|[  -​ ⁠　﻿]$")'
                            message: has a curly quote or an unseen space as part of its text; type it again, with straight quotes
                          - rule: '!self.matches("[*?]")'
                            message: is an exact name here, not a glob; write out each name
                        nullable: true
                      description: The digest that each tool's definition must have.
                      maxProperties: 2048
                      x-kubernetes-validations:
                        - rule: self.all(k, dyn(self[k]) != null)
                          message: an entry has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                      nullable: true
                    instructionsPin:
                      type: string
                      description: "The digest that the server's instructions must have, from `hangar pin`, or none for no instructions. Others are left out of what callers get, whatever digestEnforcement says. Unset: any pass."
                      minLength: 1
                      maxLength: 64
                      pattern: ^(none|[0-9a-f]{64})$
                      nullable: true
                    digestEnforcement:
                      type: string
                      enum:
                        - Block
                        - Warn
                      description: What happens to a tool that does not match its pin.
                      default: Block
                      nullable: true
                    unpinned:
                      type: string
                      enum:
                        - Ignore
                        - Warn
                        - Block
                      description: What happens to a tool that has no pin.
                      default: Ignore
                      nullable: true
                    tenantOverrides:
                      type: object
                      additionalProperties:
                        type: object
                        properties:
                          withdrawn:
                            type: array
                            items:
                              type: string
                              description: A tool's exact name.
                              minLength: 1
                              maxLength: 512
                            description: Tools that are taken away.
                            maxItems: 1024
                            nullable: true
                          withdrawnPrompts:
                            type: array
                            items:
                              type: string
                              description: A prompt's exact name.
                              minLength: 1
                              maxLength: 512
                            description: Prompts that are taken away.
                            maxItems: 1024
                            nullable: true
                          withdrawnResources:
                            type: array
                            items:
                              type: string
                              description: A resource's exact URI, or a URI template.
                              minLength: 1
                              maxLength: 2048
                            description: Resources that are taken away.
                            maxItems: 1024
                            nullable: true
                          pins:
                            type: object
                            additionalProperties:
                              type: string
                              description: "A digest from `hangar pin`: 64 hex digits, or full: and 64 hex digits."
                              minLength: 1
                              maxLength: 69
                              pattern: ^(full:)?[0-9a-f]{64}$
                              nullable: true
                            description: The digest that each tool's definition must have.
                            maxProperties: 2048
                            x-kubernetes-validations:
                              - rule: self.all(k, dyn(self[k]) != null)
                                message: an entry has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                            nullable: true
                        x-kubernetes-validations:
                          - rule: has(self.withdrawn) || !dyn(self).exists(k, k == 'withdrawn')
                            message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                            fieldPath: .withdrawn
                          - rule: has(self.withdrawnPrompts) || !dyn(self).exists(k, k == 'withdrawnPrompts')
                            message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                            fieldPath: .withdrawnPrompts
                          - rule: has(self.withdrawnResources) || !dyn(self).exists(k, k == 'withdrawnResources')
                            message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                            fieldPath: .withdrawnResources
                          - rule: has(self.pins) || !dyn(self).exists(k, k == 'pins')
                            message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                            fieldPath: .pins
                        nullable: true
                      description: Further withdrawals for a tenant, and pins that win for it.
                      maxProperties: 256
                      x-kubernetes-validations:
                        - rule: self.all(k, dyn(self[k]) != null)
                          message: an entry has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                      nullable: true
                  description: Which of the server's tools are served, and in which form.
                  x-kubernetes-validations:
                    - rule: has(self.withdrawn) || !dyn(self).exists(k, k == 'withdrawn')
                      message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                      fieldPath: .withdrawn
                    - rule: has(self.withdrawnPrompts) || !dyn(self).exists(k, k == 'withdrawnPrompts')
                      message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                      fieldPath: .withdrawnPrompts
                    - rule: has(self.withdrawnResources) || !dyn(self).exists(k, k == 'withdrawnResources')
                      message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                      fieldPath: .withdrawnResources
                    - rule: has(self.pins) || !dyn(self).exists(k, k == 'pins')
                      message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                      fieldPath: .pins
                    - rule: has(self.instructionsPin) || !dyn(self).exists(k, k == 'instructionsPin')
                      message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                      fieldPath: .instructionsPin
                    - rule: has(self.digestEnforcement) || !dyn(self).exists(k, k == 'digestEnforcement')
                      message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                      fieldPath: .digestEnforcement
                    - rule: has(self.unpinned) || !dyn(self).exists(k, k == 'unpinned')
                      message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                      fieldPath: .unpinned
                    - rule: has(self.tenantOverrides) || !dyn(self).exists(k, k == 'tenantOverrides')
                      message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                      fieldPath: .tenantOverrides
                  nullable: true
                schemaValidation:
                  type: object
                  properties:
                    arguments:
                      type: string
                      enum:
                        - Ignore
                        - Warn
                        - Block
                      description: What happens to a call whose arguments break the tool's inputSchema.
                      default: Warn
                      nullable: true
                    results:
                      type: string
                      enum:
                        - Ignore
                        - Warn
                        - Block
                      description: What happens to a result that breaks the tool's outputSchema. Block also withholds one whose tool's definition is not known, or whose task the sidecar did not see start.
                      default: Ignore
                      nullable: true
                  description: "Checks against the tools' own schemas. Unset: none."
                  x-kubernetes-validations:
                    - rule: has(self.arguments) || !dyn(self).exists(k, k == 'arguments')
                      message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                      fieldPath: .arguments
                    - rule: has(self.results) || !dyn(self).exists(k, k == 'results')
                      message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                      fieldPath: .results
                  nullable: true
                headers:
                  type: object
                  properties:
                    paramValidation:
                      type: object
                      properties:
                        required:
                          type: boolean
                          description: "Refuse a call whose Mcp-Param-* headers could not be checked against its body: a header is missing or undeclared, or the tool's definition is not known."
                          default: false
                          nullable: true
                      description: The check of Mcp-Param-* headers against the body.
                      x-kubernetes-validations:
                        - rule: has(self.required) || !dyn(self).exists(k, k == 'required')
                          message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                          fieldPath: .required
                      nullable: true
                    exposure:
                      type: object
                      properties:
                        denyAnnotated:
                          type: array
                          items:
                            type: string
                            description: A glob, in any letter case.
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
                          description: Arguments that must stay out of headers, by their x-mcp-header name or their property's dotted path.
                          maxItems: 64
                        onViolation:
                          type: string
                          enum:
                            - Warn
                            - Withdraw
                            - Refuse
                          description: Serve such a tool, withhold it, or withhold every tool.
                      description: Arguments that a tool must not ask to have copied into headers.
                      required:
                        - denyAnnotated
                        - onViolation
                      nullable: true
                  description: Rules on arguments that are mirrored in HTTP headers.
                  x-kubernetes-validations:
                    - rule: has(self.paramValidation) || !dyn(self).exists(k, k == 'paramValidation')
                      message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                      fieldPath: .paramValidation
                    - rule: has(self.exposure) || !dyn(self).exists(k, k == 'exposure')
                      message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                      fieldPath: .exposure
                  nullable: true
                rateLimits:
                  type: array
                  items:
                    type: object
                    properties:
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
                        description: The tools that share this budget.
                        maxItems: 64
                        minItems: 1
                        default:
                          - "*"
                        nullable: true
                      per:
                        type: string
                        enum:
                          - Caller
                          - Tenant
                          - Server
                        description: Who shares one budget.
                        default: Caller
                        nullable: true
                      requestsPerMinute:
                        type: integer
                        description: How fast the budget refills, in each replica.
                        minimum: 1
                        maximum: 60000000
                      burst:
                        type: integer
                        description: "The budget's size. Unset: requestsPerMinute."
                        minimum: 1
                        maximum: 60000000
                        nullable: true
                    required:
                      - requestsPerMinute
                    x-kubernetes-validations:
                      - rule: has(self.tools) || !dyn(self).exists(k, k == 'tools')
                        message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                        fieldPath: .tools
                      - rule: has(self.per) || !dyn(self).exists(k, k == 'per')
                        message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                        fieldPath: .per
                      - rule: has(self.burst) || !dyn(self).exists(k, k == 'burst')
                        message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                        fieldPath: .burst
                  description: Budgets of tool calls. A call needs room in each that covers its tool.
                  maxItems: 32
                  nullable: true
                capabilities:
                  type: object
                  properties:
                    enforcementMode:
                      type: string
                      enum:
                        - alert
                        - block
                        - quarantine
                      description: Record drift; refuse calls while it lasts; or refuse them until a person lifts the block.
                      default: alert
                      nullable: true
                    tools:
                      type: object
                      properties:
                        maxCount:
                          type: integer
                          description: The most tools that it may offer. 0 sets no limit.
                          minimum: 0
                          maximum: 1000000
                          nullable: true
                        expectedTools:
                          type: array
                          items:
                            type: string
                            description: A tool's exact name.
                            minLength: 1
                            maxLength: 256
                          description: The only tools that it may offer.
                          maxItems: 256
                          minItems: 1
                          x-kubernetes-list-type: set
                          nullable: true
                      description: The tools that the server is expected to offer.
                      x-kubernetes-validations:
                        - rule: has(self.maxCount) || !dyn(self).exists(k, k == 'maxCount')
                          message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                          fieldPath: .maxCount
                        - rule: has(self.expectedTools) || !dyn(self).exists(k, k == 'expectedTools')
                          message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                          fieldPath: .expectedTools
                      nullable: true
                    network:
                      type: object
                      properties:
                        dnsAllowed:
                          type: boolean
                          description: Whether the server may ask the cluster's DNS. If false, it finds a Service only by its address.
                          default: true
                          nullable: true
                        loopbackAllowed:
                          type: boolean
                          description: Loopback is always open.
                          x-kubernetes-validations:
                            - rule: self
                              message: no network policy can close loopback; remove this field
                          nullable: true
                        egress:
                          type: array
                          items:
                            type: object
                            properties:
                              host:
                                type: string
                                description: A host name, *.name for one label below it, * for any host, an IP address or a CIDR.
                                minLength: 1
                                maxLength: 253
                                pattern: ^(\*|(\*\.)?[A-Za-z0-9_]([-A-Za-z0-9_.]*[A-Za-z0-9.])?|[0-9A-Fa-f:.]+(/[0-9]{1,3})?)$
                              port:
                                type: integer
                                description: The port. 0 is any.
                                minimum: 0
                                maximum: 65535
                                default: 443
                                nullable: true
                              protocol:
                                type: string
                                enum:
                                  - https
                                  - http
                                  - grpc
                                  - tcp
                                  - any
                                description: All mean TCP. With an address, any also opens UDP.
                                default: https
                                nullable: true
                              cidr:
                                type: string
                                description: The host's addresses, which the server may reach directly.
                                minLength: 1
                                maxLength: 43
                                pattern: ^[0-9A-Fa-f:.]+/[0-9]{1,3}$
                                nullable: true
                            required:
                              - host
                            x-kubernetes-validations:
                              - rule: has(self.port) || !dyn(self).exists(k, k == 'port')
                                message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                                fieldPath: .port
                              - rule: has(self.protocol) || !dyn(self).exists(k, k == 'protocol')
                                message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                                fieldPath: .protocol
                              - rule: has(self.cidr) || !dyn(self).exists(k, k == 'cidr')
                                message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                                fieldPath: .cidr
                          description: The only places to which the server may connect.
                          maxItems: 64
                      description: Contains the server's own traffic, as a policy in Enforce mode does.
                      x-kubernetes-validations:
                        - rule: has(self.dnsAllowed) || !dyn(self).exists(k, k == 'dnsAllowed')
                          message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                          fieldPath: .dnsAllowed
                        - rule: has(self.loopbackAllowed) || !dyn(self).exists(k, k == 'loopbackAllowed')
                          message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                          fieldPath: .loopbackAllowed
                      nullable: true
                  description: What the server is declared to be. Anything more is drift.
                  x-kubernetes-validations:
                    - rule: has(self.enforcementMode) || !dyn(self).exists(k, k == 'enforcementMode')
                      message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                      fieldPath: .enforcementMode
                    - rule: has(self.tools) || !dyn(self).exists(k, k == 'tools')
                      message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                      fieldPath: .tools
                    - rule: has(self.network) || !dyn(self).exists(k, k == 'network')
                      message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                      fieldPath: .network
                  nullable: true
                audit:
                  type: object
                  properties:
                    arguments:
                      type: string
                      enum:
                        - Hash
                        - Redacted
                      description: "What a verdict keeps of a call's arguments: their hash, or also a redacted copy and the caller's groups."
                      default: Hash
                      nullable: true
                  description: What the verdict log holds.
                  x-kubernetes-validations:
                    - rule: has(self.arguments) || !dyn(self).exists(k, k == 'arguments')
                      message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                      fieldPath: .arguments
                  nullable: true
              description: The server and its sidecar.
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
                - rule: self.mode != 'container' || has(self.endpoint) || has(self.image) || has(self.__package__)
                  message: a container server needs an image or a package
                  fieldPath: .image
                - rule: self.mode != 'remote' || has(self.endpoint)
                  message: a remote server needs an endpoint
                  fieldPath: .endpoint
                - rule: self.mode == 'remote' || !has(self.endpoint)
                  message: "only a remote server has an endpoint; set mode: remote, or give a container server transport.port and transport.path"
                  fieldPath: .endpoint
                - rule: self.mode != 'remote' || !has(self.image)
                  message: a remote server runs no container; remove image
                  fieldPath: .image
                - rule: self.mode != 'remote' || !has(self.__package__)
                  message: a remote server runs no container; remove package
                  fieldPath: .package
                - rule: self.mode != 'remote' || !has(self.command)
                  message: a remote server runs no container; remove command
                  fieldPath: .command
                - rule: self.mode != 'remote' || !has(self.args)
                  message: a remote server runs no container; remove args
                  fieldPath: .args
                - rule: self.mode != 'remote' || !has(self.workingDir)
                  message: a remote server runs no container; remove workingDir
                  fieldPath: .workingDir
                - rule: self.mode != 'remote' || !has(self.env)
                  message: a remote server runs no container; remove env
                  fieldPath: .env
                - rule: self.mode != 'remote' || !has(self.envFrom)
                  message: a remote server runs no container; remove envFrom
                  fieldPath: .envFrom
                - rule: self.mode != 'remote' || !has(self.resources)
                  message: a remote server runs no container; remove resources
                  fieldPath: .resources
                - rule: self.mode != 'remote' || !has(self.volumes)
                  message: a remote server runs no container; remove volumes
                  fieldPath: .volumes
                - rule: self.mode != 'remote' || !has(self.volumeMounts)
                  message: a remote server runs no container; remove volumeMounts
                  fieldPath: .volumeMounts
                - rule: self.mode != 'remote' || !has(self.podSecurityContext)
                  message: a remote server runs no container; remove podSecurityContext
                  fieldPath: .podSecurityContext
                - rule: self.mode != 'remote' || !has(self.containerSecurityContext)
                  message: a remote server runs no container; remove containerSecurityContext
                  fieldPath: .containerSecurityContext
                - rule: self.mode != 'remote' || !has(self.automountServiceAccountToken)
                  message: a remote server runs no container; remove automountServiceAccountToken
                  fieldPath: .automountServiceAccountToken
                - rule: "self.mode != 'remote' || has(self.__package__) || (!(has(self.transport.type) ? self.transport.type == 'Stdio' : has(self.__package__)) && self.transport.port == 8080 && self.transport.path == '/mcp')"
                  message: a remote server is reached at its endpoint; remove transport
                  fieldPath: .transport
                - rule: "self.mode == 'remote' || !(has(self.transport.type) ? self.transport.type == 'Stdio' : has(self.__package__)) || has(self.command) || has(self.__package__)"
                  message: the Stdio transport needs a command
                  fieldPath: .command
                - rule: "!has(self.transport.isolation) || (has(self.transport.type) ? self.transport.type == 'Stdio' : has(self.__package__))"
                  message: only a Stdio server has processes to keep apart; remove isolation
                  fieldPath: .transport.isolation
                - rule: "!has(self.idleTTL) || (has(self.gatewayRefs) && size(self.gatewayRefs) > 0)"
                  message: only an MCPGateway wakes a server that sleeps; add gatewayRefs, or remove idleTTL
                  fieldPath: .idleTTL
                - rule: "!has(self.__package__) || !has(self.image)"
                  message: a package runs on the installation's base image; remove image, or remove package
                  fieldPath: .image
                - rule: "!has(self.__package__) || !has(self.command)"
                  message: a package brings its own program; choose one with package.bin, and put its arguments in args
                  fieldPath: .command
                - rule: "!has(self.volumeMounts) || has(self.volumes) && self.volumeMounts.all(m, self.volumes.exists(v, v.name == m.name)) || size(self.volumeMounts) == 0"
                  message: each mount must name one of spec.volumes
                  fieldPath: .volumeMounts
                - rule: "!has(self.volumes) || self.volumes.all(v, has(self.volumeMounts) && self.volumeMounts.exists(m, v.name == m.name))"
                  message: each volume needs an entry in spec.volumeMounts
                  fieldPath: .volumes
                - rule: "!has(self.listener) || !has(self.listener.tls) || !has(self.volumes) || !self.volumes.exists(v, has(v.secret) && v.secret.secretName == self.listener.tls.secretName || has(v.projected) && v.projected.sources.exists(s, has(s.secret) && s.secret.name == self.listener.tls.secretName) || has(v.csi) && has(v.csi.nodePublishSecretRef) && v.csi.nodePublishSecretRef.name == self.listener.tls.secretName)"
                  message: the listener's TLS Secret is for the sidecar alone
                  fieldPath: .volumes
                - rule: "!has(self.listener) || !has(self.listener.tls) || !has(self.env) || !self.env.exists(e, has(e.valueFrom) && has(e.valueFrom.secretKeyRef) && e.valueFrom.secretKeyRef.name == self.listener.tls.secretName)"
                  message: the listener's TLS Secret is for the sidecar alone
                  fieldPath: .env
                - rule: "!has(self.listener) || !has(self.listener.tls) || !has(self.envFrom) || !self.envFrom.exists(e, has(e.secretRef) && e.secretRef.name == self.listener.tls.secretName)"
                  message: the listener's TLS Secret is for the sidecar alone
                  fieldPath: .envFrom
                - rule: "!has(self.listener) || !has(self.listener.tls) || !has(self.upstream) || !has(self.upstream.headers) || !self.upstream.headers.exists(e, has(e.valueFrom) && has(e.valueFrom.secretKeyRef) && e.valueFrom.secretKeyRef.name == self.listener.tls.secretName)"
                  message: the listener's TLS Secret is for the sidecar alone
                  fieldPath: .upstream.headers
                - rule: "!has(self.upstream) || !has(self.upstream.forwardIdentity) || !self.upstream.forwardIdentity || !has(self.upstream.headers) || !self.upstream.headers.exists(h, h.name.matches('(?i)^x[-_]hangar[-_]caller$'))"
                  message: forwardIdentity sets the X-Hangar-Caller header; remove one of the two
                  fieldPath: .upstream.forwardIdentity
                - rule: "!has(self.upstream) || !has(self.upstream.userOAuth) || has(self.endpoint) || has(self.upstream.userOAuth.issuer)"
                  message: the broker cannot ask a container server for its authorization server; set issuer
                  fieldPath: .upstream.userOAuth
                - rule: "!has(self.upstream) || !has(self.upstream.userOAuth) || !has(self.upstream.userOAuth.parameters) || !['resource', 'audience', 'request', 'request_uri'].exists(name, name in self.upstream.userOAuth.parameters)"
                  message: a token is only ever for the server itself; remove resource, audience, request and request_uri
                  fieldPath: .upstream.userOAuth.parameters
                - rule: "!has(self.upstream) || !(has(self.transport.type) ? self.transport.type == 'Stdio' : has(self.__package__))"
                  message: a Stdio server gets no HTTP requests; remove upstream, and pass credentials in env
                  fieldPath: .upstream
                - rule: "!has(self.upstream) || !has(self.upstream.caBundleRef) || has(self.endpoint) && self.endpoint.startsWith('https://')"
                  message: only a remote server with an https endpoint has a certificate to check; remove caBundleRef
                  fieldPath: .upstream.caBundleRef
                - rule: "!has(self.upstream) || !has(self.upstream.clientCredentials) || !has(self.upstream.headers) || !self.upstream.headers.exists(h, h.name.matches('(?i)^authorization$'))"
                  message: clientCredentials sets the Authorization header; remove one of the two
                  fieldPath: .upstream.clientCredentials
                - rule: "!has(self.userSecrets) || (has(self.transport.type) ? self.transport.type == 'Stdio' : has(self.__package__))"
                  message: only a Stdio server has a process for each caller; remove userSecrets
                  fieldPath: .userSecrets
                - rule: "!has(self.userSecrets) || !has(self.transport.isolation) || self.transport.isolation != 'Shared'"
                  message: a process that all callers share cannot hold one caller's secrets; use isolation Session or Caller
                  fieldPath: .userSecrets
                - rule: "!has(self.userSecrets) || !has(self.env) || !self.userSecrets.exists(s, self.env.exists(e, e.name == s.env))"
                  message: env sets one of these variables too; remove it there
                  fieldPath: .userSecrets
                - rule: "!has(self.noFileOrCommandTools) || has(self.userSecrets)"
                  message: this bears only on userSecrets; remove it
                  fieldPath: .noFileOrCommandTools
                - rule: has(self.requiredPolicies) || !dyn(self).exists(k, k == 'requiredPolicies')
                  message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                  fieldPath: .requiredPolicies
                - rule: has(self.gatewayRefs) || !dyn(self).exists(k, k == 'gatewayRefs')
                  message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                  fieldPath: .gatewayRefs
                - rule: has(self.gateway) || !dyn(self).exists(k, k == 'gateway')
                  message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                  fieldPath: .gateway
                - rule: has(self.listener) || !dyn(self).exists(k, k == 'listener')
                  message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                  fieldPath: .listener
                - rule: has(self.auth) || !dyn(self).exists(k, k == 'auth')
                  message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                  fieldPath: .auth
                - rule: has(self.toolAccess) || !dyn(self).exists(k, k == 'toolAccess')
                  message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                  fieldPath: .toolAccess
                - rule: has(self.promptAccess) || !dyn(self).exists(k, k == 'promptAccess')
                  message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                  fieldPath: .promptAccess
                - rule: has(self.resourceAccess) || !dyn(self).exists(k, k == 'resourceAccess')
                  message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                  fieldPath: .resourceAccess
                - rule: has(self.toolProjection) || !dyn(self).exists(k, k == 'toolProjection')
                  message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                  fieldPath: .toolProjection
                - rule: has(self.schemaValidation) || !dyn(self).exists(k, k == 'schemaValidation')
                  message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                  fieldPath: .schemaValidation
                - rule: has(self.headers) || !dyn(self).exists(k, k == 'headers')
                  message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                  fieldPath: .headers
                - rule: has(self.rateLimits) || !dyn(self).exists(k, k == 'rateLimits')
                  message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                  fieldPath: .rateLimits
                - rule: has(self.capabilities) || !dyn(self).exists(k, k == 'capabilities')
                  message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                  fieldPath: .capabilities
                - rule: has(self.audit) || !dyn(self).exists(k, k == 'audit')
                  message: has no value, so it would count as left out and restrict nothing; give it one, or delete the line
                  fieldPath: .audit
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
                state:
                  type: string
                  enum:
                    - Cold
                    - Initializing
                    - Ready
                    - Degraded
                    - Dead
                  description: The server's state in one word.
                ready:
                  type: string
                  enum:
                    - "True"
                    - "False"
                  description: The Ready condition, but False while every call is refused.
                enforcement:
                  type: string
                  enum:
                    - Enforced
                    - Closed
                    - AccessOnly
                    - Pending
                    - AuditOnly
                    - None
                  description: What limits calls. With AuditOnly or None, nothing does. Enforced is a policy or guardrail, AccessOnly is toolAccess alone, and Closed denies every call; those three are Pending until every sidecar has acknowledged.
                endpoint:
                  type: string
                  description: The URL at which clients reach the server through its sidecar.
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
                availableReplicas:
                  type: integer
                  description: Pods that are available.
                  minimum: 0
                acknowledgedReplicas:
                  type: integer
                  description: Pods whose sidecar has acknowledged snapshotId.
                  minimum: 0
                snapshotId:
                  type: string
                  description: The content hash of all that the sidecars should judge by.
                  minLength: 1
                  maxLength: 71
                lockId:
                  type: string
                  description: For a package, the hash of the lock from which new pods install it and its dependencies.
                  minLength: 1
                  maxLength: 71
                revision:
                  type: integer
                  description: Rises with each new snapshot.
                  minimum: 0
                policies:
                  type: array
                  items:
                    type: object
                    properties:
                      kind:
                        type: string
                        description: MCPEgressPolicy, or MCPClusterEgressPolicy for a guardrail.
                        minLength: 1
                        maxLength: 63
                      name:
                        type: string
                        description: The policy's name.
                        minLength: 1
                        maxLength: 253
                      mode:
                        type: string
                        description: Audit or Enforce.
                        minLength: 1
                        maxLength: 16
                      policyId:
                        type: string
                        description: The content hash of its rule set.
                        minLength: 1
                        maxLength: 71
                    required:
                      - name
                      - mode
                      - policyId
                  description: The policies in that snapshot.
                  maxItems: 256
                toolsCount:
                  type: integer
                  description: How many tools the server offers, before filtering.
                  minimum: 0
                tools:
                  type: array
                  items:
                    type: string
                    description: A tool's name.
                    minLength: 1
                    maxLength: 512
                  description: The first 256 of those tools.
                  maxItems: 256
              description: What the operator has seen.
              default:
                observedGeneration: -1
          x-kubernetes-validations:
            - rule: self.metadata.name.matches('^[a-z0-9]([-a-z0-9]{0,57}[a-z0-9])?$')
              message: "the name becomes the Service mcp-<name>: use at most 59 lower-case letters, digits and dashes"
