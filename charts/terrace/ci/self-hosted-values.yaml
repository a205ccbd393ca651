# Self-hosted GitLab and Gitea with a private CA, the web UI behind a Gateway, and restricted egress.
image:
  repository: registry.example.com/terrace
imagePullSecrets:
  - name: registry
repoAllowlist: [gitlab.example.com/platform/**, gitea.example.com/platform/*]
publicURL: https://terrace.example.com
gitlab:
  existingSecret: terrace-gitlab
  url: https://gitlab.example.com
  oauthClientID: 5f2c9e
gitea:
  existingSecret: terrace-gitea
  url: https://gitea.example.com
  keys:
    token: GITEA_TOKEN
operatorToken:
  existingSecret: terrace-operator
moduleSSH:
  existingSecret: terrace-modules
privateCA:
  existingConfigMap: company-ca

replicaCount: 2
runs:
  parallelism: 4
  toolMirror: https://mirror.example.com/tools
  applyTimeoutSeconds: 14400
nodeSelector:
  kubernetes.io/os: linux
dataVolume:
  ephemeral:
    volumeClaimTemplate:
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 50Gi}

extraEnv:
  - {name: TERRACE_RETENTION, value: 365d}
  - {name: TF_CLI_CONFIG_FILE, value: /etc/tofu/cli.tfrc}
extraVolumes:
  - name: tofu
    configMap: {name: tofu-cli}
extraVolumeMounts:
  - {name: tofu, mountPath: /etc/tofu, readOnly: true}
extraInitContainers:
  - name: check-tools
    image: registry.example.com/terrace:0.1.0
    command: [tofu, version]
    securityContext:
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL]}

httpRoute:
  enabled: true
  parentRefs:
    - {name: internal, namespace: gateway}
  hostnames: [terrace.example.com]
  webhooksOnly: false
networkPolicy:
  enabled: true
  from:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: gateway}
  egress:
    - to:
        - ipBlock: {cidr: 10.0.0.0/8}
postgresql:
  storageClassName: fast
