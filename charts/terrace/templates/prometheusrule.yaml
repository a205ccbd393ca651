{{- with .Values.monitoring.prometheusRule }}
{{- if .enabled }}
{{- $labelMatchers := printf "job=%q,namespace=%q" (include "terrace.fullname" $) $.Release.Namespace }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- merge (include "terrace.metadata" $ | fromYaml) (dict "labels" .labels) | toYaml | nindent 2 }}
spec:
  {{- $.Files.Get "files/alerts.yaml" | replace `job="terrace"` $labelMatchers | fromYaml | toYaml | nindent 2 }}
{{- end }}
{{- end }}
