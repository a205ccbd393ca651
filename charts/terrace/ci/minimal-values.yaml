# One replica, with the bundled PostgreSQL and a generated encryption key.
image:
  repository: registry.example.com/terrace
repoAllowlist: [github.com/acme/*]
github:
  existingSecret: terrace-github
