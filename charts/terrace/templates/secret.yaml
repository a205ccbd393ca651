{{- if not (and .Values.encryption.existingSecret (or .Values.database.existingSecret .Values.postgresql.existingSecret)) }}
{{- $name := include "terrace.generatedSecretName" . }}
{{- $password := randAlphaNum 32 }}
{{- $url := printf "postgres://terrace:%s@%s:5432/terrace?sslmode=disable" $password (include "terrace.postgresql.fullname" .) }}
{{- $generatedData := dict "encryption-key" (randAlphaNum 48 | b64enc) "postgresql-password" (b64enc $password) "database-url" (b64enc $url) }}
apiVersion: v1
kind: Secret
metadata:
  {{- set (include "terrace.metadata" . | fromYaml) "name" $name | toYaml | nindent 2 }}
  annotations:
    # The database's volume outlives the release, and is unreadable without these credentials.
    helm.sh/resource-policy: keep
# `helm template` cannot look up the existing values and generates new ones. Applying those must fail rather than replace the key.
immutable: true
data:
  {{- (lookup "v1" "Secret" .Release.Namespace $name).data | default $generatedData | toYaml | nindent 2 }}
{{- end }}
