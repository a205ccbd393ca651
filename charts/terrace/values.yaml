# Required: image.repository, repoAllowlist, and the existingSecret of at least one forge.
# No value holds a secret. Secrets are read from Kubernetes Secrets in the release's namespace and mounted as files.

image:
  # Repository of the image built from the Dockerfile.
  repository: ""
  # Defaults to the chart's appVersion.
  tag: ""
  # Takes precedence over tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []
nameOverride: ""
fullnameOverride: ""

# Globs on host/owner/name, such as github.com/acme/*. These repositories run code with the pod's cloud credentials.
repoAllowlist: []
# External URL of the server, for links in comments and for sign-in.
publicURL: ""
# Prefix of commands in comments.
commandWord: terrace
# The server's rules file, as YAML. Use extraVolumes to mount the files that it references.
rules: {}
log:
  level: info
  format: json

# Setting existingSecret enables a forge. `keys` gives the key names in that Secret.
github:
  existingSecret: ""
  # Base URL of a GitHub Enterprise instance.
  url: ""
  # ID of a GitHub App. If set, the Secret must contain keys.appKey instead of keys.token.
  appID: ""
  # Whether the Secret contains keys.moduleToken, a read-only token for private modules.
  moduleToken: false
  # Enables sign-in to the web UI. If set, the Secret must contain keys.oauthClientSecret.
  oauthClientID: ""
  keys:
    token: token
    appKey: app-key
    webhookSecret: webhook-secret
    moduleToken: module-token
    oauthClientSecret: oauth-client-secret
gitlab:
  existingSecret: ""
  # Base URL of a self-managed GitLab instance.
  url: ""
  moduleToken: false
  oauthClientID: ""
  keys:
    token: token
    webhookSecret: webhook-secret
    moduleToken: module-token
    oauthClientSecret: oauth-client-secret
gitea:
  existingSecret: ""
  # Base URL of the Gitea instance. Required with existingSecret.
  url: ""
  moduleToken: false
  oauthClientID: ""
  keys:
    token: token
    webhookSecret: webhook-secret
    moduleToken: module-token
    oauthClientSecret: oauth-client-secret

# Secret with the URL of an external PostgreSQL. If unset, the chart deploys the bundled PostgreSQL.
database:
  existingSecret: ""
  key: database-url
# Secret with the encryption key for plans and logs, or a list of keys, newest first.
# If unset, the chart generates a key, which is retained on uninstall.
encryption:
  existingSecret: ""
  key: encryption-key
# Secret with a token that grants access to every repository in the web UI.
operatorToken:
  existingSecret: ""
  key: operator-token
# For fetching modules over SSH: a Secret with the keys ssh-privatekey and known_hosts.
moduleSSH:
  existingSecret: ""
# ConfigMap with PEM certificates to trust in addition to the system CAs.
privateCA:
  existingConfigMap: ""
  key: ca.crt

runs:
  # Maximum concurrent runs per pod. If 0, it is derived from the pod's CPU count and memory limit.
  parallelism: 0
  # tofu or terraform. Defaults to whichever is in the image.
  tool: ""
  # If the mirror's URL contains credentials, leave this empty and set TERRACE_TOOL_MIRROR in extraEnv, from a Secret.
  toolMirror: ""
  providerCacheSize: 10GiB
  planTimeoutSeconds: 1800
  # terminationGracePeriodSeconds is the sum of these two values plus 60, so that a terminating pod can finish its applies.
  applyTimeoutSeconds: 7200
  gracePeriodSeconds: 120
sandbox:
  # Requires Landlock in the nodes' kernel. Without the sandbox, a pull request can read Terrace's own secrets.
  enabled: true
  writable: []

replicaCount: 1
autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 6
  # Replaces the default, which targets 70% of the CPU request.
  metrics: []
# Created only if replicaCount is above 1 or autoscaling is enabled.
podDisruptionBudget:
  enabled: true
  maxUnavailable: 1
# Annotates the pods against eviction by Cluster Autoscaler and Karpenter, whose drain timeout may be shorter than an apply.
protectFromNodeScaleDown: true

resources:
  requests:
    cpu: "1"
    memory: 4Gi
  limits:
    memory: 4Gi
# Volume for checkouts and caches, which need not outlive the pod. Defaults to an emptyDir.
# Pods must not share it, so use `ephemeral` for a larger volume.
dataVolume: {}

serviceAccount:
  create: true
  name: ""
  # Such as eks.amazonaws.com/role-arn or iam.gke.io/gcp-service-account.
  annotations: {}
  # Terrace does not call the Kubernetes API. Enable this only if your plans do.
  automountToken: false
podAnnotations: {}
podLabels: {}
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
# Defaults to a best-effort spread across nodes and zones.
topologySpreadConstraints: []

# Other TERRACE_* settings, and environment variables for runs. Runs inherit all of these except TERRACE_*.
extraEnv: []
extraEnvFrom: []
extraVolumes: []
extraVolumeMounts: []
extraInitContainers: []

service:
  type: ClusterIP
  port: 80
  annotations: {}
ingress:
  enabled: false
  className: ""
  host: ""
  tlsSecretName: ""
  annotations: {}
  # If false, the web UI and /metrics are exposed too.
  webhooksOnly: true
# A Gateway API route.
httpRoute:
  enabled: false
  parentRefs: []
  hostnames: []
  annotations: {}
  webhooksOnly: true
networkPolicy:
  # Also restricts access to the bundled PostgreSQL to Terrace's pods.
  enabled: false
  # Allowed ingress peers, such as the ingress controller and Prometheus. If empty, all are allowed.
  from: []
  # Egress rules, to which DNS and the bundled PostgreSQL are added. If empty, all egress is allowed.
  egress: []

monitoring:
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  # The alerts select on the job and namespace labels that the ServiceMonitor sets.
  prometheusRule:
    enabled: false
    labels: {}
  # A ConfigMap for Grafana's sidecar.
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: "1"

# The bundled PostgreSQL, which is deployed unless database.existingSecret is set. It has one pod and no backups.
postgresql:
  # Secret with the keys postgresql-password and database-url. If unset, the chart generates credentials.
  existingSecret: ""
  image:
    repository: docker.io/library/postgres
    tag: "18.6"
    digest: ""
    pullPolicy: IfNotPresent
  # storage and storageClassName are immutable after installation.
  storage: 20Gi
  storageClassName: ""
  resources:
    requests:
      cpu: 250m
      memory: 512Mi
    limits:
      memory: 1Gi
  podSecurityContext:
    runAsNonRoot: true
    runAsUser: 999
    runAsGroup: 999
    fsGroup: 999
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile:
      type: RuntimeDefault
  nodeSelector: {}
  tolerations: []
