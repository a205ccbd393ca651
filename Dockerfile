# syntax=docker/dockerfile:1

FROM --platform=$BUILDPLATFORM golang:1.27-trixie AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION
RUN --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /out/terrace ./cmd/terrace

FROM --platform=$BUILDPLATFORM golang:1.27-trixie AS tools
ARG TARGETARCH
ARG RELEASES=https://github.com
ARG TERRAGRUNT_VERSION=1.2.4
ARG OPENTOFU_VERSION=1.11.5
ARG CONFTEST_VERSION=0.68.0
WORKDIR /tools
RUN <<'END'
set -eu
# download_asset REPOSITORY VERSION FILE CHECKSUMS downloads the release asset FILE and verifies it against the asset CHECKSUMS.
download_asset() {
  release_url="$RELEASES/$1/releases/download/v$2"
  curl --fail --silent --show-error --location --retry 3 --remote-name-all "$release_url/$3" "$release_url/$4"
  awk -v file="$3" '$2 == file' "$4" | sha256sum --check --strict
}
mkdir bin

file="terragrunt_linux_$TARGETARCH"
download_asset gruntwork-io/terragrunt "$TERRAGRUNT_VERSION" "$file" SHA256SUMS
install "$file" bin/terragrunt

file="tofu_${OPENTOFU_VERSION}_linux_$TARGETARCH.tar.gz"
download_asset opentofu/opentofu "$OPENTOFU_VERSION" "$file" "tofu_${OPENTOFU_VERSION}_SHA256SUMS"
tar --extract --no-same-owner --file "$file" --directory bin tofu

file="conftest_${CONFTEST_VERSION}_Linux_$(echo "$TARGETARCH" | sed s/amd64/x86_64/).tar.gz"
download_asset open-policy-agent/conftest "$CONFTEST_VERSION" "$file" checksums.txt
tar --extract --no-same-owner --file "$file" --directory bin conftest
END

FROM debian:trixie-slim
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates git openssh-client tini \
 && rm -rf /var/lib/apt/lists/* \
 && groupadd --gid 65532 terrace \
 && useradd --uid 65532 --gid terrace --no-log-init --create-home terrace \
 && install --directory --owner terrace --group terrace --mode 700 /var/lib/terrace
COPY --from=tools /tools/bin/ /usr/local/bin/
COPY --from=build /out/terrace /usr/local/bin/
USER 65532:65532
WORKDIR /home/terrace
ENV TERRACE_DATA_DIR=/var/lib/terrace
EXPOSE 8080
# tini reaps orphaned provider and hook processes. It forwards SIGTERM only to the server, so that applies can finish.
ENTRYPOINT ["tini", "--", "terrace"]
CMD ["server"]
