{{- $crds := (include "hangar-gate.crds" . | fromJson).items -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "hangar-gate.metadata" (list . "hangar-gate") | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hangar-gate-operator
  labels:
    {{- include "hangar-gate.labels" . | nindent 4 }}
rules:
  {{- range $crds }}
  - {apiGroups: [mcp-hangar.io], resources: [{{ .spec.names.plural }}], verbs: [list, watch]}
  {{- if (first .spec.versions).subresources }}
  - {apiGroups: [mcp-hangar.io], resources: [{{ .spec.names.plural }}/status], verbs: [patch]}
  {{- end }}
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], resourceNames: [{{ .metadata.name }}], verbs: [get]}
  {{- end }}
  # For the annotation that a restore goes by. An admission policy keeps it from their specs.
  - {apiGroups: [mcp-hangar.io], resources: [mcpservers, mcpgateways, mcpegresspolicies, mcpclusteregresspolicies], verbs: [patch]}
  # For quarantines, and for the REST API once RBAC has allowed its user the same. It patches only their owners.
  - {apiGroups: [mcp-hangar.io], resources: [mcpblocks], verbs: [get, create, patch, delete]}
  # The admission policy for approvals knows the operator by `seal`.
  - {apiGroups: [mcp-hangar.io], resources: [mcpapprovals], verbs: [get, create, update, patch, delete, seal]}
  # The keys that verify callers' ServiceAccount tokens.
  - {nonResourceURLs: [/.well-known/openid-configuration, /openid/v1/jwks], verbs: [get]}
  - {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch]}
  # It deletes the pods, ReplicaSets and Deployments that a restore from backup has left with no owner.
  - {apiGroups: [""], resources: [pods], verbs: [list, watch, delete]}
  - {apiGroups: [apps], resources: [replicasets], verbs: [list, watch, delete]}
  - {apiGroups: [apps], resources: [deployments], verbs: [get, list, watch, create, patch, delete]}
  # With OwnerReferencesPermissionEnforcement, putting back an owner reference takes the right to delete.
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, create, update, delete]}
  - {apiGroups: [""], resources: [secrets], verbs: [get, list, watch, create, patch, update, delete]}
  - {apiGroups: [""], resources: [services], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [get, list, watch, create, patch, update, delete]}
  - {apiGroups: [cilium.io], resources: [ciliumnetworkpolicies], verbs: [get, list, watch, create, patch, update, delete]}
  - {apiGroups: [gateway.networking.k8s.io], resources: [httproutes], verbs: [get, list, watch, create, patch, delete]}
  # To notice the CRDs of Cilium and the Gateway API come and go.
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [get, list, watch, create, patch, update, delete]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch]}
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: hangar-gate-operator
  labels:
    {{- include "hangar-gate.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: hangar-gate-operator}
subjects: [{kind: ServiceAccount, name: hangar-gate, namespace: {{ .Release.Namespace | quote }}}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "hangar-gate.metadata" (list . "hangar-gate-operator") | nindent 2 }}
rules:
  # The broker's volume, which the operator can make and never delete.
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get, create]}
  # The leader labels its own pod.
  - {apiGroups: [""], resources: [pods], verbs: [patch]}
  {{- if (.Values.packages).enabled }}
  # A pod of its own locks each package, and prints the lock.
  - {apiGroups: [""], resources: [pods], verbs: [create]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  {{- end }}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [hangar-gate-operator], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "hangar-gate.metadata" (list . "hangar-gate-operator") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: hangar-gate-operator}
subjects: [{kind: ServiceAccount, name: hangar-gate, namespace: {{ .Release.Namespace | quote }}}]
