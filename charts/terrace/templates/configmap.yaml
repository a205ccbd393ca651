{{- if .Values.rules }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "terrace.metadata" . | nindent 2 }}
data:
  rules.yaml: |
    {{- toYaml .Values.rules | nindent 4 }}
{{- end }}
