# Several replicas on EKS, as a GitHub App, with an external database. Only the webhooks are exposed.
image:
  repository: registry.example.com/terrace
repoAllowlist: [github.com/acme/infrastructure, github.com/acme/live-*]
github:
  existingSecret: terrace-github
  appID: 1234567
  moduleToken: true
database:
  existingSecret: terrace-storage
encryption:
  existingSecret: terrace-storage
rules:
  repos:
    - repo: github.com/acme/infrastructure
      approvals: 2

autoscaling:
  enabled: true
serviceAccount:
  annotations:
    eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/terrace
extraEnv:
  - {name: AWS_REGION, value: eu-west-1}

ingress:
  enabled: true
  className: alb
  host: terrace.example.com
  tlsSecretName: terrace-tls
networkPolicy:
  enabled: true
monitoring:
  serviceMonitor:
    enabled: true
    labels: {release: prometheus}
  prometheusRule:
    enabled: true
    labels: {release: prometheus}
  dashboard:
    enabled: true
