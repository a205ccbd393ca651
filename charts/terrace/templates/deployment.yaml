{{- $image := include "terrace.image" (list .Values.image .Chart.AppVersion) }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "terrace.metadata" . | nindent 2 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicaCount }}
  {{- end }}
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      {{- include "terrace.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "terrace.selectorLabels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        checksum/rules: {{ toYaml .Values.rules | sha256sum | quote }}
        {{- with mergeOverwrite (include "terrace.scaleDownAnnotations" . | fromYaml) .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      # On SIGTERM the server requeues its plans, waits for its applies to finish, and then exits.
      terminationGracePeriodSeconds: {{ add .Values.runs.applyTimeoutSeconds .Values.runs.gracePeriodSeconds 60 }}
      serviceAccountName: {{ include "terrace.serviceAccountName" . }}
      automountServiceAccountToken: {{ .Values.serviceAccount.automountToken }}
      enableServiceLinks: false
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $key, $value := pick .Values "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- if $value }}
      {{- dict $key $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "terrace.selectorLabels" $ | nindent 14 }}
        {{- end }}
        {{- end }}
      {{- if or .Values.privateCA.existingConfigMap .Values.extraInitContainers }}
      initContainers:
        {{- if .Values.privateCA.existingConfigMap }}
        # Most programs accept a single CA bundle, so this appends the private CA to the system bundle.
        - name: trust
          image: {{ $image | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [sh, -c, "cat /etc/ssl/certs/ca-certificates.crt /etc/terrace/ca/ca.crt > /etc/terrace/trust/ca-certificates.crt"]
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            - {name: ca, mountPath: /etc/terrace/ca, readOnly: true}
            - {name: trust, mountPath: /etc/terrace/trust}
        {{- end }}
        {{- with .Values.extraInitContainers }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- end }}
      containers:
        - name: terrace
          image: {{ $image | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [server]
          env:
            {{- include "terrace.env" . | trim | nindent 12 }}
          {{- with .Values.extraEnvFrom }}
          envFrom:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: http, containerPort: 8080, protocol: TCP}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          # A restart would interrupt applies, so the probe must fail for five minutes first.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 10
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          # Webhooks still arrive until the terminating pod is removed from the Service's endpoints.
          lifecycle:
            preStop:
              exec:
                command: [sleep, "5"]
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/terrace}
            - {name: home, mountPath: /home/terrace}
            - {name: tmp, mountPath: /tmp}
            - {name: secrets, mountPath: /etc/terrace/secrets, readOnly: true}
            {{- if .Values.rules }}
            - {name: rules, mountPath: /etc/terrace/rules, readOnly: true}
            {{- end }}
            {{- if .Values.privateCA.existingConfigMap }}
            - {name: trust, mountPath: /etc/terrace/trust, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: data
          {{- range pick .Values.dataVolume "persistentVolumeClaim" "hostPath" "nfs" | keys }}
          {{- fail (printf "dataVolume.%s would be shared by the old and new pods in an upgrade: use ephemeral or emptyDir." .) }}
          {{- end }}
          {{- .Values.dataVolume | default (dict "emptyDir" dict) | toYaml | nindent 10 }}
        - {name: home, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        - name: secrets
          projected:
            defaultMode: 288 # 0440
            sources:
              {{- range $name, $secretKeyRef := include "terrace.secretKeyRefs" . | fromYaml }}
              - secret:
                  name: {{ first $secretKeyRef | quote }}
                  items:
                    - {key: {{ last $secretKeyRef | quote }}, path: {{ lower $name }}}
              {{- end }}
        {{- if .Values.rules }}
        - name: rules
          configMap:
            name: {{ include "terrace.fullname" . }}
        {{- end }}
        {{- with .Values.privateCA.existingConfigMap }}
        - name: ca
          configMap:
            name: {{ quote . }}
            items:
              - {key: {{ quote $.Values.privateCA.key }}, path: ca.crt}
        - {name: trust, emptyDir: {}}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
