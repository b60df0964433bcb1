{{- with .Values.monitoring.podMonitors }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "hangar-gate.metadata" (list $ "hangar-gate-operator" .labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "hangar-gate.selector" $ | nindent 6 }}
  podMetricsEndpoints:
    - port: admin
      interval: {{ .interval }}
      # The operator's `namespace` label is that of the server, and must not be replaced by its own.
      honorLabels: true
      relabelings:
        - {action: replace, targetLabel: job, replacement: hangar-gate-operator}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "hangar-gate.metadata" (list $ "hangar-gate-gateways" .labels) | nindent 2 }}
spec:
  namespaceSelector: {any: true}
  selector:
    matchLabels:
      app.kubernetes.io/managed-by: mcp-hangar-operator
  podMetricsEndpoints:
    - port: admin
      interval: {{ .interval }}
      relabelings:
        - {action: keep, sourceLabels: [__meta_kubernetes_pod_container_name], regex: gateway}
        - {action: replace, targetLabel: job, replacement: hangar-gate-gateways}
{{- end }}
{{- end }}
{{- with .Values.monitoring.rules }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "hangar-gate.metadata" (list $ "hangar-gate" .labels) | nindent 2 }}
spec:
  {{- $namespace := printf "namespace: %q" $.Release.Namespace }}
  {{- $runbook := printf "runbook_url: %s" (.runbookUrl | default "docs/reference/alerts.md") }}
  {{- $.Files.Get "files/alerts.yaml" | replace "namespace: hangar-system" $namespace | replace "runbook_url: docs/reference/alerts.md" $runbook | trim | nindent 2 }}
{{- end }}
{{- end }}
{{- with .Values.monitoring.dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "hangar-gate.metadata" (list $ "hangar-gate-dashboard" .labels) | nindent 2 }}
data:
  hangar-gate.json: |
    {{- $.Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
{{- end }}
