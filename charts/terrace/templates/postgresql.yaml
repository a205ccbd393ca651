{{- if not .Values.database.existingSecret }}
apiVersion: v1
kind: Service
metadata:
  {{- include "terrace.postgresql.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "terrace.postgresql.selectorLabels" . | nindent 4 }}
  ports:
    - {name: postgresql, port: 5432, targetPort: postgresql, protocol: TCP}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "terrace.postgresql.metadata" . | nindent 2 }}
spec:
  replicas: 1
  serviceName: {{ include "terrace.postgresql.fullname" . }}
  selector:
    matchLabels:
      {{- include "terrace.postgresql.selectorLabels" . | nindent 6 }}
  # Nothing below depends on Terrace's version, so an upgrade does not restart the database during an apply.
  template:
    metadata:
      labels:
        {{- include "terrace.postgresql.selectorLabels" . | nindent 8 }}
      {{- with include "terrace.scaleDownAnnotations" . }}
      annotations:
        {{- . | nindent 8 }}
      {{- end }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 120
      securityContext:
        {{- toYaml .Values.postgresql.podSecurityContext | nindent 8 }}
      {{- $sharedValues := pick .Values "imagePullSecrets" "priorityClassName" }}
      {{- range $key, $value := pick .Values.postgresql "nodeSelector" "tolerations" | merge $sharedValues }}
      {{- if $value }}
      {{- dict $key $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      containers:
        - name: postgresql
          image: {{ include "terrace.image" (list .Values.postgresql.image "18") | quote }}
          imagePullPolicy: {{ .Values.postgresql.image.pullPolicy }}
          args: [postgres, -c, max_connections=200]
          env:
            - {name: POSTGRES_USER, value: terrace}
            - {name: POSTGRES_DB, value: terrace}
            - {name: POSTGRES_PASSWORD_FILE, value: /etc/postgresql-secret/password}
          ports:
            - {name: postgresql, containerPort: 5432, protocol: TCP}
          # There is no liveness probe: it would restart a long crash recovery from the beginning.
          readinessProbe:
            exec:
              command: [pg_isready, --quiet, --host=127.0.0.1, --username=terrace]
            periodSeconds: 5
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          resources:
            {{- toYaml .Values.postgresql.resources | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql}
            - {name: run, mountPath: /var/run/postgresql}
            - {name: tmp, mountPath: /tmp}
            - {name: password, mountPath: /etc/postgresql-secret, readOnly: true}
      volumes:
        - {name: run, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        - name: password
          secret:
            secretName: {{ include "terrace.postgresql.secretName" . | quote }}
            defaultMode: 288 # 0440
            items:
              - {key: postgresql-password, path: password}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.postgresql.storageClassName }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ .Values.postgresql.storage }}
{{- end }}
