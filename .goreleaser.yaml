version: 2
project_name: terrace

builds:
  - main: ./cmd/terrace
    env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.version={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - files: [LICENSE, README.md, CHANGELOG.md]

checksum:
  name_template: SHA256SUMS

# The maintainer copies the release notes from CHANGELOG.md into the draft.
changelog:
  disable: true
release:
  draft: true
  prerelease: auto
