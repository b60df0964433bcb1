{{/* The operator's --packages, as JSON. */}}
{{- define "hangar-gate.packages" -}}
{{- $values := .Values.packages }}
{{- $lockPod := merge (dict "resources" ($values.resources | default dict)) (pick .Values.operator "nodeSelector" "tolerations") }}
{{- $settings := dict "allowScripts" ($values.allowScripts | default false) "lockPod" $lockPod }}
{{- range $name, $ecosystem := pick $values "npm" "pypi" }}
{{- if ($ecosystem).enabled }}
{{- $_ := set $settings $name (omit $ecosystem "enabled") }}
{{- end }}
{{- end }}
{{- with $values.ca }}
{{- $_ := set $settings "ca" . }}
{{- end }}
{{- /* OpenShift assigns a user, and refuses any other. */}}
{{- if and $values.runAsUser (not (.Capabilities.APIVersions.Has "security.openshift.io/v1")) }}
{{- $_ := set $settings "runAsUser" (int $values.runAsUser) }}
{{- end }}
{{- toJson $settings }}
{{- end }}
