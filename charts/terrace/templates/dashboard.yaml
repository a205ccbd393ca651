{{- with .Values.monitoring.dashboard }}
{{- if .enabled }}
{{- $name := printf "%s-dashboard" (include "terrace.fullname" $) }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- merge (dict "name" $name) (include "terrace.metadata" $ | fromYaml) (dict "labels" .labels) | toYaml | nindent 2 }}
data:
  terrace.json: |
    {{- $.Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
{{- end }}
