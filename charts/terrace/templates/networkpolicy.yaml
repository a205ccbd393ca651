{{- with .Values.networkPolicy }}
{{- if .enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "terrace.metadata" $ | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "terrace.selectorLabels" $ | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports:
        - {port: http, protocol: TCP}
      {{- with .from }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
  egress:
    {{- if .egress }}
    {{- toYaml .egress | nindent 4 }}
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
    - ports:
        - {port: 5432, protocol: TCP}
      to:
        - podSelector:
            matchLabels:
              {{- include "terrace.postgresql.selectorLabels" $ | nindent 14 }}
    {{- else }}
    - {}
    {{- end }}
{{- if not $.Values.database.existingSecret }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "terrace.postgresql.metadata" $ | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "terrace.postgresql.selectorLabels" $ | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports:
        - {port: 5432, protocol: TCP}
      from:
        - podSelector:
            matchLabels:
              {{- include "terrace.selectorLabels" $ | nindent 14 }}
{{- end }}
{{- end }}
{{- end }}
