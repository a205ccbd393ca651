{{/* The non-secret settings, keyed by variable name without the TERRACE_ prefix. terrace.env omits empty values. */}}
{{- define "terrace.settings" -}}
LISTEN: ":8080"
DATA_DIR: /var/lib/terrace
REPO_ALLOWLIST: {{ join "," .Values.repoAllowlist | quote }}
PUBLIC_URL: {{ .Values.publicURL | quote }}
COMMAND_WORD: {{ .Values.commandWord | quote }}
LOG_LEVEL: {{ .Values.log.level | quote }}
LOG_FORMAT: {{ .Values.log.format | quote }}
SANDBOX: {{ .Values.sandbox.enabled | ternary "on" "off" | quote }}
SANDBOX_WRITABLE: {{ join "," .Values.sandbox.writable | quote }}
{{- with .Values.runs }}
PARALLELISM: {{ .parallelism | default "" | quote }}
TOOL: {{ .tool | quote }}
TOOL_MIRROR: {{ .toolMirror | quote }}
PROVIDER_CACHE_SIZE: {{ .providerCacheSize | quote }}
PLAN_TIMEOUT: {{ int64 .planTimeoutSeconds }}s
APPLY_TIMEOUT: {{ int64 .applyTimeoutSeconds }}s
GRACE_PERIOD: {{ int64 .gracePeriodSeconds }}s
{{- end }}
{{- if .Values.rules }}
RULES_FILE: /etc/terrace/rules/rules.yaml
{{- end }}
{{- range $name := include "terrace.enabledForges" . | splitList "," }}
{{- with index $.Values $name }}
{{ upper $name }}_URL: {{ .url | quote }}
{{ upper $name }}_OAUTH_CLIENT_ID: {{ .oauthClientID | quote }}
{{- if and .oauthClientID (not $.Values.publicURL) }}
{{- fail (printf "%s.oauthClientID needs publicURL, which is the base of the OAuth callback URL." $name) }}
{{- end }}
{{- if .appID }}
GITHUB_APP_ID: {{ int64 .appID | quote }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{/* The Secret name and key of each secret setting, keyed by variable name without TERRACE_ and _FILE. The lowercase key names its file. */}}
{{- define "terrace.secretKeyRefs" -}}
{{- with .Values.database }}
{{- if .existingSecret }}
DATABASE_URL: {{ list .existingSecret .key | toJson }}
{{- else }}
DATABASE_URL: {{ list (include "terrace.postgresql.secretName" $) "database-url" | toJson }}
{{- end }}
{{- end }}
{{- with .Values.encryption }}
{{- if .existingSecret }}
ENCRYPTION_KEY: {{ list .existingSecret .key | toJson }}
{{- else }}
ENCRYPTION_KEY: {{ list (include "terrace.generatedSecretName" $) "encryption-key" | toJson }}
{{- end }}
{{- end }}
{{- with .Values.operatorToken.existingSecret }}
OPERATOR_TOKEN: {{ list . $.Values.operatorToken.key | toJson }}
{{- end }}
{{- with .Values.moduleSSH.existingSecret }}
MODULE_SSH_KEY: {{ list . "ssh-privatekey" | toJson }}
MODULE_KNOWN_HOSTS: {{ list . "known_hosts" | toJson }}
{{- end }}
{{- range $name := include "terrace.enabledForges" . | splitList "," }}
{{- with index $.Values $name }}
{{ upper $name }}_WEBHOOK_SECRET: {{ list .existingSecret .keys.webhookSecret | toJson }}
{{- if .appID }}
GITHUB_APP_KEY: {{ list .existingSecret .keys.appKey | toJson }}
{{- else }}
{{ upper $name }}_TOKEN: {{ list .existingSecret .keys.token | toJson }}
{{- end }}
{{- if .moduleToken }}
{{ upper $name }}_MODULE_TOKEN: {{ list .existingSecret .keys.moduleToken | toJson }}
{{- end }}
{{- if .oauthClientID }}
{{ upper $name }}_OAUTH_CLIENT_SECRET: {{ list .existingSecret .keys.oauthClientSecret | toJson }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{/* All environment variables of the server container. */}}
{{- define "terrace.env" -}}
{{- $env := dict "HOME" "/home/terrace" }}
{{- range $name, $value := include "terrace.settings" . | fromYaml }}
{{- if $value }}{{ $_ := set $env (print "TERRACE_" $name) $value }}{{ end }}
{{- end }}
{{- range $name, $_ := include "terrace.secretKeyRefs" . | fromYaml }}
{{- $_ := set $env (print "TERRACE_" $name "_FILE") (print "/etc/terrace/secrets/" (lower $name)) }}
{{- end }}
{{- if .Values.privateCA.existingConfigMap }}
{{- range list "SSL_CERT_FILE" "GIT_SSL_CAINFO" "CURL_CA_BUNDLE" "REQUESTS_CA_BUNDLE" }}
{{- $_ := set $env . "/etc/terrace/trust/ca-certificates.crt" }}
{{- end }}
{{- end }}
{{- range $name, $value := $env }}
- name: {{ $name }}
  value: {{ $value | quote }}
{{- end }}
{{- range .Values.extraEnv }}
{{- if or (hasKey $env .name) (hasKey $env (print .name "_FILE")) }}
{{- fail (printf "extraEnv has %s, which the chart sets: use the corresponding chart value instead." .name) }}
{{- end }}
{{ list . | toYaml }}
{{- end }}
{{- end }}
