{{- define "terrace.name" -}}
{{ .Values.nameOverride | default .Chart.Name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "terrace.fullname" -}}
{{- $name := include "terrace.name" . }}
{{- $defaultName := contains $name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $name) }}
{{- .Values.fullnameOverride | default $defaultName | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/* Truncated so that the StatefulSet's controller-revision-hash label fits in 63 characters. */}}
{{- define "terrace.postgresql.fullname" -}}
{{ include "terrace.fullname" . | trunc 41 | trimSuffix "-" }}-postgresql
{{- end }}

{{- define "terrace.generatedSecretName" -}}
{{ include "terrace.fullname" . }}-generated
{{- end }}

{{- define "terrace.postgresql.secretName" -}}
{{ .Values.postgresql.existingSecret | default (include "terrace.generatedSecretName" .) }}
{{- end }}

{{- define "terrace.serviceAccountName" -}}
{{ .Values.serviceAccount.name | default (.Values.serviceAccount.create | ternary (include "terrace.fullname" .) "default") }}
{{- end }}

{{- define "terrace.selectorLabels" -}}
app.kubernetes.io/name: {{ include "terrace.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: server
{{- end }}

{{- define "terrace.postgresql.selectorLabels" -}}
app.kubernetes.io/name: {{ include "terrace.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: postgresql
{{- end }}

{{- define "terrace.versionLabels" -}}
app.kubernetes.io/version: {{ .Chart.AppVersion | replace "+" "_" | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" | trunc 63 | quote }}
{{- end }}

{{/* The name, namespace and labels of most objects. */}}
{{- define "terrace.metadata" -}}
name: {{ include "terrace.fullname" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "terrace.selectorLabels" . | nindent 2 }}
  {{- include "terrace.versionLabels" . | nindent 2 }}
{{- end }}

{{- define "terrace.postgresql.metadata" -}}
name: {{ include "terrace.postgresql.fullname" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "terrace.postgresql.selectorLabels" . | nindent 2 }}
  {{- include "terrace.versionLabels" . | nindent 2 }}
{{- end }}

{{/* Returns an image reference. The argument is a list of the image's values and its default tag. */}}
{{- define "terrace.image" -}}
{{- $image := first . }}
{{- $image.repository }}{{ if $image.digest }}@{{ $image.digest }}{{ else }}:{{ $image.tag | default (last .) }}{{ end }}
{{- end }}

{{- define "terrace.scaleDownAnnotations" -}}
{{- if .Values.protectFromNodeScaleDown -}}
cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
karpenter.sh/do-not-disrupt: "true"
{{- end }}
{{- end }}

{{/* The enabled forges, separated by commas. */}}
{{- define "terrace.enabledForges" -}}
{{- $enabledForges := list }}
{{- range list "github" "gitlab" "gitea" }}
{{- if (index $.Values .).existingSecret }}{{ $enabledForges = append $enabledForges . }}{{ end }}
{{- end }}
{{- join "," $enabledForges | required "No forge is enabled: set github.existingSecret, gitlab.existingSecret or gitea.existingSecret." }}
{{- end }}
