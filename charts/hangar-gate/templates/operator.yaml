apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "hangar-gate.metadata" (list . "hangar-gate") | nindent 2 }}
spec:
  replicas: {{ .Values.operator.replicas }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "hangar-gate.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "hangar-gate.selector" . | fromYaml) (include "hangar-gate.labels" . | fromYaml) (.Values.operator.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with .Values.operator.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: hangar-gate
      {{- include "hangar-gate.podSettings" . | nindent 6 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "hangar-gate.selector" . | nindent 14 }}
      containers:
        - name: operator
          {{- include "hangar-gate.containerSettings" . | nindent 10 }}
          command: [node, /app/operator.js]
          args:
            {{- /* The namespace comes from the pod, so that kustomize can move the output to another. */}}
            - --namespace=$(POD_NAMESPACE)
            - --channel-url=https://hangar-gate.$(POD_NAMESPACE).svc:9443
            - --cluster-domain={{ .Values.clusterDomain }}
            - --lease-seconds={{ .Values.operator.leaseSeconds }}
            - --upgrade-batch-size={{ .Values.operator.upgradeBatchSize }}
            {{- if .Values.operator.upgradePaused }}
            - --upgrade=paused
            {{- end }}
            {{- range .Values.operator.upgradeFirstNamespaces }}
            - --upgrade-first={{ . }}
            {{- end }}
            - --probe-timeout-seconds={{ .Values.probes.timeoutSeconds }}
            - --startup-probe-seconds={{ .Values.probes.startupSeconds }}
            - --containment-probe-seconds={{ .Values.probes.containmentSeconds | default 60 }}
            - --gateway-image={{ include "hangar-gate.image" . }}
            - --gateway-pull-policy={{ .Values.image.pullPolicy }}
            {{- range .Values.image.pullSecrets }}
            - --gateway-pull-secret={{ . }}
            {{- end }}
            {{- range compact (list ((.Values.broker).database).secretName ((.Values.callIndex).database).secretName (.Values.console).clientSecretName) }}
            - {{ printf "--reserved-secret=%s" . | quote }}
            {{- end }}
            {{- with .Values.gateway.resources }}
            - {{ printf "--gateway-resources=%s" (toJson .) | quote }}
            {{- end }}
            {{- if .Values.server }}
            {{- $requests := dict }}
            {{- range $name, $amount := .Values.server.requests }}
            {{- if $amount }}{{ $_ := set $requests $name $amount }}{{ end }}
            {{- end }}
            - {{ printf "--server-requests=%s" (toJson $requests) | quote }}
            {{- end }}
            {{- range .Values.trustedProxies }}
            - --trust-proxy={{ . }}
            {{- end }}
            {{- range .Values.trustedNetworks }}
            - --trust-network={{ . }}
            {{- end }}
            {{- with .Values.outboundProxy }}
            {{- with .url }}
            - {{ printf "--outbound-proxy=%s" . | quote }}
            {{- end }}
            {{- with .secretName }}
            - {{ printf "--outbound-proxy-secret=%s" . | quote }}
            {{- end }}
            {{- if .byName }}
            - --outbound-proxy-by-name
            {{- end }}
            {{- range .noProxy }}
            - {{ printf "--no-proxy=%s" . | quote }}
            {{- end }}
            {{- end }}
            {{- range (.Values.containment).dnsAddresses }}
            - {{ printf "--dns-address=%s" . | quote }}
            {{- end }}
            {{- with (.Values.containment).extraEgress }}
            - {{ printf "--extra-egress=%s" (toJson .) | quote }}
            {{- end }}
            {{- if (.Values.egressProxy).enabled }}
            - --egress-proxy=hangar-gate-proxy.$(POD_NAMESPACE).svc:3128
            {{- end }}
            {{- if (.Values.callIndex).enabled }}
            - --call-index-url=https://hangar-gate-call-index.$(POD_NAMESPACE).svc:8933
            {{- end }}
            {{- if (.Values.broker).enabled }}
            - --broker-url=https://hangar-gate-broker.$(POD_NAMESPACE).svc:8933
            - {{ printf "--broker-template=%s" (include "hangar-gate.brokerTemplate" . | fromYaml | toJson) | quote }}
            {{- end }}
            {{- if (.Values.packages).enabled }}
            - {{ printf "--packages=%s" (include "hangar-gate.packages" .) | quote }}
            {{- end }}
            {{- with (.Values.api).auth }}
            {{- if not (or .issuers .apiKeys) }}
            {{- fail "api.auth needs issuers or apiKeys. The cluster's own users get their rights from RBAC." }}
            {{- end }}
            {{- $prefixes := list }}
            {{- range $issuer := .issuers }}
            {{- if and (gt (len $.Values.api.auth.issuers) 1) (not (hasKey $issuer "namePrefix")) }}
            {{- fail "api.auth.issuers: with two or more issuers, each needs a namePrefix; write namePrefix: \"\" on the one whose names stay as they are, and one such as \"partner:\" on each other" }}
            {{- end }}
            {{- $prefix := default "" $issuer.namePrefix }}
            {{- if has $prefix $prefixes }}
            {{- fail "api.auth.issuers: two issuers have the same namePrefix; give each its own" }}
            {{- end }}
            {{- if regexMatch "^(system|user|group):" $prefix }}
            {{- fail "api.auth.issuers: a namePrefix must not begin with system:, user: or group:" }}
            {{- end }}
            {{- $prefixes = append $prefixes $prefix }}
            {{- end }}
            - {{ printf "--api-auth=%s" (toJson .) | quote }}
            {{- end }}
            {{- with (.Values.console).clientId }}
            {{- if not (($.Values.api).auth).issuers }}
            {{- fail "console.clientId needs an issuer in api.auth.issuers" }}
            {{- end }}
            - {{ printf "--console-client-id=%s" . | quote }}
            {{- end }}
            {{- with (.Values.console).url }}
            - {{ printf "--console-url=%s" . | quote }}
            {{- end }}
            {{- $siem := (.Values.export).siem | default dict }}
            {{- $otlp := (.Values.export).otlp | default dict }}
            {{- if and $siem.format (not $siem.address) }}
            {{- fail "export.siem.format needs export.siem.address" }}
            {{- end }}
            {{- if and $siem.ca (not (hasPrefix "tls:" ($siem.address | default ""))) }}
            {{- fail "export.siem.ca needs a tls:// address" }}
            {{- end }}
            {{- if and $otlp.ca (not (hasPrefix "https:" ($otlp.endpoint | default ""))) }}
            {{- fail "export.otlp.ca needs an https:// endpoint" }}
            {{- end }}
            {{- range $flag, $value := dict "siem" $siem.address "siem-format" $siem.format "siem-ca" $siem.ca "otlp-endpoint" $otlp.endpoint "otlp-ca" $otlp.ca }}
            {{- with $value }}
            - {{ printf "--%s=%s" $flag . | quote }}
            {{- end }}
            {{- end }}
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.name}}}
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.namespace}}}
            - {name: HANGAR_LOG_LEVEL, value: {{ .Values.operator.logLevel }}}
            {{- include "hangar-gate.outboundVariables" . | nindent 12 }}
            {{- with (.Values.console).clientSecretName }}
            {{- if not $.Values.console.clientId }}
            {{- fail "console.clientSecretName needs console.clientId" }}
            {{- end }}
            - {name: HANGAR_CONSOLE_CLIENT_SECRET, valueFrom: {secretKeyRef: {name: {{ quote . }}, key: client_secret}}}
            {{- end }}
          {{- $ca := .Values.operator.caBundleRef | default dict }}
          {{- if $ca.name }}
            - {name: NODE_EXTRA_CA_CERTS, value: /var/run/hangar/ca-bundle/ca.crt}
          volumeMounts:
            - {name: ca-bundle, mountPath: /var/run/hangar/ca-bundle, readOnly: true}
          {{- end }}
          ports:
            - {name: channel, containerPort: 9443, protocol: TCP}
            - {name: admin, containerPort: 8080, protocol: TCP}
            - {name: canary, containerPort: 9444, protocol: TCP}
          {{- include "hangar-gate.probes" . | nindent 10 }}
      {{- if $ca.name }}
      volumes:
        {{- include "hangar-gate.caBundleVolume" . | nindent 8 }}
      {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "hangar-gate.metadata" (list . "hangar-gate") | nindent 2 }}
spec:
  # A standby is ready but serves nothing.
  selector:
    {{- include "hangar-gate.selector" . | nindent 4 }}
    mcp-hangar.io/leader: "true"
  ports:
    - {name: channel, port: 9443, targetPort: channel, protocol: TCP}
    - {name: admin, port: 8080, targetPort: admin, protocol: TCP}
{{- if gt (int .Values.operator.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "hangar-gate.metadata" (list . "hangar-gate") | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "hangar-gate.selector" . | nindent 6 }}
{{- end }}
